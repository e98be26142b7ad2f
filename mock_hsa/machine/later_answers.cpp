#include "mock_hsa/machine/later_answers.h"

#include <algorithm>
#include <map>
#include <utility>

#include "mock_hsa/machine/devices.h"
#include "mock_hsa/machine/entity_editor.h"
#include "rocm/code/target.h"
#include "rocm/gpu/processor.h"

namespace hsareplay::mock {
namespace {

using trace::domainOf;

// The first that is greater than all of the machine's handles.
Word unusedHandle(const trace::Machine& machine) {
  Word greatest = 0;
  for (const fb::EntityT& entity : machine.entities) greatest = std::max(greatest, entity.handle);
  return greatest + 1;
}

// What some attributes say of other parts than their own.
struct Surroundings {
  explicit Surroundings(trace::Machine& machine) {
    for (fb::EntityT& entity : machine.entities) {
      const EntityEditor part(entity);
      if (domainOf(entity) == Domain::Agent) {
        kinds[entity.handle] = static_cast<DeviceKind>(part.number("DEVICE"));
        if (firstCpu == 0 && kinds[entity.handle] == DeviceKind::Cpu) firstCpu = entity.handle;
      } else if (domainOf(entity) == Domain::Pool && entity.ordinal == 0) {
        memoryBytes[entity.parent] = part.number("SIZE");
      } else if (domainOf(entity) == Domain::Isa) {
        hasXnack = hasXnack || part.text("NAME").ends_with("xnack+");
      }
    }
  }

  std::map<Word, DeviceKind> kinds;  // Both by agent.
  std::map<Word, Word> memoryBytes;
  Word firstCpu = 0;
  bool hasXnack = false;
};

// The mock has virtual memory and dmabufs of a GPU's memory, but no fabric.
void completeSystem(EntityEditor system, const Surroundings& around) {
  system.add("AMD_MWAITX_ENABLED").add("AMD_DMABUF_SUPPORTED", 1).add("AMD_VIRTUAL_MEM_API_SUPPORTED", 1);
  system.add("AMD_XNACK_ENABLED", around.hasXnack).add("AMD_EXT_VERSION_MAJOR", 1);
  system.add("AMD_FABRIC_HANDLES_SUPPORTED").add("AMD_HOST_ALLOC_DMA_BUF_SUPPORTED");
}

void completeScratchLimits(EntityEditor& gpu, const Processor& processor) {
  constexpr Word kAperturePerXcc = Word{4} << 30;
  constexpr Word kFirstLimitPerXcc = Word{3} << 30;
  const Word xccs = gpu.number("AMD_NUM_XCC");
  gpu.add("AMD_SCRATCH_LIMIT_MAX", xccs * kAperturePerXcc)
      .add("AMD_SCRATCH_LIMIT_CURRENT",
           processor.has(Processor::kAsyncScratchReclaim) ? xccs * kFirstLimitPerXcc : 0);
}

// Those of a GPU without clusters, on which each work-group is a cluster of its own.
void completeGroupLimits(EntityEditor& gpu, const Processor& processor) {
  constexpr Word kGroupsInX = UINT32_MAX;
  const Word inYAndZ = processor.major >= 12 ? UINT16_MAX : UINT32_MAX;
  // ROCr's product overflows too.
  const Word inAll = kGroupsInX * inYAndZ * inYAndZ;
  gpu.add("AMD_KERNEL_WG_MAX_DIM", {kGroupsInX, inYAndZ, inYAndZ}).add("AMD_KERNEL_WG_MAX_SIZE", inAll);
  gpu.add("AMD_KERNEL_CLUSTER_MAX_DIM", {kGroupsInX, inYAndZ, inYAndZ})
      .add("AMD_KERNEL_CLUSTER_MAX_SIZE", inAll);
  gpu.add("AMD_CLUSTER_MAX_DIM", {1, 1, 1}).add("AMD_CLUSTER_MAX_SIZE", 1);
}

void completeGpu(EntityEditor& gpu, Word handle, Surroundings& around) {
  const Processor processor = Processor::named(gpu.text("NAME"));
  const GpuTraits traits = traitsOf(gpu.text("NAME"), gpu.number("AMD_NUM_SHADER_ENGINES"));
  gpu.add("AMD_MEMORY_AVAIL", around.memoryBytes[handle]).add("AMD_TIMESTAMP_FREQUENCY", 100'000'000);
  gpu.add("AMD_NUM_SDMA_ENG", 2).add("AMD_NUM_SDMA_XGMI_ENG", traits.xgmiEngines);
  gpu.add("AMD_NUM_XCC", traits.xccs).add("AMD_NEAREST_CPU", around.firstCpu);
  gpu.add("AMD_DRIVER_UID", kFirstDriverId + gpu.number("NODE"));
  completeScratchLimits(gpu, processor);
  completeGroupLimits(gpu, processor);
  gpu.add("IMAGE_SUPPORT", !processor.has(Processor::kNoImages))
      .add("AMD_HAS_EXPERT_SCHED_MODE", processor.major >= 12);
  gpu.add("AMD_PM4_EMULATION").add("AMD_LUID").add("AMD_CUID").add("AMD_MAX_DATA_PREFETCH_REGIONS");
}

void completeAgent(EntityEditor agent, Word handle, Surroundings& around) {
  const DeviceKind kind = around.kinds[handle];
  agent.add("AMD_MEMORY_PROPERTIES").add("AMD_CLOCK_COUNTERS");
  if (kind != DeviceKind::Cpu && kind != DeviceKind::Gpu) return;
  if (kind == DeviceKind::Gpu) completeGpu(agent, handle, around);
  agent.add("AMD_TIMESTAMP_FREQUENCY", 1'000'000'000)
      .add("AMD_SVM_DIRECT_HOST_ACCESS", kind == DeviceKind::Cpu);
  for (const char* name : {"AMD_ASIC_FAMILY_ID", "AMD_UCODE_VERSION", "AMD_SDMA_UCODE_VERSION",
                           "AMD_NUM_SDMA_ENG", "AMD_NUM_SDMA_XGMI_ENG", "AMD_IOMMU_SUPPORT", "AMD_NUM_XCC",
                           "AMD_DRIVER_UID", "AMD_NEAREST_CPU", "AMD_AQL_EXTENSIONS", "AMD_SCRATCH_LIMIT_MAX",
                           "AMD_SCRATCH_LIMIT_CURRENT", "AMD_HOST_ALLOC_DMABUF_SUPPORTED"})
    agent.add(name);
}

void completePool(EntityEditor pool, bool onGpu) {
  constexpr Word kGpuGranule = 2 << 20;
  const bool isGlobal = pool.number("SEGMENT") == 0;
  pool.add("RUNTIME_ALLOC_REC_GRANULE",
           isGlobal && onGpu ? kGpuGranule : pool.number("RUNTIME_ALLOC_GRANULE"));
  if (isGlobal) pool.add("LOCATION", onGpu);
}

}  // namespace

void addLaterAttributes(trace::Machine& machine) {
  Surroundings around(machine);
  for (fb::EntityT& entity : machine.entities) {
    const EntityEditor part(entity);
    if (domainOf(entity) == Domain::System) completeSystem(part, around);
    if (domainOf(entity) == Domain::Agent) completeAgent(part, entity.handle, around);
    if (domainOf(entity) == Domain::Pool) completePool(part, around.kinds[entity.parent] == DeviceKind::Gpu);
  }
}

void addExtendedFineGrainedPools(trace::Machine& machine, DeviceKind owners) {
  Surroundings around(machine);
  std::map<Word, Word> firstPools;  // By agent, for those that get one.
  for (fb::EntityT& entity : machine.entities) {
    if (domainOf(entity) != Domain::Pool || around.kinds[entity.parent] != owners) continue;
    if (entity.ordinal == 0) firstPools[entity.parent] = entity.handle;
    if ((EntityEditor(entity).number("GLOBAL_FLAGS") & PoolSpec::kExtendedFine) != 0)
      firstPools.erase(entity.parent);
  }
  if (firstPools.empty()) return;
  Word next = unusedHandle(machine);
  std::map<Word, Word> added;  // By the pool that each is modelled on, and whose region and links it gets.
  for (const auto& [agent, pool] : firstPools) added[pool] = next++;

  std::map<std::pair<Domain, Word>, std::uint32_t> ordinals;
  for (fb::EntityT& entity : std::exchange(machine.entities, {})) {
    const Domain domain = domainOf(entity);
    const bool isMemory = domain == Domain::Pool || domain == Domain::Region;
    if (isMemory) entity.ordinal = ordinals[{domain, entity.parent}]++;
    machine.entities.push_back(entity);
    if ((!isMemory && domain != Domain::Link) || !added.contains(entity.handle)) continue;
    entity.handle = added[entity.handle];
    if (isMemory) {
      entity.ordinal = ordinals[{domain, entity.parent}]++;
      EntityEditor(entity).set("GLOBAL_FLAGS", PoolSpec::kExtendedFine);
    }
    machine.entities.push_back(std::move(entity));
  }
}

void addGenericIsas(trace::Machine& machine) {
  std::map<Word, unsigned> isaCounts;      // By agent.
  std::map<Word, fb::EntityT> wavefronts;  // By ISA.
  for (const fb::EntityT& entity : machine.entities) {
    if (domainOf(entity) == Domain::Isa) ++isaCounts[entity.parent];
    if (domainOf(entity) == Domain::Wavefront) wavefronts[entity.parent] = entity;
  }
  Word next = unusedHandle(machine);
  std::map<std::string, Word> handles;  // GPUs of one family share theirs.
  std::vector<fb::EntityT> added;
  for (fb::EntityT& own : machine.entities) {
    if (domainOf(own) != Domain::Isa || isaCounts[own.parent] != 1) continue;
    const std::optional<Target> target = Target::parse(EntityEditor(own).text("NAME"));
    const std::optional<Target> generic = target ? target->generic() : std::nullopt;
    if (!generic) continue;
    const std::string name = generic->isaName();
    const auto [known, isNew] = handles.try_emplace(name, next);
    fb::EntityT& isa = added.emplace_back(own);
    isa.handle = known->second;
    isa.ordinal = 1;
    EntityEditor(isa).text("NAME", name).set("NAME_LENGTH", name.size() + 1);
    if (!isNew) continue;
    next += 2;
    if (!wavefronts.contains(own.handle)) continue;
    fb::EntityT& wavefront = added.emplace_back(wavefronts[own.handle]);
    wavefront.parent = known->second;
    wavefront.handle = known->second + 1;
  }
  std::ranges::move(added, std::back_inserter(machine.entities));
}

}  // namespace hsareplay::mock
