// This process's files in /proc, read without any function that a preloaded library may have replaced.
#pragma once

#include <fcntl.h>

#include <array>
#include <cstdlib>
#include <string>

#include "os/process/system_calls.h"
#include "os/types.h"

namespace hsareplay::mock {

// `name` is below /proc/self. Empty if there is no such file.
inline std::string readOwnProcFile(const std::string& name) {
  const std::string path = "/proc/self/" + name;
  const long file = kernel::call(SYS_open, reinterpret_cast<long>(path.c_str()), O_RDONLY | O_CLOEXEC);
  std::string text;
  if (file < 0) return text;
  std::array<char, 4096> piece{};
  for (long size = 0;
       (size = kernel::call(SYS_read, file, reinterpret_cast<long>(piece.data()), std::ssize(piece))) > 0;)
    text.append(piece.data(), static_cast<std::size_t>(size));
  kernel::call(SYS_close, file);
  return text;
}

}  // namespace hsareplay::mock
