// What a packet does to memory when it ends. Ordinary kernels do nothing.
#pragma once

#include "mock_hsa/code/reachable_memory.h"
#include "mock_hsa/runtime/images.h"
#include "rocm/aql.h"
#include "rocm/stream_values.h"

namespace hsareplay::mock {

class PacketEffects {
 public:
  struct Outcome {
    enum Kind : std::uint8_t {
      Done,
      Waiting,  // For the memory at `address` to change. Nothing was written; it is to be tried again.
      Fault,    // A GPU could not reach `address`.
    };

    Kind kind = Done;
    Word address = 0;
  };

  PacketEffects(const Loader& loader, const Memory& memory, const VirtualMemory& virtualMemory,
                ReachableMemory::IsSignal isSignal = {}, const Images* images = nullptr)
      : loader_(loader), images_(images), reachable_(loader, memory, virtualMemory, std::move(isSignal)) {}

  Outcome apply(const AqlPacket& packet);

  // These change nothing, and give the host's addresses.
  std::optional<ValueWait> waitOf(const AqlPacket& packet);
  // What one of HIP's kernels would write. The program's own kernel is taken to write one of the `awaited`
  // addresses if it has that as an argument.
  std::optional<ValueWrite> writeOf(const AqlPacket& packet, const std::set<Word>& awaited);

 private:
  const KernelMetadata* metadataOf(const AqlPacket& packet) const;

  const Loader& loader_;
  const Images* images_;
  ReachableMemory reachable_;
  std::set<std::string> named_;  // Kernels that have been reported as not understood.
};

}  // namespace hsareplay::mock
