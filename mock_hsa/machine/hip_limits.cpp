#include "mock_hsa/machine/hip_limits.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsa/hsa_ext_amd.h>

#include "mock_hsa/machine/devices.h"
#include "os/text/printable.h"

namespace hsareplay::mock {
namespace {

Word numberOfPart(const fb::EntityT& entity, Word attribute) {
  return elementOf(trace::attributeOf(entity, attribute).value_or(Bytes{}), Type::U32);
}

bool isAgentOfKind(const fb::EntityT& entity, hsa_device_type_t kind) {
  return trace::domainOf(entity) == Domain::Agent && numberOfPart(entity, HSA_AGENT_INFO_DEVICE) == kind;
}

bool hasExtendedFineGrainedHostPool(const trace::Machine& machine) {
  return std::ranges::any_of(machine.entities, [&](const fb::EntityT& pool) {
    return trace::domainOf(pool) == Domain::Pool &&
           (numberOfPart(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) & PoolSpec::kExtendedFine) != 0 &&
           std::ranges::any_of(machine.entities, [&](const fb::EntityT& owner) {
             return owner.handle == pool.parent && isAgentOfKind(owner, HSA_DEVICE_TYPE_CPU);
           });
  });
}

}  // namespace

std::optional<std::string> whyHipRefuses(const trace::Machine& machine, const ClientNeeds& needs,
                                         const std::function<bool(std::string_view)>& isKnown) {
  const auto tooNew = [&](const std::string& what) {
    return fmt::format("this program's HIP {}. Leave out --abi, or give --abi {}", what, needs.newest->name);
  };
  for (const fb::EntityT& gpu : machine.entities) {
    if (!isAgentOfKind(gpu, HSA_DEVICE_TYPE_GPU)) continue;
    const std::string_view target = stringOf(trace::attributeOf(gpu, HSA_AGENT_INFO_NAME).value_or(Bytes{}));
    if (!isKnown(target)) {
      std::vector<std::string> others = deviceTargets();
      std::erase_if(others, std::not_fn(isKnown));
      return fmt::format(
          "this program's HIP does not know {}, and will leave that GPU out. Use a newer HIP, or give "
          "--device one of {}",
          printable(target), fmt::join(others, ", "));
    }
    if (needs.newest != nullptr && std::ranges::any_of(machine.entities, [&](const fb::EntityT& part) {
          return trace::domainOf(part) == Domain::Isa && part.parent == gpu.handle && part.ordinal > 0;
        }))
      return tooNew(fmt::format("will leave out the {}, because this ROCr version lists two ISAs for it",
                                printable(target)));
  }
  if (needs.newest != nullptr && !needs.newest->hasExtendedFineGrainedPools &&
      hasExtendedFineGrainedHostPool(machine))
    return tooNew(
        "will abort, because this ROCr version gives the host an extended fine-grained memory pool");
  return std::nullopt;
}

}  // namespace hsareplay::mock
