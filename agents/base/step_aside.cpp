#include "agents/base/step_aside.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <new>

namespace hsareplay::agents {
namespace {

std::atomic<bool> gHasSteppedAside{false};

}  // namespace

bool hasSteppedAside() { return gHasSteppedAside.load(std::memory_order_relaxed); }

void stepAside(const char* reason) {
  if (gHasSteppedAside.exchange(true)) return;
  Dl_info self{};
  const char* slash = ::dladdr(&gHasSteppedAside, &self) != 0 ? std::strrchr(self.dli_fname, '/') : nullptr;
  std::array<char, 512> line{};
  char* end = fmt::format_to_n(line.data(), line.size() - 1,
                               "hsareplay: {} stops here, and the program runs on without it: {}",
                               slash != nullptr ? slash + 1 : "an agent", reason)
                  .out;
  std::replace_if(line.data(), end, [](unsigned char c) { return c < ' '; }, '?');
  *end++ = '\n';
  [[maybe_unused]] const ssize_t written =
      ::write(STDERR_FILENO, line.data(), static_cast<std::size_t>(end - line.data()));
}

void stepAside(const std::exception& error) {
  stepAside(dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what());
}

}  // namespace hsareplay::agents
