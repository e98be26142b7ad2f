#include "mock_hsa/machine/machine_spec.h"

#include <fmt/core.h>

#include <set>

#include "mock_hsa/machine/devices.h"
#include "mock_hsa/machine/entity_editor.h"
#include "mock_hsa/machine/rocr_choice.h"
#include "rocm/gpu/processor.h"

namespace hsareplay::mock {
namespace {

using namespace trace;

constexpr Word kKibibyte = 1024;
constexpr Word kMost32 = 0xffffffff;

// All the attributes that kDefaultRocr has, apart from these.
void zeroAllBut(EntityEditor& entity, const std::set<std::string_view>& refused) {
  entity.zeroIf([&](const AttributeInfo& info) {
    return knowsAttribute(kDefaultRocr, info.domain, info.id) && !refused.contains(info.name);
  });
}

std::set<std::string_view> refusedBy(DeviceKind kind) {
  std::set<std::string_view> refused{"EXTENSIONS", "IMAGE_LINEAR_ROW_PITCH_ALIGNMENT"};
  if (kind == DeviceKind::Gpu) return refused;
  refused.insert({"AMD_MEMORY_WIDTH", "AMD_MEMORY_MAX_FREQUENCY", "AMD_COOPERATIVE_QUEUES",
                  "AMD_COOPERATIVE_COMPUTE_UNIT_COUNT", "AMD_MEMORY_AVAIL"});
  if (kind == DeviceKind::Cpu) return refused;
  refused.insert({"ISA", "FAST_F16_OPERATION", "MAX_IMAGE_RD_HANDLES", "MAX_IMAGE_RORW_HANDLES",
                  "MAX_SAMPLER_HANDLERS", "AMD_MAX_WAVES_PER_CU", "AMD_HDP_FLUSH", "AMD_DOMAIN",
                  "AMD_TIMESTAMP_FREQUENCY", "AMD_ASIC_FAMILY_ID", "AMD_UCODE_VERSION",
                  "AMD_SDMA_UCODE_VERSION", "AMD_NUM_SDMA_ENG", "AMD_NUM_SDMA_XGMI_ENG", "AMD_IOMMU_SUPPORT",
                  "AMD_NUM_XCC", "AMD_DRIVER_UID", "AMD_NEAREST_CPU", "AMD_AQL_EXTENSIONS"});
  return refused;
}

class MachineBuilder {
 public:
  explicit MachineBuilder(const std::vector<AgentSpec>& agents) : agents_(agents), next_(agents.size() + 1) {}

  Machine build() && {
    addSystem();
    for (std::size_t node = 0; node < agents_.size(); ++node) {
      addAgent(node);
      if (agents_[node].kind != DeviceKind::Npu) addCaches(node);
      if (agents_[node].isGpu()) addIsa(node);
      addPools(node);
    }
    for (std::size_t node = 0; node < agents_.size(); ++node) {
      for (const Pool& pool : pools_) addLink(node, pool);
    }
    return std::move(machine_);
  }

 private:
  struct Pool {
    Word handle;
    std::size_t node;
    bool isGroup;
  };

  static Word agentHandle(std::size_t node) { return node + 1; }

  Word isaHandle(const std::string& name) {
    const auto [entry, isNew] = isas_.try_emplace(name, next_);
    if (isNew) next_ += 2;  // The next handle is that of the ISA's wavefront.
    return entry->second;
  }

  // The editor is valid until the next entity is added.
  EntityEditor add(Domain domain, Word handle, Word parent) {
    fb::EntityT& entity = machine_.entities.emplace_back();
    entity.domain = static_cast<std::uint8_t>(domain);
    entity.handle = handle;
    entity.parent = parent;
    entity.ordinal = domain == Domain::Wavefront ? 0 : ordinals_[{domain, parent}]++;
    return EntityEditor(entity);
  }

  void addSystem() {
    EntityEditor system = add(Domain::System, 0, 0);
    zeroAllBut(system, {"EXTENSIONS"});
    system.set("VERSION_MAJOR", 1)
        .set("VERSION_MINOR", 1)
        .set("AMD_EXT_VERSION_MAJOR", 1)
        .set("AMD_EXT_VERSION_MINOR", kDefaultRocr.amdExtension);
    system.set("AMD_XNACK_ENABLED", std::ranges::any_of(agents_, [](const AgentSpec& agent) {
                 return agent.isa.ends_with("xnack+");
               }));
    system.set("TIMESTAMP_FREQUENCY", 1'000'000'000).set("SIGNAL_MAX_WAIT", ~Word{0}).set("MACHINE_MODEL", 1);
    system.set("AMD_DMABUF_SUPPORTED", 1);
    system.set("AMD_VIRTUAL_MEM_API_SUPPORTED", 1).text("AMD_BUILD_VERSION", "hsareplay " HSAREPLAY_VERSION);
  }

  void addAgent(std::size_t node) {
    const AgentSpec& spec = agents_[node];
    EntityEditor agent = add(Domain::Agent, agentHandle(node), 0);
    zeroAllBut(agent, refusedBy(spec.kind));
    agent.text("NAME", spec.name)
        .text("AMD_PRODUCT_NAME", spec.productName)
        .text("VENDOR_NAME", spec.isCpu() ? "CPU" : "AMD")
        .set("DEVICE", static_cast<Word>(spec.kind));
    const std::string madeUp = spec.isGpu()   ? fmt::format("GPU-{:016x}", kFirstDriverId + node)
                               : spec.isCpu() ? "CPU-XX"
                                              : "AIE-XX";
    agent.text("AMD_UUID", spec.uuid.empty() ? madeUp : spec.uuid)
        .set("NODE", node)
        .set("AMD_DRIVER_NODE_ID", node);
    agent.set("VERSION_MAJOR", 1).set("VERSION_MINOR", 1).set("MACHINE_MODEL", 1);
    agent.set("DEFAULT_FLOAT_ROUNDING_MODE", 2).set("BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES", 2);
    if (spec.kind == DeviceKind::Npu) return describeNpu(agent);
    agent.set("AMD_COMPUTE_UNIT_COUNT", spec.computeUnits).set("AMD_MAX_CLOCK_FREQUENCY", spec.megahertz);
    const auto& cache = spec.cacheKibibytes;
    agent.set("CACHE_SIZE",
              {cache[0] * kKibibyte, cache[1] * kKibibyte, cache[2] * kKibibyte, cache[3] * kKibibyte});
    agent.set("AMD_CACHELINE_SIZE", spec.cacheLineBytes)
        .set("AMD_MAX_ADDRESS_WATCH_POINTS", spec.isGpu() ? 4 : 1);
    if (spec.isGpu()) {
      describeGpu(agent, spec, node);
    } else {
      agent.set("PROFILE", 1)
          .set("AMD_SVM_DIRECT_HOST_ACCESS", 1)
          .set("AMD_TIMESTAMP_FREQUENCY", 1'000'000'000);
    }
  }

  static void describeNpu(EntityEditor& npu) {
    constexpr Word kAgentDispatch = 2;
    constexpr Word kSingleProducer = 1;
    npu.set("FEATURE", kAgentDispatch).set("VERSION_MINOR", 0).set("AMD_SVM_DIRECT_HOST_ACCESS", 1);
    npu.set("QUEUES_MAX", 1)
        .set("QUEUE_MIN_SIZE", 64)
        .set("QUEUE_MAX_SIZE", 64)
        .set("QUEUE_TYPE", kSingleProducer);
  }

  void describeGpu(EntityEditor& gpu, const AgentSpec& spec, std::size_t node) {
    const Processor processor = Processor::named(spec.name);
    const GpuTraits traits = traitsOf(spec.name, spec.shaderEngines);
    gpu.set("FEATURE", 1).set("ISA", isaHandle(spec.isa)).set("WAVEFRONT_SIZE", spec.wavefrontSize);
    setLaunchLimits(gpu, kMost32);
    gpu.set("QUEUES_MAX", 128).set("QUEUE_MIN_SIZE", 64).set("QUEUE_MAX_SIZE", 131072);
    gpu.set("AMD_CHIP_ID", spec.chipId)
        .set("AMD_ASIC_REVISION", spec.asicRevision)
        .set("AMD_BDFID", (2 + node) << 8);
    gpu.set("AMD_MAX_WAVES_PER_CU", spec.wavesPerUnit).set("AMD_NUM_SIMDS_PER_CU", spec.simdsPerUnit);
    gpu.set("AMD_NUM_SHADER_ENGINES", spec.shaderEngines)
        .set("AMD_NUM_SHADER_ARRAYS_PER_SE", spec.arraysPerEngine);
    gpu.set("AMD_COOPERATIVE_COMPUTE_UNIT_COUNT", spec.computeUnits)
        .set("AMD_DRIVER_UID", kFirstDriverId + node);
    gpu.set("AMD_MEMORY_PROPERTIES", spec.isApu ? kApuProperty : 0)
        .set("AMD_SVM_DIRECT_HOST_ACCESS", spec.isCoherentWithHost);
    gpu.set("AMD_COOPERATIVE_QUEUES", processor.hasCooperativeQueues());
    gpu.set("AMD_NUM_XCC", traits.xccs).set("AMD_NUM_SDMA_XGMI_ENG", traits.xgmiEngines);
    // rocminfo shows none of the rest, so these are plausible values and not each device's own.
    gpu.set("AMD_MEMORY_WIDTH", 4096).set("AMD_MEMORY_MAX_FREQUENCY", 1600).set("AMD_HDP_FLUSH", {1, 1});
    gpu.set("AMD_NUM_SDMA_ENG", 2).set("AMD_TIMESTAMP_FREQUENCY", 100'000'000);
    if (const std::optional<std::size_t> cpu = nearestCpu(node))
      gpu.set("AMD_NEAREST_CPU", agentHandle(*cpu));
    const auto vram = std::ranges::find(spec.pools, false, &PoolSpec::isGroup);
    if (vram != spec.pools.end()) gpu.set("AMD_MEMORY_AVAIL", vram->kibibytes * kKibibyte);
    if (processor.has(Processor::kNoImages)) return;
    constexpr Word kSide = 16384;
    constexpr Word kLayers = 8192;
    gpu.set("IMAGE_1D_MAX_ELEMENTS", kSide)
        .set("IMAGE_1DA_MAX_ELEMENTS", kSide)
        .set("IMAGE_1DB_MAX_ELEMENTS", kMost32);
    for (const char* kind : {"2D", "2DA", "2DDEPTH", "2DADEPTH"})
      gpu.set(fmt::format("IMAGE_{}_MAX_ELEMENTS", kind), {kSide, kSide});
    gpu.set("IMAGE_3D_MAX_ELEMENTS", {kSide, kSide, kLayers}).set("IMAGE_ARRAY_MAX_LAYERS", kLayers);
    gpu.set("MAX_IMAGE_RD_HANDLES", 128).set("MAX_IMAGE_RORW_HANDLES", 64).set("MAX_SAMPLER_HANDLERS", 16);
  }

  static void setLaunchLimits(EntityEditor& entity, Word gridSize) {
    entity.set("WORKGROUP_MAX_DIM", {1024, 1024, 1024})
        .set("WORKGROUP_MAX_SIZE", 1024)
        .set("FBARRIER_MAX_SIZE", 32);
    entity.set("GRID_MAX_DIM", {kMost32, kMost32, kMost32})
        .set("GRID_MAX_SIZE", gridSize)
        .set("FAST_F16_OPERATION", 1);
  }

  void addCaches(std::size_t node) {
    const AgentSpec& spec = agents_[node];
    for (std::size_t level = 1; level <= spec.cacheKibibytes.size(); ++level) {
      if (spec.cacheKibibytes[level - 1] == 0) continue;
      const std::string name = fmt::format("{} L{}", spec.name, level);
      add(Domain::Cache, next_++, agentHandle(node))
          .text("NAME", name)
          .set("NAME_LENGTH", name.size())
          .set("LEVEL", level)
          .set("SIZE", spec.cacheKibibytes[level - 1]);
    }
  }

  void addIsa(std::size_t node) {
    const AgentSpec& spec = agents_[node];
    const Word handle = isaHandle(spec.isa);
    EntityEditor isa = add(Domain::Isa, handle, agentHandle(node));
    isa.text("NAME", spec.isa)
        .set("NAME_LENGTH", spec.isa.size() + 1)
        .set("MACHINE_MODELS", {0, 1})
        .set("PROFILES", {1, 0});
    isa.set("CALL_CONVENTION_COUNT", 1)
        .set("CALL_CONVENTION_WAVEFRONT_SIZE", 64)
        .set("CALL_CONVENTION_WAVEFRONTS_PER_COMPUTE_UNIT", 40);
    isa.set("DEFAULT_FLOAT_ROUNDING_MODES", {0, 0, 1})
        .set("BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES", {0, 0, 1});
    setLaunchLimits(isa, ~Word{0});
    add(Domain::Wavefront, handle + 1, handle).set("SIZE", spec.wavefrontSize);
  }

  void addPools(std::size_t node) {
    const bool onGpu = agents_[node].isGpu();
    for (const PoolSpec& spec : agents_[node].pools) {
      const Word handle = pools_.emplace_back(Pool{next_++, node, spec.isGroup}).handle;
      const Word page = spec.isGroup ? 0 : 4096;
      const auto addMemory = [&](Domain domain, Word segment) {
        return add(domain, handle, agentHandle(node))
            .set("SEGMENT", segment)
            .set("GLOBAL_FLAGS", spec.isGroup ? 0 : spec.flags)
            .set("SIZE", spec.kibibytes * kKibibyte)
            .set("ALLOC_MAX_SIZE", spec.isGroup ? 0 : spec.kibibytes * kKibibyte)
            .set("RUNTIME_ALLOC_ALLOWED", !spec.isGroup)
            .set("RUNTIME_ALLOC_GRANULE", page)
            .set("RUNTIME_ALLOC_ALIGNMENT", page);
      };
      constexpr Word kGroupSegment = 3;
      const Word segment = spec.isGroup ? kGroupSegment : 0;
      addMemory(Domain::Region, segment)
          .set("AMD_HOST_ACCESSIBLE", !onGpu)
          .set("AMD_BASE", 0)
          .set("AMD_BUS_WIDTH", 0)
          .set("AMD_MAX_CLOCK_FREQUENCY", 0);
      EntityEditor pool = addMemory(Domain::Pool, segment).set("ACCESSIBLE_BY_ALL", !onGpu);
      pool.set("RUNTIME_ALLOC_REC_GRANULE", onGpu ? page * 512 : page);
      if (!spec.isGroup) pool.set("LOCATION", onGpu);
    }
  }

  // An APU that is coherent with its host has a CPU of its own. Any other GPU is nearest to the first one.
  std::optional<std::size_t> nearestCpu(std::size_t gpu) const {
    std::vector<std::size_t> cpus;
    std::size_t gpusBefore = 0;
    for (std::size_t node = 0; node < agents_.size(); ++node) {
      if (agents_[node].isCpu()) cpus.push_back(node);
      if (agents_[node].isGpu() && node < gpu) ++gpusBefore;
    }
    if (cpus.empty()) return std::nullopt;
    return cpus[agents_[gpu].isApu && agents_[gpu].isCoherentWithHost ? gpusBefore % cpus.size() : 0];
  }

  // Instinct GPUs of one kind have an xGMI link to each other, and to a host that they are coherent with. The
  // rest is PCIe. The driver's distance is 15 for each xGMI hop and 20 for each PCIe segment.
  void describeRoute(EntityEditor& link, std::size_t from, std::size_t to) const {
    constexpr Word kAtomicsAndCoherence = 0x10101;
    constexpr Word kPcie = 2;
    constexpr Word kXgmi = 4;
    if (!agents_[from].isGpu()) std::swap(from, to);
    const AgentSpec& gpu = agents_[from];
    const AgentSpec& other = agents_[to];
    const Word speed = traitsOf(gpu.name, gpu.shaderEngines).xgmiMegabytesPerSecond;
    if (speed != 0 && (other.isGpu() ? other.name == gpu.name : gpu.isCoherentWithHost)) {
      const Word hops = other.isGpu() || !gpu.isApu || nearestCpu(from) == to ? 1 : 2;
      link.set("LINK_INFO", {0, 0, speed, speed, kAtomicsAndCoherence, kXgmi, 15 * hops});
    } else {
      const Word segments = other.isGpu() ? 2 : 1;
      link.set("LINK_INFO", {0, 0, 312, 32000, kAtomicsAndCoherence, kPcie, 20 * segments});
    }
  }

  // ROCr reports one hop whatever the route. An NPU has a driver of its own, and no link to any other agent.
  void addLink(std::size_t node, const Pool& pool) {
    constexpr Word kNever = 0;
    constexpr Word kByDefault = 1;
    constexpr Word kOnRequest = 2;
    const AgentSpec& user = agents_[node];
    const AgentSpec& owner = agents_[pool.node];
    const bool local = node == pool.node || (user.isCpu() && owner.isCpu());
    const bool apart = pool.isGroup || user.kind == DeviceKind::Npu || owner.kind == DeviceKind::Npu;
    const Word access = local ? kByDefault : apart ? kNever : kOnRequest;
    EntityEditor link = add(Domain::Link, pool.handle, agentHandle(node));
    link.set("ACCESS", access).set("NUM_LINK_HOPS", access == kOnRequest).set("LINK_INFO", 0);
    if (access == kOnRequest) describeRoute(link, node, pool.node);
  }

  const std::vector<AgentSpec>& agents_;
  Word next_;
  Machine machine_;
  std::map<std::pair<Domain, Word>, std::uint32_t> ordinals_;
  std::map<std::string, Word> isas_;
  std::vector<Pool> pools_;
};

}  // namespace

Machine buildMachine(const std::vector<AgentSpec>& agents) { return MachineBuilder(agents).build(); }

}  // namespace hsareplay::mock
