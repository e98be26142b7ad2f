// The memory that a GPU can access, and its addresses on the host.
#pragma once

#include <functional>

#include "mock_hsa/code/loader.h"
#include "mock_hsa/runtime/virtual_memory.h"

namespace hsareplay::mock {

// Thrown for a range that would fault.
struct Unreachable {
  Word address;  // The range's first byte that is out of reach.
};

class ReachableMemory {
 public:
  enum class Use : std::uint8_t { Read, Write };

  // Whether an address is a signal's handle.
  using IsSignal = std::function<bool(Word)>;

  ReachableMemory(const Loader& loader, const Memory& memory, const VirtualMemory& virtualMemory,
                  IsSignal isSignal = {})
      : loader_(loader), memory_(memory), virtualMemory_(virtualMemory), isSignal_(std::move(isSignal)) {}

  // The host's address for a GPU's. The range must lie within one object: on a GPU, running on into a
  // neighbour works only by luck.
  Word toHost(Word address, Word size, Use use) const;
  // The host's view from the address to the end of its object. Empty if a GPU cannot reach the address.
  std::span<std::uint8_t> from(Word address) const;

 private:
  Word bytesInObjectFrom(Word address) const;
  bool reachesProcessMemory(Word address) const;

  const Loader& loader_;
  const Memory& memory_;
  const VirtualMemory& virtualMemory_;
  IsSignal isSignal_;
};

}  // namespace hsareplay::mock
