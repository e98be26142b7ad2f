#include "cli/console.h"

#include <cstdio>

#include "os/error.h"
#include "os/text/printable.h"

namespace hsareplay::cli {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size())
    throw systemError("cannot write the output");
}

void flushOutput() {
  if (std::fflush(stdout) != 0) throw systemError("cannot write the output");
}

void tell(std::string_view message) noexcept {
  static_cast<void>(std::fprintf(stderr, "hsareplay: %s\n", printable(message).c_str()));
}

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  return std::to_string(count).append(" ").append(count == 1 ? one : many);
}

}  // namespace hsareplay::cli
