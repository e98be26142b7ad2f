// Walking the machine, ISAs, and the settings of an agent.
#include "tests/parity/objects.h"

namespace parity {
namespace {

struct Visit {
  hsa_status_t answer;
  int count = 0;
};

hsa_status_t countVisit(uint64_t /*item*/, Visit* visit) {
  ++visit->count;
  return visit->answer;
}

void noteWalk(const char* function, uint64_t parent, hsa_status_t answer) {
  Visit visit{answer};
  NOTE(parent == 0 ? call(function, countVisit, &visit) : call(function, parent, countVisit, &visit));
  NOTE(visit.count);
}

void addIteratorCases(const std::string& name, const char* function, std::vector<uint64_t> (*parents)()) {
  addCase("iterate." + name, kNothing, [=] {
    for (const uint64_t parent : parents()) noteWalk(function, parent, HSA_STATUS_SUCCESS);
  });
  addCase("iterate." + name + "_stopped_by_the_callback", kNothing, [=] {
    for (const hsa_status_t answer : {HSA_STATUS_INFO_BREAK, HSA_STATUS_ERROR_INVALID_FILE})
      noteWalk(function, parents().back(), answer);
  });
  addCase("iterate." + name + "_with_null_arguments", kNothing, [=] {
    Visit visit{HSA_STATUS_SUCCESS};
    NOTE(call(function, parents().back(), nullptr, nullptr));
    NOTE(call(function, nullptr, countVisit, &visit));
    NOTE(call(function, nullptr, nullptr, nullptr));
  });
}

const Registration kIteratorCases([] {
  const auto agents = [] { return std::vector{cpu.handle, gpu.handle}; };
  addIteratorCases("agents", "hsa_iterate_agents", [] { return std::vector<uint64_t>{0}; });
  addIteratorCases("caches", "hsa_agent_iterate_caches", agents);
  addIteratorCases("isas", "hsa_agent_iterate_isas", agents);
  addIteratorCases("regions", "hsa_agent_iterate_regions", agents);
  addIteratorCases("pools", "hsa_amd_agent_iterate_memory_pools", agents);
  addIteratorCases("wavefronts", "hsa_isa_iterate_wavefronts", [] { return std::vector{gpuIsa().handle}; });
});

PARITY_CASE(iterate, the_host_comes_first) {
  std::vector<uint64_t> agents;
  OK(hsa_iterate_agents(appendTo<hsa_agent_t>, &agents));
  for (const uint64_t agent : agents) NOTE(nameOf({agent}));
}

PARITY_CASE(iterate, regions_are_pools_under_the_same_handles) {
  const std::vector<uint64_t> pools = allPools();
  for (const uint64_t region : allRegions()) note("pool", std::ranges::find(pools, region) - pools.begin());
}

std::string isaName(hsa_isa_t isa) {
  std::array<char, 128> name{};
  OK(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.data()));
  return name.data();
}

hsa_isa_t isaOf(const std::string& target) {
  hsa_isa_t isa{};
  note(target, hsa_isa_from_name(("amdgcn-amd-amdhsa--" + target).c_str(), &isa));
  return isa;
}

PARITY_CASE(isa, the_agents_attribute_and_name_give_the_iterated_one) {
  hsa_isa_t isa{};
  OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_ISA, &isa));
  NOTE(isa.handle == gpuIsa().handle);
  NOTE(hsa_isa_from_name(isaName(gpuIsa()).c_str(), &isa));
  NOTE(isa.handle == gpuIsa().handle);
}

PARITY_CASE(isa, of_another_gpu) {
  const hsa_isa_t isa = isaOf("gfx906:xnack-");
  uint32_t length = 0;
  NOTE(isaName(isa));
  NOTE(hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, &length));
  NOTE(length);
  NOTE(isaOf("gfx906:xnack-").handle == isa.handle);
}

PARITY_CASE(isa, wavefront_of_another_gpu) {
  uint32_t size = 0;
  NOTE(hsa_wavefront_get_info({partsOf(isaOf("gfx1030").handle, hsa_isa_iterate_wavefronts).at(0)},
                              HSA_WAVEFRONT_INFO_SIZE, &size));
  NOTE(size);
}

PARITY_CASE(isa, malformed_names) {
  hsa_isa_t isa{};
  for (const char* name :
       {"", "gfx90a", "AMD:AMDGPU:9:0:0", "amdgcn-amd-amdhsa--", "amdgcn-amd-amdhsa-gfx90a"})
    note(name, hsa_isa_from_name(name, &isa));
}

PARITY_CASE(isa, unknown_processors_and_features) {
  for (const char* target : {"gfx999", "GFX90A", "gfx90a:xnack", "gfx90a:wave+", "gfx90a:xnack-:sramecc+",
                             "gfx90a:xnack+:xnack+", "gfx1030:xnack+", "gfx900:sramecc+"})
    isaOf(target);
}

PARITY_CASE(isa, from_name_with_null_arguments) {
  hsa_isa_t isa{};
  NOTE(hsa_isa_from_name(nullptr, &isa));
  NOTE(hsa_isa_from_name("amdgcn-amd-amdhsa--gfx90a", nullptr));
}

PARITY_CASE(isa, compatibility) {
  const std::array isas{isaOf("gfx90a"),          isaOf("gfx90a:xnack+"),          isaOf("gfx90a:xnack-"),
                        isaOf("gfx90a:sramecc-"), isaOf("gfx90a:sramecc+:xnack-"), isaOf("gfx908")};
  for (const hsa_isa_t code : isas) {
    std::string runsOn;
    for (const hsa_isa_t agent : isas) {
      // ROCr 5 asserts that the agent's ISA settles every feature.
      if (!isRocr63() && agent.handle != isas[4].handle) continue;
      bool result = false;
      OK(hsa_isa_compatible(code, agent, &result));
      runsOn += result ? 'y' : 'n';
    }
    note(isaName(code), runsOn);
  }
}

PARITY_CASE(isa, compatibility_with_null_arguments) {
  bool result = false;
  NOTE(hsa_isa_compatible(gpuIsa(), gpuIsa(), nullptr));
  NOTE(hsa_isa_compatible({}, gpuIsa(), &result));
  NOTE(hsa_isa_compatible(gpuIsa(), {}, &result));
}

PARITY_CASE(isa, info_by_index) {
  uint32_t value = 0;
  for (const uint32_t index : {0, 1})
    NOTE(hsa_isa_get_info(gpuIsa(), HSA_ISA_INFO_NAME_LENGTH, index, &value));
  NOTE(value);
  NOTE(hsa_isa_get_info({}, HSA_ISA_INFO_NAME_LENGTH, 1, &value));
  NOTE(hsa_isa_get_info(gpuIsa(), HSA_ISA_INFO_NAME_LENGTH, 1, nullptr));
}

PARITY_CASE(isa, round_methods) {
  for (uint32_t type = 0; type <= 8; ++type) {
    for (uint32_t flush = 0; flush <= 3; ++flush) {
      uint32_t method = 99;
      note(std::to_string(type) + ' ' + std::to_string(flush),
           call("hsa_isa_get_round_method", gpuIsa(), type, flush, &method));
      NOTE(method);
    }
  }
}

PARITY_CASE(isa, round_method_with_null_arguments) {
  hsa_round_method_t method{};
  NOTE(hsa_isa_get_round_method(gpuIsa(), HSA_FP_TYPE_32, HSA_FLUSH_MODE_FTZ, nullptr));
  NOTE(hsa_isa_get_round_method({}, HSA_FP_TYPE_32, HSA_FLUSH_MODE_FTZ, &method));
}

void noteExceptionPolicies(const char* function, uint64_t handle) {
  uint16_t mask = 0xffff;
  for (const uint32_t profile : {2, 0, 1}) {
    NOTE(call(function, handle, profile, &mask));
    NOTE(mask);
  }
  NOTE(call(function, handle, HSA_PROFILE_BASE, nullptr));
  NOTE(call(function, nullptr, HSA_PROFILE_BASE, &mask));
}

PARITY_CASE(isa, exception_policies) {
  noteExceptionPolicies("hsa_isa_get_exception_policies", gpuIsa().handle);
}

PARITY_CASE(agent, exception_policies) {
  for (const hsa_agent_t agent : {cpu, gpu})
    noteExceptionPolicies("hsa_agent_get_exception_policies", agent.handle);
}

PARITY_CASE(agent, coherency_type_is_kept) {
  hsa_amd_coherency_type_t type{};
  for (const auto next : {HSA_AMD_COHERENCY_TYPE_COHERENT, HSA_AMD_COHERENCY_TYPE_NONCOHERENT}) {
    NOTE(hsa_amd_coherency_get_type(gpu, &type));
    NOTE(type);
    NOTE(hsa_amd_coherency_set_type(gpu, next));
  }
}

PARITY_CASE(agent, coherency_type_refusals) {
  hsa_amd_coherency_type_t type{};
  for (const hsa_agent_t agent : {cpu, hsa_agent_t{}}) {
    NOTE(hsa_amd_coherency_get_type(agent, &type));
    NOTE(hsa_amd_coherency_get_type(agent, nullptr));
    NOTE(hsa_amd_coherency_set_type(agent, HSA_AMD_COHERENCY_TYPE_COHERENT));
  }
  NOTE(call("hsa_amd_coherency_set_type", gpu, 2));
}

PARITY_CASE_63(agent, async_scratch_limit) {
  for (const hsa_agent_t agent : {gpu, cpu, hsa_agent_t{}})
    NOTE(call("hsa_amd_agent_set_async_scratch_limit", agent, kPage));
}

}  // namespace
}  // namespace parity
