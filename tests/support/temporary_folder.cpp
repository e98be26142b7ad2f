#include "tests/support/temporary_folder.h"

#include <fstream>
#include <sstream>

namespace hsareplay::test {

std::string readFile(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

void writeFile(const std::string& path, std::string_view contents) { std::ofstream(path) << contents; }

}  // namespace hsareplay::test
