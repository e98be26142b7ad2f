// The events, beside the memory fault, that ROCr gives to hsa_amd_register_system_event_handler's callbacks.
#pragma once

#include <fmt/core.h>

#include "os/types.h"

namespace hsareplay::inline rocm {

inline constexpr Word kHardwareExceptionEvent = 1;
inline constexpr Word kMemoryErrorEvent = 2;

// Completes "The GPU ...". `reasons` are a hardware exception's reset causes.
inline std::string systemEventText(Word type, Word address, Word reasons) {
  constexpr Word kHang = 1;
  constexpr Word kEccError = 2;
  if (type == kMemoryErrorEvent) return fmt::format("has a memory error at {:#x}", address);
  if (type != kHardwareExceptionEvent) return fmt::format("has the system event {}", type);
  return (reasons & kEccError) != 0 ? "is reset after an ECC error"
         : (reasons & kHang) != 0   ? "is reset after a hang"
                                    : "is reset";
}

}  // namespace hsareplay::inline rocm
