#include "cli/output.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>

#include "os/error.h"
#include "os/text/printable.h"

namespace hsareplay::cli {

namespace fs = std::filesystem;

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size())
    throw systemError("cannot write the output");
}

void flushOutput() {
  if (std::fflush(stdout) != 0) throw systemError("cannot write the output");
}

diagnosis::Layout layoutFor(std::FILE* stream) {
  winsize size{};
  if (::ioctl(::fileno(stream), TIOCGWINSZ, &size) != 0) return {};
  const char* terminal = std::getenv("TERM");
  const char* refusal = std::getenv("NO_COLOR");
  return {.hasColour = (refusal == nullptr || *refusal == '\0') &&
                       (terminal == nullptr || std::string_view(terminal) != "dumb"),
          .columns = size.ws_col};
}

void tell(std::string_view message) noexcept {
  static_cast<void>(std::fprintf(stderr, "hsareplay: %s\n", printable(message).c_str()));
}

void checkOutputPath(const std::string& path, const std::string& what, const std::string& input) {
  std::error_code ignored;
  if (fs::equivalent(path, input, ignored))
    throw Error(fmt::format("the {} would overwrite the trace {}", what, input));
  const std::string doing = fmt::format("cannot write the {} {}", what, path);
  if (fs::is_directory(path, ignored)) throw systemError(doing, EISDIR);
  const fs::path target = fs::exists(path, ignored) ? fs::path(path) : fs::absolute(path).parent_path();
  if (::access(target.c_str(), W_OK) != 0) throw systemError(doing);
}

void prepareFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw systemError("cannot create the folder " + folder, error.value());
  if (::access(folder.c_str(), W_OK | X_OK) != 0) throw systemError("cannot write to the folder " + folder);
}

void writeOutput(const std::string& path, const std::string& what, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text << std::flush)) throw systemError(fmt::format("cannot write the {} {}", what, path));
}

}  // namespace hsareplay::cli
