#include "mock_hsa/machine/rocr_choice.h"

#include <algorithm>
#include <map>

#include "mock_hsa/machine/entity_editor.h"
#include "mock_hsa/machine/later_answers.h"
#include "mock_hsa/machine/machine_spec.h"

namespace hsareplay::mock {
namespace {

constexpr Word kAmdExtensionMinor = 0x208;

std::optional<Bytes> systemAttribute(const trace::Machine& machine, Word id) {
  const auto system = std::ranges::find(machine.entities, Domain::System, trace::domainOf);
  return system != machine.entities.end() ? trace::attributeOf(*system, id) : std::nullopt;
}

// 0 for a ROCr that does not report it.
Word amdExtensionOf(const trace::Machine& machine) {
  return elementOf(systemAttribute(machine, kAmdExtensionMinor).value_or(Bytes{}), Type::U16);
}

void dropExtendedFineGrainedPools(trace::Machine& machine) {
  std::vector<fb::EntityT> kept;
  std::map<std::pair<Domain, Word>, std::uint32_t> ordinals;
  for (fb::EntityT& entity : machine.entities) {
    if (const Domain domain = trace::domainOf(entity); domain == Domain::Pool || domain == Domain::Region) {
      if ((EntityEditor(entity).number("GLOBAL_FLAGS") & PoolSpec::kExtendedFine) != 0) continue;
      entity.ordinal = ordinals[{domain, entity.parent}]++;
    }
    kept.push_back(std::move(entity));
  }
  machine.entities = std::move(kept);
}

// The wavefront of a dropped ISA stays, but nothing leads to it.
void dropGenericIsas(trace::Machine& machine) {
  std::erase_if(machine.entities, [](const fb::EntityT& entity) {
    return trace::domainOf(entity) == Domain::Isa && entity.ordinal > 0;
  });
}

void setGridLimits(const RocrVersion& version, fb::EntityT& entity) {
  const Domain domain = trace::domainOf(entity);
  EntityEditor part(entity);
  // A CPU's are 0.
  if ((domain != Domain::Agent && domain != Domain::Isa) || part.number("GRID_MAX_DIM") == 0) return;
  const Word inYAndZ = version.limitsGridsTo16Bits ? UINT16_MAX : UINT32_MAX;
  const Word isaInX = version.limitsGridsTo16Bits ? INT32_MAX : UINT32_MAX;
  part.set("GRID_MAX_DIM", {domain == Domain::Isa ? isaInX : version.agentGridLimitInX, inYAndZ, inYAndZ});
}

}  // namespace

const RocrVersion& rocrOf(const trace::Machine& machine) {
  // ROCr answered this attribute a little before it began to report its extension's version.
  constexpr Word kXnackEnabled = 0x206;
  return rocrWithAmdExtension(
      systemAttribute(machine, kXnackEnabled) ? std::max<Word>(amdExtensionOf(machine), 1) : 0);
}

const RocrVersion* rocrFor(const ClientNeeds& needs, const trace::Machine& machine) {
  if (needs.newest != nullptr) return needs.newest;
  const RocrVersion& described = rocrOf(machine);
  if (needs.oldest != kRocrVersions && needs.oldest->amdExtension >= described.amdExtension)
    return needs.oldest;
  // The recorder may have known fewer attributes than its ROCr had.
  const Word extension = amdExtensionOf(machine);
  return extension == described.amdExtension && extension > kDefaultRocr.amdExtension ? &described : nullptr;
}

bool knowsAttribute(const RocrVersion& version, Domain domain, Word id) {
  constexpr Word kFirstAmdAttribute = 0xa000;
  switch (domain) {
    case Domain::System: return id <= version.lastSystemAttribute;
    case Domain::Agent:
      return id <= (id < kFirstAmdAttribute ? version.lastImageAttribute : version.lastAgentAttribute);
    case Domain::Pool: return id <= version.lastPoolAttribute;
    default: return true;
  }
}

trace::Machine asSeenBy(const RocrVersion& version, trace::Machine machine) {
  const RocrVersion& described = rocrOf(machine);
  if (!version.hasExtendedFineGrainedPools) {
    dropExtendedFineGrainedPools(machine);
  } else {
    // GPUs got theirs in ROCm 5.7, apart from those that have none at all. Hosts got theirs only in ROCm 6.3.
    if (!described.hasExtendedFineGrainedPools) addExtendedFineGrainedPools(machine, DeviceKind::Gpu);
    if (version.hasExtendedFineGrainedHostPool) addExtendedFineGrainedPools(machine, DeviceKind::Cpu);
  }
  if (version.listsGenericIsas) {
    addGenericIsas(machine);
  } else {
    dropGenericIsas(machine);
  }
  if (&version != kRocrVersions) addLaterAttributes(machine);
  for (fb::EntityT& entity : machine.entities) {
    const Domain domain = trace::domainOf(entity);
    if (domain == Domain::System) EntityEditor(entity).set("AMD_EXT_VERSION_MINOR", version.amdExtension);
    if (&version != &described) setGridLimits(version, entity);
    std::erase_if(entity.attributes,
                  [&](const auto& attribute) { return !knowsAttribute(version, domain, attribute->id); });
  }
  return machine;
}

}  // namespace hsareplay::mock
