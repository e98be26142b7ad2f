// Agents, caches, ISAs, regions and pools.
#include "mock_hsa/api/bindings.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;

constexpr uint32_t kGreatestScratchLimit = 0xa116;
constexpr uint32_t kScratchLimit = 0xa117;

template <Domain TheDomain>
void getInfo(Runtime& runtime, Word handle, uint32_t attribute, void* value) {
  // Only for caches does ROCr check the handle before the output pointer.
  if (TheDomain == Domain::Cache) runtime.topology.get(TheDomain, handle);
  require(value != nullptr);
  runtime.topology.answer(runtime.topology.get(TheDomain, handle), TheDomain, attribute, value);
}

void getAgentInfo(Runtime& runtime, Word agent, uint32_t attribute, void* value) {
  if (attribute == HSA_AGENT_INFO_EXTENSIONS && value != nullptr)
    return putExtensions(value, runtime.topology.agent(agent).isGpu());
  getInfo<Domain::Agent>(runtime, agent, attribute, value);
  if (constexpr uint32_t kMemoryAvailable = 0xa015; attribute == kMemoryAvailable) {
    const Part& part = runtime.topology.agent(agent);
    const Word atStart = part.number(Domain::Agent, attribute);
    put(value, atStart - std::min(atStart, runtime.memory.usedBy(part)));
  }
  if (attribute == kScratchLimit && runtime.device.scratchLimits.contains(agent))
    put(value, runtime.device.scratchLimits[agent]);
  // The GPU's clock, the CPU's and the system's are all one. The last value is its frequency.
  if (constexpr uint32_t kClocks = 0xa118; attribute == kClocks && runtime.topology.agent(agent).isGpu()) {
    const Word now = runtime.context.timestamp();
    put(value,
        std::array{now, now, now,
                   runtime.topology.system().number(Domain::System, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)});
  }
}

void getIsaInfoByIndex(Runtime& runtime, Word isa, uint32_t attribute, uint32_t index, void* value) {
  require(value != nullptr);
  require(index == 0, HSA_STATUS_ERROR_INVALID_INDEX);
  getInfo<Domain::Isa>(runtime, isa, attribute, value);
}

void getLinkInfo(Runtime& runtime, Word agent, Word pool, uint32_t attribute, void* value) {
  require(value != nullptr);
  const Part& from = runtime.topology.agent(agent);
  runtime.topology.answerLink(from, runtime.topology.get(Domain::Pool, pool), attribute, value);
}

Word iterateAgents(Runtime& runtime, Entry callback, Word data) {
  return iterate(runtime, runtime.topology.agents(), callback, data);
}

template <Domain Parent, Domain Child>
Word iterateParts(Runtime& runtime, Word parent, Entry callback, Word data) {
  if (Child == Domain::Cache) runtime.topology.get(Parent, parent);
  require(callback != nullptr);
  const Part& owner = runtime.topology.get(Parent, parent);
  // An NPU has no caches, which ROCr says with an error.
  require(Child != Domain::Cache || owner.isCpu() || owner.isGpu(), HSA_STATUS_ERROR_INVALID_CACHE);
  const auto& parts = owner.parts;
  const auto found = parts.find(Child);
  return found == parts.end() ? Word{HSA_STATUS_SUCCESS} : iterate(runtime, found->second, callback, data);
}

template <Domain TheDomain>
void getExceptionPolicies(Runtime& runtime, Word handle, uint32_t profile, std::uint16_t* mask) {
  require(mask != nullptr && profile <= HSA_PROFILE_FULL);
  runtime.topology.get(TheDomain, handle);
  output(mask) = 0;
}

void getRoundMethod(Runtime& runtime, Word isa, uint32_t type, uint32_t flushMode, uint32_t* method) {
  require(std::has_single_bit(type) && type <= HSA_FP_TYPE_64 && std::has_single_bit(flushMode) &&
          flushMode <= HSA_FLUSH_MODE_NON_FTZ && method != nullptr);
  runtime.topology.get(Domain::Isa, isa);
  output(method) = HSA_ROUND_METHOD_SINGLE;
}

void isaFromName(Runtime& runtime, const char* name, Word* isa) {
  require(isa != nullptr);
  output(isa) = runtime.topology.isaNamed(&output(name)).handle();
}

void isaCompatible(Runtime& runtime, Word codeIsa, Word agentIsa, bool* result) {
  require(result != nullptr);
  const auto targetOf = [&](Word isa) {
    return Target::parse(runtime.topology.get(Domain::Isa, isa).text(Domain::Isa, HSA_ISA_INFO_NAME));
  };
  const std::optional<Target> code = targetOf(codeIsa);
  const std::optional<Target> agent = targetOf(agentIsa);
  // An ISA that leaves a feature open does not promise what the code insists on.
  const auto promised = [](Target::Feature needed, Target::Feature offered) {
    return needed < Target::Feature::Off || offered != Target::Feature::Any;
  };
  output(result) = code && agent ? code->runsOn(*agent) && promised(code->sramecc, agent->sramecc) &&
                                       promised(code->xnack, agent->xnack)
                                 : codeIsa == agentIsa;
  // Generic code also has a version, for which this function has no parameter. ROCr takes 0, which is too
  // old.
  if (code && runtime.rocr.listsGenericIsas && Processor::named(code->processor).isGeneric())
    output(result) = false;
}

void getCoherencyType(Runtime& runtime, Word agent, uint32_t* type) {
  runtime.topology.agent(agent);
  require(type != nullptr);
  runtime.topology.gpu(agent);
  output(type) = static_cast<uint32_t>(
      runtime.coherencyTypes.try_emplace(agent, HSA_AMD_COHERENCY_TYPE_NONCOHERENT).first->second);
}

void setCoherencyType(Runtime& runtime, Word agent, uint32_t type) {
  runtime.topology.agent(agent);
  require(type <= HSA_AMD_COHERENCY_TYPE_NONCOHERENT);
  runtime.coherencyTypes[runtime.topology.gpu(agent).handle()] = type;
}

void setAsyncScratchLimit(Runtime& runtime, Word agent, Word limit) {
  const Part& gpu = runtime.topology.gpu(agent);
  if (gpu.bytes(Domain::Agent, kGreatestScratchLimit).empty()) {
    require(gpu.processor().has(Processor::kAsyncScratchReclaim));
  } else {
    // The limit starts as 0 where the processor or its firmware cannot reclaim scratch.
    require(gpu.number(Domain::Agent, kScratchLimit) != 0 &&
            limit <= gpu.number(Domain::Agent, kGreatestScratchLimit));
  }
  runtime.device.scratchLimits[agent] = limit;
  // Other threads can destroy queues while a tool is being told.
  std::vector<std::shared_ptr<QueueScratch>> held;
  for (const Word queue : runtime.queues.handles()) {
    if (const Queue& one = runtime.queues.get(queue); one.agent() == &gpu)
      held.push_back(one.processor()->scratch());
  }
  for (const std::shared_ptr<QueueScratch>& scratch : held) scratch->reclaimIfOverLimit();
}

}  // namespace

void bindTopologyApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_iterate_agents, iterateAgents>();
  bindings.bind<hsa_agent_get_info, getAgentInfo>();
  bindings.bind<hsa_agent_get_exception_policies, getExceptionPolicies<Domain::Agent>>();
  bindings.bind<hsa_agent_iterate_caches, iterateParts<Domain::Agent, Domain::Cache>>();
  bindings.bind<hsa_agent_iterate_isas, iterateParts<Domain::Agent, Domain::Isa>>();
  bindings.bind<hsa_agent_iterate_regions, iterateParts<Domain::Agent, Domain::Region>>();
  bindings.bind<hsa_amd_agent_iterate_memory_pools, iterateParts<Domain::Agent, Domain::Pool>>();
  bindings.bind<hsa_amd_agent_memory_pool_get_info, getLinkInfo>();
  bindings.bind<hsa_amd_agent_set_async_scratch_limit, setAsyncScratchLimit>();
  bindings.bind<hsa_amd_coherency_get_type, getCoherencyType>();
  bindings.bind<hsa_amd_coherency_set_type, setCoherencyType>();
  bindings.bind<hsa_amd_memory_pool_get_info, getInfo<Domain::Pool>>();
  bindings.bind<hsa_cache_get_info, getInfo<Domain::Cache>>();
  bindings.bind<hsa_isa_compatible, isaCompatible>();
  bindings.bind<hsa_isa_from_name, isaFromName>();
  bindings.bind<hsa_isa_get_exception_policies, getExceptionPolicies<Domain::Isa>>();
  bindings.bind<hsa_isa_get_info, getIsaInfoByIndex>();
  bindings.bind<hsa_isa_get_info_alt, getInfo<Domain::Isa>>();
  bindings.bind<hsa_isa_get_round_method, getRoundMethod>();
  bindings.bind<hsa_isa_iterate_wavefronts, iterateParts<Domain::Isa, Domain::Wavefront>>();
  bindings.bind<hsa_region_get_info, getInfo<Domain::Region>>();
  bindings.bind<hsa_wavefront_get_info, getInfo<Domain::Wavefront>>();
}

}  // namespace hsareplay::mock
