#include "harness/launch/installation.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "os/error.h"

namespace hsareplay::harness {

std::string ownPath() {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) throw systemError("cannot find this command's own file", error.value());
  return path;
}

std::string listablePath(const std::string& path) {
  if (path.find_first_of(" :;") == std::string::npos) return path;
  const int descriptor = ::open(path.c_str(), O_RDONLY);
  if (descriptor < 0) throw systemError("cannot open " + path);
  return fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor);
}

std::string libraryPath(std::string_view name) {
  const std::string path =
      std::filesystem::path(ownPath()).parent_path().parent_path() / HSAREPLAY_LIBDIR / name;
  if (::access(path.c_str(), R_OK) != 0)
    throw systemError("this installation is incomplete: cannot read " + path);
  return path;
}

std::vector<std::string> betweenCaptureTaps(std::vector<std::string> tools) {
  const std::string upper = libraryPath("libhsareplay-capture.so");
  if (!tools.empty() && tools.back() == upper) return tools;
  tools.insert(tools.begin(), libraryPath("libhsareplay-capture-below.so"));
  tools.push_back(upper);
  return tools;
}

std::string prependedTo(const char* variable, const std::string& paths) {
  const char* existing = std::getenv(variable);
  return existing != nullptr && *existing != '\0' ? paths + ':' + existing : paths;
}

std::string appendedTo(const char* variable, const std::string& paths) {
  const char* existing = std::getenv(variable);
  return existing != nullptr && *existing != '\0' ? existing + (':' + paths) : paths;
}

}  // namespace hsareplay::harness
