#pragma once

#include <filesystem>
#include <string>

#include "os/temporary_folder.h"

namespace hsareplay::test {

// The product's temporary folder, with paths as the strings that command lines take.
class TemporaryFolder {
 public:
  std::string path() const { return folder_.path(); }
  std::string operator/(std::string_view name) const { return folder_ / name; }

 private:
  hsareplay::TemporaryFolder folder_{std::filesystem::temp_directory_path(), "hsareplay-test-"};
};

std::string readFile(const std::string& path);
void writeFile(const std::string& path, std::string_view contents);

}  // namespace hsareplay::test
