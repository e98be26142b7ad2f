#include "mock_hsa/device/packet_effects.h"

#include <fmt/core.h>

#include "mock_hsa/code/hip_kernels.h"
#include "os/text/printable.h"

namespace hsareplay::mock {

PacketEffects::Outcome PacketEffects::apply(const AqlPacket& packet) {
  const Symbol* symbol = loader_.kernelOf(packet);
  const KernelMetadata* kernel = symbol != nullptr ? symbol->code.metadata.get() : nullptr;
  if (kernel == nullptr || !kernel->name.starts_with(kHipKernelPrefix)) return {};
  try {
    const HipKernelResult result = runHipKernel(*kernel, packet, reachable_);
    if (!result.understood && named_.insert(kernel->name).second)
      fmt::print(stderr,
                 "hsareplay: the mock runtime does not understand HIP's kernel {}, so it has no effect\n",
                 printable(kernel->name));
    return result.waitsOn ? Outcome{Outcome::Waiting, *result.waitsOn} : Outcome{};
  } catch (const Unreachable& fault) {
    return {Outcome::Fault, fault.address};
  }
}

}  // namespace hsareplay::mock
