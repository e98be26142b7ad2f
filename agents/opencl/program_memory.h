// A runtime may refuse a call without following its pointers, so a pointer is known to be good only after a
// call has succeeded.
#pragma once

#include <array>
#include <bit>
#include <optional>

#include "os/process/own_memory.h"

namespace hsareplay::agents::opencl {

// Nothing if the address cannot be read.
template <class T>
std::optional<T> valueAt(Word address) {
  std::array<std::uint8_t, sizeof(T)> bytes{};
  if (readOwnMemory(address, bytes, DeviceMemory::Unreadable) != bytes.size()) return std::nullopt;
  return std::bit_cast<T>(bytes);
}

}  // namespace hsareplay::agents::opencl
