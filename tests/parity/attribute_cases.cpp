// A case for each attribute of the machine, on every object that can have it. The notes hold all the bytes
// that were written, so a wrong width shows as well as a wrong value.
#include "rocm/api/attributes.h"
#include "tests/parity/objects.h"

namespace parity {
namespace {

using namespace hsareplay;

struct Subject {
  uint64_t handle;
  uint64_t agent = 0;  // For a pool, the agent whose access is asked about.
};

std::vector<Subject> subjectsOf(Domain domain) {
  std::vector<uint64_t> handles{0};
  if (domain == Domain::Agent) handles = {cpu.handle, gpu.handle};
  if (domain == Domain::Cache) handles = partsOfAgents(hsa_agent_iterate_caches);
  if (domain == Domain::Isa) handles = partsOfAgents(hsa_agent_iterate_isas);
  if (domain == Domain::Wavefront) handles = partsOf(gpuIsa().handle, hsa_isa_iterate_wavefronts);
  if (domain == Domain::Region) handles = allRegions();
  if (domain == Domain::Pool || domain == Domain::Link) handles = allPools();
  std::vector<Subject> subjects;
  for (const uint64_t handle : handles) {
    subjects.push_back({handle, cpu.handle});
    if (domain == Domain::Link) subjects.push_back({handle, gpu.handle});
  }
  return subjects;
}

hsa_status_t ask(Domain domain, Subject subject, uint32_t id, void* value) {
  switch (domain) {
    case Domain::System: return call("hsa_system_get_info", id, value);
    case Domain::Agent: return call("hsa_agent_get_info", subject.handle, id, value);
    case Domain::Cache: return call("hsa_cache_get_info", subject.handle, id, value);
    case Domain::Isa: return call("hsa_isa_get_info_alt", subject.handle, id, value);
    case Domain::Wavefront: return call("hsa_wavefront_get_info", subject.handle, id, value);
    case Domain::Region: return call("hsa_region_get_info", subject.handle, id, value);
    case Domain::Pool: return call("hsa_amd_memory_pool_get_info", subject.handle, id, value);
    default: return call("hsa_amd_agent_memory_pool_get_info", subject.agent, subject.handle, id, value);
  }
}

void noteAttribute(const AttributeInfo& info) {
  constexpr uint64_t kUntouched = 0xa5a5a5a5a5a5a5a5;
  for (const Subject subject : subjectsOf(info.domain)) {
    std::array<uint64_t, 64> value;
    value.fill(kUntouched);
    const hsa_status_t status = ask(info.domain, subject, info.id, value.data());
    NOTE(status);
    if (status != HSA_STATUS_SUCCESS) continue;
    const std::string_view bytes(reinterpret_cast<const char*>(value.data()), sizeof value);
    if (info.indirect) {
      note("text", reinterpret_cast<const char*>(value[0]));
    } else if (info.type == Type::Agent) {
      note("agent", nameOf({value[0]}));
    } else if (info.check == Check::Compared || info.type == Type::Bool || info.name == "EXTENSIONS") {
      noteBytes("bytes", bytes.data(), bytes.find_last_not_of('\xa5') + 1);
    } else {
      note("words written", value.size() - std::ranges::count(value, kUntouched));
      note("is zero", value[0] == 0);
    }
  }
}

// Finds what ROCr answers and rocm/api/attributes.cpp does not know.
void noteUnknownAttributes(Domain domain) {
  std::string answers;
  for (const uint32_t block : {0x0, 0x200, 0x3000, 0xa000, 0xa100, 0x7fffff00}) {
    for (uint32_t id = block; id < block + 0x30; ++id) {
      if (findAttribute(domain, id) != nullptr) continue;
      for (const Subject subject : subjectsOf(domain)) {
        std::array<uint64_t, 64> value{};
        const hsa_status_t status = ask(domain, subject, id, value.data());
        if (status != HSA_STATUS_ERROR_INVALID_ARGUMENT)
          answers += std::to_string(id) + ':' + std::to_string(status) + ' ';
      }
    }
  }
  note("not refused as invalid", answers);
}

void addDomainCases(Domain domain, uint32_t someId) {
  const std::string group(nameOf(domain));
  for (const AttributeInfo& info : allAttributes()) {
    if (info.domain == domain)
      addCase(group + "_info." + std::string(info.name), kNothing, [&info] { noteAttribute(info); });
  }
  addCase(group + "_info.unknown_attributes", kNothing, [=] { noteUnknownAttributes(domain); });
  addCase(group + "_info.null_output", kNothing,
          [=] { NOTE(ask(domain, subjectsOf(domain).at(0), someId, nullptr)); });
  if (domain == Domain::System) return;
  addCase(group + "_info.bad_handle", kNothing, [=] {
    std::array<uint64_t, 64> value{};
    NOTE(ask(domain, {0, gpu.handle}, someId, value.data()));
    NOTE(ask(domain, {0, 0}, someId, nullptr));
    // ROCr cannot tell an invalid handle of these kinds from a valid one.
    if (domain == Domain::Isa || domain == Domain::Wavefront || domain == Domain::Pool) return;
    NOTE(ask(domain, {strayHandle(), gpu.handle}, someId, value.data()));
    NOTE(ask(domain, {gpuMemory().handle, 0}, someId, value.data()));
  });
}

const Registration kAttributeCases([] {
  for (const Domain domain : {Domain::System, Domain::Agent, Domain::Cache, Domain::Isa, Domain::Wavefront,
                              Domain::Region, Domain::Pool, Domain::Link})
    addDomainCases(domain, 0);
});

PARITY_CASE(region_info, answers_for_every_pool) {
  for (const uint64_t pool : allPools()) {
    for (const uint32_t id : {0x0, 0x1, 0x2, 0x4, 0x5, 0x6, 0x7, 0xf, 0x10, 0xa000, 0xa002}) {
      uint64_t value = 0;
      note(std::to_string(id), ask(Domain::Region, {pool}, id, &value));
      NOTE(value);
    }
  }
}

PARITY_CASE(pool_info, answers_for_every_region) {
  for (const uint64_t region : allRegions()) {
    for (const uint32_t id : {0x0, 0x1, 0x2, 0x4, 0xf, 0x10}) {
      uint64_t value = 0;
      note(std::to_string(id), ask(Domain::Pool, {region}, id, &value));
      NOTE(value);
    }
  }
}

PARITY_CASE(system_info, time_moves_forward) {
  const uint64_t before = timestamp();
  pauseBriefly();
  NOTE(timestamp() > before);
}

}  // namespace
}  // namespace parity
