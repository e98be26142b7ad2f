// What a packet does to memory when it ends. Ordinary kernels do nothing.
#pragma once

#include "mock_hsa/code/reachable_memory.h"
#include "mock_hsa/runtime/images.h"
#include "rocm/hip/blit_kernels.h"

namespace hsareplay::mock {

class MissingResults;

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
  // What one of HIP's kernels would do, with images as rows. Nothing if it is not understood, or would fault.
  std::optional<Blit> planOf(const AqlPacket& packet) const;
  std::optional<ValueWait> waitOf(const AqlPacket& packet);
  // What one of HIP's kernels would write. The program's own kernel is taken to write one of the `awaited`
  // addresses if it has that as an argument.
  std::optional<ValueWrite> writeOf(const AqlPacket& packet, const std::set<Word>& awaited);

  MissingResults* missingResults = nullptr;  // If set, it is told of all that is copied or filled.

 private:
  const KernelMetadata* metadataOf(const AqlPacket& packet) const;
  Bytes argumentsOf(const KernelMetadata& kernel, const AqlPacket& packet) const;
  std::optional<Blit> decode(const KernelMetadata& kernel, const AqlPacket& packet) const;
  const Image& imageAt(const Blit::ImageCorner& corner) const;
  Blit withImagesAsRows(Blit blit) const;
  // Throws Unreachable.
  Blit onHost(const Blit& given) const;
  Outcome carryOut(const Blit& blit) const;

  const Loader& loader_;
  const Images* images_;
  ReachableMemory reachable_;
  std::set<std::string> named_;  // Kernels that have been reported as not understood.
};

}  // namespace hsareplay::mock
