// closefrom(), which glibc has only since 2.34.
#pragma once

#include <dirent.h>
#include <unistd.h>

#include <cstdlib>

#include "os/process/system_calls.h"

namespace hsareplay {

// For a kernel before 5.9, or a container's filter, that has no close_range.
inline void closeEachDescriptorFrom(int first) {
  DIR* listing = ::opendir("/proc/self/fd");
  if (listing == nullptr) {
    for (long descriptor = ::sysconf(_SC_OPEN_MAX) - 1; descriptor >= first; --descriptor)
      ::close(static_cast<int>(descriptor));
    return;
  }
  while (const dirent* entry = ::readdir(listing)) {
    const auto descriptor = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (entry->d_name[0] != '.' && descriptor >= first && descriptor != ::dirfd(listing)) ::close(descriptor);
  }
  ::closedir(listing);
}

inline void closeDescriptorsFrom(int first) {
  constexpr long kCloseRange = 436;
  if (kernel::call(kCloseRange, first, ~0U) != 0) closeEachDescriptorFrom(first);
}

}  // namespace hsareplay
