#include "replay/real/tiled_image.h"

#include "os/address_ranges.h"
#include "replay/plan/call_plan.h"

namespace hsareplay::replay {

void placeTiledImage(const ApiEntries& api, const Step& step, Args& args, StandInMemory& memory) {
  constexpr Word kReadWrite = 3;
  const std::size_t param = describe(step.function).indexOf("image_data");
  std::array<Word, 2> info{};
  if (api.call<FunctionId::hsa_ext_image_data_get_info>(args[0], args[1], kReadWrite, info.data()) != 0)
    return;
  const auto [size, alignment] = info;
  const ObjectPtr& allocation = objectAt(step, param);
  Word& data = args[param];
  if (alignment == 0 ||
      (allocation && data % alignment == 0 && liesWithin(data, size, allocation->live, allocation->size)))
    return;
  Word locked = 0;
  if (api.call<FunctionId::hsa_amd_memory_lock>(memory.scratch(size + alignment), size + alignment, nullptr,
                                                0, &locked) == 0)
    data = (locked + alignment - 1) / alignment * alignment;
}

}  // namespace hsareplay::replay
