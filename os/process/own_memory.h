// Reads this process's memory through the kernel, so that a bad address gives a short read and not a fault.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

#include "os/types.h"

namespace hsareplay {

// A device's memory that is mapped into the process, such as a GPU's aperture.
enum class DeviceMemory : std::uint8_t { Unreadable, Readable };

// Returns how many bytes could be read. The kernel pins the pages of the "remote" side, which it cannot do
// for a device's, and reaches the "local" side as the process itself would.
inline std::size_t readOwnMemory(Word address, std::span<std::uint8_t> into, DeviceMemory deviceMemory) {
  const iovec to{into.data(), into.size()};
  const iovec from{toPointer<void>(address), into.size()};
  const int callersErrno = errno;
  const ssize_t size = deviceMemory == DeviceMemory::Readable
                           ? ::process_vm_writev(::getpid(), &from, 1, &to, 1, 0)
                           : ::process_vm_readv(::getpid(), &to, 1, &from, 1, 0);
  errno = callersErrno;
  return static_cast<std::size_t>(std::max<ssize_t>(size, 0));
}

}  // namespace hsareplay
