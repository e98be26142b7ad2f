#include "rocm/code/kernel_resources.h"

#include "rocm/aql.h"

namespace hsareplay::inline rocm {

KernelResources KernelResources::of(Processor processor, Bytes descriptor, const KernelMetadata* metadata) {
  const auto field = [&](std::size_t offset, Type type = Type::U32) {
    return static_cast<std::uint32_t>(elementOf(descriptor, type, offset / sizeOf(type)));
  };
  KernelResources resources;
  const std::uint32_t rsrc1 = field(48);
  resources.spansTwoCus = processor.isRdna() && (rsrc1 >> 29 & 1) != 0;
  if (descriptor.size() == kLegacyDescriptorBytes) {
    resources.staticLds = field(64);
    resources.sgprs = field(84, Type::U16);
    resources.vgprs = field(86, Type::U16);
    resources.waveSize = field(103, Type::U8) == 5 ? 32 : 64;
    return resources;
  }

  resources.staticLds = field(0);
  resources.waveSize = processor.isRdna() && (field(56, Type::U16) >> 10 & 1) != 0 ? 32 : 64;
  resources.vgprs =
      ((rsrc1 & 63) + 1) * (processor.has(Processor::kUnifiedVgprs) || resources.waveSize == 32 ? 8 : 4);
  if (!processor.isRdna()) resources.sgprs = ((rsrc1 >> 6 & 15) + 1) * 8;
  if (processor.has(Processor::kUnifiedVgprs))
    resources.accumulationVgprs = resources.vgprs - std::min(resources.vgprs, ((field(44) & 63) + 1) * 4);
  if (metadata == nullptr) return resources;
  resources.vgprs = metadata->vgprs;
  resources.accumulationVgprs = metadata->agprs;
  resources.sgprs = metadata->sgprs;
  return resources;
}

}  // namespace hsareplay::inline rocm
