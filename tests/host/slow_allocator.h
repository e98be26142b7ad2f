// A replacement for malloc that spends a while on blocks of one size, with the same registers each time.
#pragma once

#include <cstddef>

inline constexpr std::size_t kSlowSize = 12'345;

// Whether some thread is in the middle of such an allocation.
[[gnu::visibility("default")]] bool isAllocatorBusy();
