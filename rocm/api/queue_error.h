// What ROCr does about an error on a queue that was made without a callback. Whoever puts a callback of its
// own in that place has to do the same.
#pragma once

#include <fmt/core.h>

#include "rocm/api/value_text.h"

namespace hsareplay::inline rocm {

[[noreturn]] inline void abortForQueueError(Word queue, Word status) {
  fmt::print(stderr, "Queue at {:#x} inactivated due to async error:\n\t{}\n", queue,
             valueText(Type::Status, status));
  std::abort();
}

inline void handleQueueErrorByDefault(Word queue, Word status) {
  const char* wanted = std::getenv("HSA_ENABLE_QUEUE_FAULT_MESSAGE");
  if (wanted == nullptr || std::string_view(wanted) != "0") abortForQueueError(queue, status);
}

}  // namespace hsareplay::inline rocm
