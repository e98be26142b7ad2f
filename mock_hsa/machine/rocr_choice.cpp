#include "mock_hsa/machine/rocr_choice.h"

#include <algorithm>
#include <map>

#include "mock_hsa/machine/machine_spec.h"

namespace hsareplay::mock {
namespace {

constexpr std::uint32_t kAmdExtensionMinor = 0x208;

Word lastAttributeOf(const RocrVersion& version, Domain domain) {
  switch (domain) {
    case Domain::System: return version.lastSystemAttribute;
    case Domain::Agent: return version.lastAgentAttribute;
    case Domain::Pool: return version.lastPoolAttribute;
    default: return ~Word{0};
  }
}

}  // namespace

const RocrVersion& rocrOf(const trace::Machine& machine) {
  // ROCr answered this attribute a little before it began to report its extension's version.
  constexpr Word kXnackEnabled = 0x206;
  const auto system = std::ranges::find(machine.entities, Domain::System, trace::domainOf);
  if (system == machine.entities.end() || !trace::attributeOf(*system, kXnackEnabled))
    return rocrWithAmdExtension(0);
  const Bytes minor = trace::attributeOf(*system, kAmdExtensionMinor).value_or(Bytes{});
  return rocrWithAmdExtension(std::max<Word>(elementOf(minor, Type::U16), 1));
}

trace::Machine asSeenBy(const RocrVersion& version, const trace::Machine& machine) {
  trace::Machine seen;
  std::map<std::pair<Domain, Word>, std::uint32_t> ordinals;
  for (fb::EntityT entity : machine.entities) {
    const Domain domain = trace::domainOf(entity);
    if (!version.hasExtendedFineGrainedPools && (domain == Domain::Pool || domain == Domain::Region)) {
      constexpr Word kGlobalFlags = 1;
      const Bytes flags = trace::attributeOf(entity, kGlobalFlags).value_or(Bytes{});
      if ((elementOf(flags, Type::U32) & PoolSpec::kExtendedFine) != 0) continue;
      entity.ordinal = ordinals[{domain, entity.parent}]++;
    }
    if (domain == Domain::System && trace::attributeOf(entity, kAmdExtensionMinor))
      trace::setAttribute(entity, kAmdExtensionMinor, bytesOf(std::span(&version.amdExtension, 1)));
    std::erase_if(entity.attributes,
                  [&](const auto& attribute) { return attribute->id > lastAttributeOf(version, domain); });
    seen.entities.push_back(std::move(entity));
  }
  return seen;
}

}  // namespace hsareplay::mock
