#include "replay/real/real_machine.h"

#include <fmt/core.h>
#include <hsa/hsa_ext_amd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "os/address_ranges.h"
#include "replay/play/stand_in_code.h"
#include "rocm/code/target.h"

namespace hsareplay::replay {

using namespace trace;

RealMachine::RealMachine(const ApiEntries& api, const Survey& survey) : api_(api), survey_(survey) {
  for (const Function& function : kFunctions) {
    if (!survey.functions[indexOf(function.id)] || function.table == Table::Loader ||
        function.id == FunctionId::hsa_amd_enable_logging || function.role == Role::Query)
      continue;
    // Real kernels would wait for what the other process writes.
    if (function.imports() && survey.options.recordedKernels)
      throw Unsuitable(
          fmt::format("recorded kernels need the process whose object {} imports", function.name));
    // Such a call is left out. Real kernels might need what it made.
    if (function.kind == Class::Unsupported && survey.options.recordedKernels)
      throw Unsuitable(fmt::format("replay cannot repeat {}", function.name));
    if (function.kind != Class::Unsupported && !function.shares() &&
        function.id != FunctionId::hsa_amd_portable_close_dmabuf && api[function.id] == nullptr)
      throw Unsuitable(fmt::format("its ROCr lacks {}", function.name));
  }
}

std::vector<Word> RealMachine::agentsOfKind(Word device) const {
  std::vector<Word> agents = collect(api_, FunctionId::hsa_iterate_agents);
  std::erase_if(agents, [&](Word agent) {
    return api_.attribute<FunctionId::hsa_agent_get_info>(agent, HSA_AGENT_INFO_DEVICE) != device;
  });
  return agents;
}

// GPUs keep their places if there are enough. Otherwise those that had queues come first, and the rest share.
Word RealMachine::agentFor(const fb::EntityT& entity) const {
  const Word device = numberIn(entity, HSA_AGENT_INFO_DEVICE);
  const std::vector<Word> live = agentsOfKind(device);
  std::vector<Word> recorded;
  for (const fb::EntityT& other : survey_.summary.machine.entities) {
    if (domainOf(other) == Domain::Agent && numberIn(other, HSA_AGENT_INFO_DEVICE) == device)
      recorded.push_back(other.handle);
  }
  if (recorded.size() > live.size()) {
    const auto unused = std::ranges::stable_partition(
        recorded, [&](Word agent) { return survey_.gpusInUse.contains(agent); });
    const bool isNpu = device != HSA_DEVICE_TYPE_CPU && device != HSA_DEVICE_TYPE_GPU;
    const char* kind = isNpu ? "NPU" : device == HSA_DEVICE_TYPE_CPU ? "CPU" : "GPU";
    // Most programs only list an NPU, and can do without one.
    if (const std::size_t needed = std::max<std::size_t>(recorded.size() - unused.size(), isNpu ? 0 : 1);
        needed > live.size())
      throw Unsuitable(fmt::format("the trace uses {} {}(s), and ROCr finds {}", needed, kind, live.size()));
  }
  const auto place = static_cast<std::size_t>(std::ranges::find(recorded, entity.handle) - recorded.begin());
  return live.empty() ? 0 : live[place % live.size()];
}

// Pools and regions have the same first two attributes.
Word RealMachine::memoryFor(const fb::EntityT& entity, Word agent) const {
  constexpr Word kSegment = HSA_AMD_MEMORY_POOL_INFO_SEGMENT;
  constexpr Word kFlags = HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS;
  const auto ask = [&](Word memory, Word attribute) {
    return domainOf(entity) == Domain::Pool
               ? api_.attribute<FunctionId::hsa_amd_memory_pool_get_info>(memory, attribute)
               : api_.attribute<FunctionId::hsa_region_get_info>(memory, attribute);
  };
  Word best = 0;
  int fewest = 64;
  for (const Word memory : collect(api_, iteratorOver(domainOf(entity)), agent)) {
    const int differences = std::popcount(ask(memory, kFlags) ^ numberIn(entity, kFlags));
    if (ask(memory, kSegment) != numberIn(entity, kSegment) || differences >= fewest) continue;
    best = memory;
    fewest = differences;
  }
  return best;
}

Word RealMachine::partFor(const fb::EntityT& entity, Word parent) {
  const Domain domain = domainOf(entity);
  if (domain == Domain::Pool || domain == Domain::Region) return memoryFor(entity, parent);
  if (domain != Domain::Agent) {
    const std::vector<Word> parts =
        parent != 0 ? collect(api_, iteratorOver(domain), parent) : std::vector<Word>{};
    return parts.empty() ? 0 : parts[entity.ordinal % parts.size()];
  }
  const Word agent = agentFor(entity);
  if (const std::vector<Word> isas = collect(api_, FunctionId::hsa_agent_iterate_isas, agent);
      !isas.empty()) {
    std::array<char, 256> name{};
    api_.call<FunctionId::hsa_isa_get_info_alt>(isas.front(), HSA_ISA_INFO_NAME, name.data());
    isas_[entity.handle] = name.data();
  }
  return agent;
}

Buffer RealMachine::codeFor(EventId source) const {
  constexpr std::uint8_t kCodeVersion4 = 2;
  constexpr std::uint8_t kCodeVersion5 = 3;
  fb::CodeObjectT code = survey_.codeOf(source);
  const auto isa = isas_.find(code.agent);
  const std::optional<Target> live = isa != isas_.end() ? Target::parse(isa->second) : std::nullopt;
  const std::optional<Target> recorded = Target::ofElf(code.elf_flags, code.elf_abi_version);
  const bool fits = !live || !recorded || recorded->runsOn(*live);
  if (survey_.options.recordedKernels && survey_.images.contains(source)) {
    if (!fits)
      throw Unsuitable(
          fmt::format("the code is for {}, and the GPU is {}", recorded->isaName(), live->isaName()));
    return *survey_.images.at(source);
  }
  if (live && !fits) {
    code.elf_flags = live->elfFlags();
    code.elf_abi_version = kCodeVersion4;
    // A descriptor's bits mean other things on another GPU. With none set, a wave takes the least of
    // everything.
    for (const auto& symbol : code.symbols) symbol->descriptor.clear();
  } else if (live && code.elf_abi_version > kCodeVersion5) {
    // An older ROCr loads neither version 6 nor a generic target. The descriptors are the same in version 5.
    code.elf_flags = live->elfFlags();
    code.elf_abi_version = kCodeVersion5;
  }
  return buildStandInCode(code);
}

bool RealMachine::allocateAt(Word address, Word pool, Word size) {
  constexpr Word kPage = 4096;
  constexpr Word kPinned = 1;
  constexpr Word kReadAndWrite = 3;
  // hsa_memory_copy and hsa_amd_memory_fill do not accept virtual memory mappings.
  const bool isUsedOtherwise = survey_.functions[indexOf(FunctionId::hsa_memory_copy)] ||
                               survey_.functions[indexOf(FunctionId::hsa_amd_memory_fill)];
  if (!survey_.options.recordedKernels || isUsedOtherwise || api_[FunctionId::hsa_amd_vmem_map] == nullptr ||
      address % kPage != 0)
    return false;
  const std::vector<Word> gpus = agentsOfKind(HSA_DEVICE_TYPE_GPU);
  const bool isCoarse =
      (api_.attribute<FunctionId::hsa_amd_memory_pool_get_info>(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) &
       HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED) != 0;
  if (!isCoarse || std::ranges::none_of(gpus, [&](Word gpu) {
        return std::ranges::count(collect(api_, iteratorOver(Domain::Pool), gpu), pool) > 0;
      }))
    return false;
  size = (size + kPage - 1) / kPage * kPage;
  Word reserved = 0;
  Word handle = 0;
  if (api_.call<FunctionId::hsa_amd_vmem_address_reserve>(&reserved, size, address, 0) != 0) return false;
  std::vector<std::array<Word, 2>> access;
  access.reserve(gpus.size());
  for (const Word gpu : gpus) access.push_back({kReadAndWrite, gpu});
  const bool isMapped =
      reserved == address &&
      api_.call<FunctionId::hsa_amd_vmem_handle_create>(pool, size, kPinned, 0, &handle) == 0 &&
      api_.call<FunctionId::hsa_amd_vmem_map>(address, size, 0, handle, 0) == 0;
  if (isMapped &&
      api_.call<FunctionId::hsa_amd_vmem_set_access>(address, size, access.data(), access.size()) == 0) {
    const std::lock_guard lock(mutex_);
    placed_[address] = {size, handle};
    return true;
  }
  if (isMapped) api_.call<FunctionId::hsa_amd_vmem_unmap>(address, size);
  if (handle != 0) api_.call<FunctionId::hsa_amd_vmem_handle_release>(handle);
  api_.call<FunctionId::hsa_amd_vmem_address_free>(reserved, size);
  return false;
}

bool RealMachine::isPlaced(Word address) {
  const std::lock_guard lock(mutex_);
  const auto found = entryAtOrBelow(placed_, address);
  return found != placed_.end() && address - found->first < found->second.first;
}

void RealMachine::release(Word address) {
  const std::lock_guard lock(mutex_);
  const auto placed = placed_.extract(address);
  if (!placed) return;
  const auto [size, handle] = placed.mapped();
  api_.call<FunctionId::hsa_amd_vmem_unmap>(address, size);
  api_.call<FunctionId::hsa_amd_vmem_handle_release>(handle);
  api_.call<FunctionId::hsa_amd_vmem_address_free>(address, size);
}

}  // namespace hsareplay::replay
