#include "tests/support/temporary_folder.h"

#include <fstream>
#include <sstream>

#include "os/error.h"

namespace hsareplay::test {

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "hsareplay-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw systemError("cannot create " + pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string readFile(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

void writeFile(const std::string& path, std::string_view contents) { std::ofstream(path) << contents; }

}  // namespace hsareplay::test
