#include "cli/installation.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "os/error.h"

namespace hsareplay::cli {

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

std::string toolList(const std::vector<std::string>& tools) {
  std::string list;
  for (const std::string& tool : tools) {
    if (tool.empty() || tool.find('\n') != std::string::npos)
      throw Error("--tool: '" + tool + "' cannot be a library's name");
    // The program may change its folder. A name that is no file here is for the loader to search.
    std::error_code ignored;
    list += (std::filesystem::exists(tool, ignored) ? std::filesystem::absolute(tool).string() : tool) + '\n';
  }
  return list;
}

std::string libraryPath(std::string_view name) {
  const std::string path =
      std::filesystem::path(ownPath()).parent_path().parent_path() / HSAREPLAY_LIBDIR / name;
  if (::access(path.c_str(), R_OK) != 0)
    throw systemError("this installation is incomplete: cannot read " + path);
  return path;
}

std::string prependedTo(const char* variable, const std::string& paths) {
  const char* existing = std::getenv(variable);
  return existing != nullptr && *existing != '\0' ? paths + ':' + existing : paths;
}

std::string appendedTo(const char* variable, const std::string& paths) {
  const char* existing = std::getenv(variable);
  return existing != nullptr && *existing != '\0' ? existing + (':' + paths) : paths;
}

}  // namespace hsareplay::cli
