#include "capture/tap/machine_probe.h"

#include "rocm/api/attributes.h"
#include "trace/format/machine.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

Word query(const ApiEntries& api, const fb::EntityT& entity, Word id, void* value) {
  using enum FunctionId;
  switch (domainOf(entity)) {
    case Domain::System: return api.call<hsa_system_get_info>(id, value);
    case Domain::Agent: return api.call<hsa_agent_get_info>(entity.handle, id, value);
    case Domain::Cache: return api.call<hsa_cache_get_info>(entity.handle, id, value);
    case Domain::Isa: return api.call<hsa_isa_get_info_alt>(entity.handle, id, value);
    case Domain::Wavefront: return api.call<hsa_wavefront_get_info>(entity.handle, id, value);
    case Domain::Region: return api.call<hsa_region_get_info>(entity.handle, id, value);
    case Domain::Pool: return api.call<hsa_amd_memory_pool_get_info>(entity.handle, id, value);
    default: return api.call<hsa_amd_agent_memory_pool_get_info>(entity.parent, entity.handle, id, value);
  }
}

void logEntity(const ApiEntries& api, ThreadLog& log, Domain domain, Word handle, Word parent,
               std::size_t ordinal) {
  fb::EntityT entity;
  entity.domain = static_cast<std::uint8_t>(domain);
  entity.handle = handle;
  entity.parent = parent;
  entity.ordinal = static_cast<std::uint32_t>(ordinal);
  for (const AttributeInfo& info : allAttributes()) {
    // To answer for its extensions, ROCr loads a library, and may complain on the program's stderr.
    if (info.domain != domain || info.name == "EXTENSIONS") continue;
    // Far more than any answer: some ROCr versions write beyond the documented size.
    std::array<Word, 128> value{};
    if (query(api, entity, info.id, value.data()) == 0)
      setAttribute(entity, info.id, attributeAt(info, value.data(), sizeof value));
  }
  log.writeDetail(Origin::Program, entity);
}

}  // namespace

void logMachine(const ApiEntries& api, ThreadLog& log) {
  const auto logParts = [&](Domain domain, Word parent) {
    std::vector<Word> parts = collect(api, iteratorOver(domain), parent);
    for (std::size_t i = 0; i < parts.size(); ++i) logEntity(api, log, domain, parts[i], parent, i);
    return parts;
  };
  logEntity(api, log, Domain::System, 0, 0, 0);
  const std::vector<Word> agents = logParts(Domain::Agent, 0);
  std::vector<Word> pools;
  for (const Word agent : agents) {
    logParts(Domain::Cache, agent);
    for (const Word isa : logParts(Domain::Isa, agent)) logParts(Domain::Wavefront, isa);
    logParts(Domain::Region, agent);
    for (const Word pool : logParts(Domain::Pool, agent)) pools.push_back(pool);
  }
  for (const Word agent : agents) {
    for (const Word pool : pools) logEntity(api, log, Domain::Link, pool, agent, 0);
  }
}

}  // namespace hsareplay::capture
