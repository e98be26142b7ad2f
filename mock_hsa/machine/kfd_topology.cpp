#include "mock_hsa/machine/kfd_topology.h"

#include <fmt/core.h>

#include <set>

#include "mock_hsa/kfd/driver_files.h"
#include "mock_hsa/machine/entity_editor.h"
#include "mock_hsa/machine/machine_spec.h"
#include "rocm/gpu/processor.h"

namespace hsareplay::mock {
namespace {

// In the driver's order. A reader may complain of a key that is missing, so those that HSA does not show are
// 0.
constexpr std::string_view kNodeKeys =
    "cpu_cores_count simd_count mem_banks_count caches_count io_links_count p2p_links_count cpu_core_id_base "
    "simd_id_base max_waves_per_simd lds_size_in_kb gds_size_in_kb num_gws wave_front_size array_count "
    "simd_arrays_per_engine cu_per_simd_array simd_per_cu max_slots_scratch_cu gfx_target_version vendor_id "
    "device_id "
    "location_id domain drm_render_minor hive_id num_sdma_engines num_sdma_xgmi_engines "
    "num_sdma_queues_per_engine "
    "num_cp_queues max_engine_clk_ccompute";
constexpr std::string_view kGpuKeys =
    "max_engine_clk_fcompute local_mem_size fw_version capability sdma_fw_version unique_id num_xcc";
constexpr std::string_view kBankKeys = "heap_type size_in_bytes flags width mem_clk_max";
constexpr std::string_view kCacheKeys =
    "processor_id_low level size cache_line_size cache_lines_per_tag association latency type";
constexpr std::string_view kLinkKeys =
    "type version_major version_minor node_from node_to weight min_latency max_latency min_bandwidth "
    "max_bandwidth "
    "recommended_transfer_size flags";

using Properties = std::map<std::string_view, Word>;

std::string propertiesText(std::string_view keys, const Properties& values) {
  std::string text;
  for (std::size_t start = 0; start < keys.size();) {
    const std::string_view key = keys.substr(start, keys.find(' ', start) - start);
    text += fmt::format("{} {}\n", key, values.contains(key) ? values.at(key) : 0);
    start += key.size() + 1;
  }
  return text;
}

// gfx90a is 90010.
Word targetVersionOf(const std::string& name) {
  const Word major = Processor::named(name).major;
  const std::size_t rest = sizeof "gfx" - 1 + std::to_string(major).size();
  const Word minorAndStep = rest < name.size() ? std::strtoull(&name[rest], nullptr, 16) : 0;
  return major * 10000 + minorAndStep / 16 * 100 + minorAndStep % 16;
}

class TopologyWriter {
 public:
  explicit TopologyWriter(trace::Machine machine) : machine_(std::move(machine)) {
    for (fb::EntityT& entity : machine_.entities) {
      const EntityEditor agent(entity);
      // An NPU has a driver of its own.
      if (trace::domainOf(entity) == Domain::Agent &&
          agent.number("DEVICE") <= static_cast<Word>(DeviceKind::Gpu))
        nodes_[entity.handle] = agent.number("AMD_DRIVER_NODE_ID");
    }
  }

  std::map<std::string, std::string> write() && {
    constexpr Word kMostNodes = 1024;
    add("generation_id", "1\n");
    add("system_properties", propertiesText("platform_oem platform_id platform_rev", {}));
    Word count = 0;
    for (const auto& [agent, node] : nodes_) count = std::max(count, std::min(node + 1, kMostNodes));
    // A job may have seen only some of the GPUs. Readers count the nodes, so the others stay, without
    // processors.
    for (Word node = 0; node < count; ++node) addNode(node, "", 0, propertiesText(kNodeKeys, {}));
    for (fb::EntityT& entity : machine_.entities) {
      if (trace::domainOf(entity) == Domain::Agent && nodes_.contains(entity.handle)) addAgent(entity);
    }
    return std::move(files_);
  }

 private:
  static constexpr Word kFirstRenderMinor = 128;
  static constexpr Word kFirstSimdId = 0x80000000;

  void add(const std::string& path, std::string text) {
    files_[fmt::format("{}/kfd/topology/{}", kKfdFolder, path)] = std::move(text);
  }

  void addNode(Word node, const std::string& name, Word gpuId, std::string properties) {
    add(fmt::format("nodes/{}/name", node), name + '\n');
    add(fmt::format("nodes/{}/gpu_id", node), fmt::format("{}\n", gpuId));
    add(fmt::format("nodes/{}/properties", node), std::move(properties));
  }

  // Returns how many there are.
  Word addList(Word node, const char* kind, std::string_view keys, const std::vector<Properties>& list) {
    for (std::size_t i = 0; i < list.size(); ++i)
      add(fmt::format("nodes/{}/{}/{}/properties", node, kind, i), propertiesText(keys, list[i]));
    return list.size();
  }

  std::vector<fb::EntityT*> partsOf(Word agent, Domain domain) {
    std::vector<fb::EntityT*> parts;
    for (fb::EntityT& entity : machine_.entities) {
      if (trace::domainOf(entity) == domain && entity.parent == agent) parts.push_back(&entity);
    }
    return parts;
  }

  // Of the agent's first pool in that segment. Its other pools are views of the same memory.
  Word bytesIn(Word agent, Word segment) {
    for (fb::EntityT* entity : partsOf(agent, Domain::Pool)) {
      if (const EntityEditor pool(*entity); pool.number("SEGMENT") == segment) return pool.number("SIZE");
    }
    return 0;
  }

  std::vector<Properties> cachesOf(fb::EntityT& agent, Word firstProcessor, bool isGpu) {
    constexpr Word kDataOfCpu = 5;
    constexpr Word kDataOfGpu = 9;
    std::vector<Properties> caches;
    for (fb::EntityT* entity : partsOf(agent.handle, Domain::Cache)) {
      const EntityEditor cache(*entity);
      caches.push_back({{"processor_id_low", firstProcessor},
                        {"level", cache.number("LEVEL")},
                        {"size", cache.number("SIZE")},
                        {"cache_line_size", EntityEditor(agent).number("AMD_CACHELINE_SIZE")},
                        {"type", isGpu ? kDataOfGpu : kDataOfCpu}});
    }
    return caches;
  }

  // HSA describes the links from an agent to each pool, and the driver those to each node.
  std::vector<Properties> linksOf(Word agent) {
    constexpr Word kXgmiInHsa = 4;
    constexpr Word kXgmi = 11;
    constexpr Word kPcie = 2;
    std::vector<Properties> links;
    for (const auto& [other, node] : nodes_) {
      const std::vector<fb::EntityT*> pools = partsOf(other, Domain::Pool);
      for (fb::EntityT* entity : partsOf(agent, Domain::Link)) {
        const EntityEditor link(*entity);
        if (other == agent || pools.empty() || entity->handle != pools.front()->handle ||
            link.number("NUM_LINK_HOPS") == 0)
          continue;
        const auto info = [&](std::size_t field) {
          return elementOf(link.bytes("LINK_INFO"), Type::U32, field);
        };
        links.push_back({{"type", info(5) == kXgmiInHsa ? kXgmi : kPcie},
                         {"node_from", nodes_.at(agent)},
                         {"node_to", node},
                         {"weight", info(6)},
                         {"min_latency", info(0)},
                         {"max_latency", info(1)},
                         {"min_bandwidth", info(2)},
                         {"max_bandwidth", info(3)},
                         {"flags", 1}});
      }
    }
    return links;
  }

  Properties describeGpu(fb::EntityT& entity) {
    constexpr Word kGroupSegment = 3;
    constexpr Word kDoorbellType2 = 2 << 12;
    constexpr unsigned kRevisionShift = 22;
    const EntityEditor gpu(entity);
    const auto atLeastOne = [&](const char* name) { return std::max<Word>(gpu.number(name), 1); };
    const Word units = gpu.number("AMD_COMPUTE_UNIT_COUNT");
    const Word simds = atLeastOne("AMD_NUM_SIMDS_PER_CU");
    const Word arrays = atLeastOne("AMD_NUM_SHADER_ENGINES") * atLeastOne("AMD_NUM_SHADER_ARRAYS_PER_SE");
    const Word minor = kFirstRenderMinor + gpus_++;
    RenderNode render{.chip = static_cast<std::uint32_t>(gpu.number("AMD_CHIP_ID")),
                      .family = static_cast<std::uint32_t>(gpu.number("AMD_ASIC_FAMILY_ID"))};
    gpu.text("AMD_PRODUCT_NAME").copy(render.productName, sizeof render.productName - 1);
    files_[fmt::format("{}/{}", kRenderFolder, minor)] =
        textOf(bytesOf(std::span<const RenderNode>(&render, 1)));
    const std::string uuid = gpu.text("AMD_UUID");
    return {{"simd_count", units * simds},
            {"simd_id_base", kFirstSimdId + (gpus_ << 12)},
            {"max_waves_per_simd", gpu.number("AMD_MAX_WAVES_PER_CU") / simds},
            {"lds_size_in_kb", bytesIn(entity.handle, kGroupSegment) / 1024},
            {"num_gws", gpu.number("AMD_COOPERATIVE_QUEUES") * 64},
            {"wave_front_size", gpu.number("WAVEFRONT_SIZE")},
            {"array_count", arrays},
            {"simd_arrays_per_engine", atLeastOne("AMD_NUM_SHADER_ARRAYS_PER_SE")},
            {"cu_per_simd_array", (units + arrays - 1) / arrays},
            {"simd_per_cu", simds},
            {"max_slots_scratch_cu", 32},
            {"gfx_target_version", targetVersionOf(gpu.text("NAME"))},
            {"vendor_id", 0x1002},
            {"device_id", render.chip},
            {"location_id", gpu.number("AMD_BDFID")},
            {"domain", gpu.number("AMD_DOMAIN")},
            {"drm_render_minor", minor},
            {"num_sdma_engines", gpu.number("AMD_NUM_SDMA_ENG")},
            {"num_sdma_xgmi_engines", gpu.number("AMD_NUM_SDMA_XGMI_ENG")},
            {"num_sdma_queues_per_engine", 8},
            {"num_cp_queues", 24},
            {"max_engine_clk_fcompute", gpu.number("AMD_MAX_CLOCK_FREQUENCY")},
            {"fw_version", gpu.number("AMD_UCODE_VERSION")},
            {"capability", kDoorbellType2 | (gpu.number("AMD_ASIC_REVISION") & 0xf) << kRevisionShift},
            {"sdma_fw_version", gpu.number("AMD_SDMA_UCODE_VERSION")},
            {"unique_id", std::strtoull(&uuid[uuid.find('-') + 1], nullptr, 16)},
            {"num_xcc", atLeastOne("AMD_NUM_XCC")}};
  }

  void addAgent(fb::EntityT& entity) {
    const EntityEditor agent(entity);
    const Word node = nodes_.at(entity.handle);
    const bool isGpu = agent.number("DEVICE") == static_cast<Word>(DeviceKind::Gpu);
    Properties values =
        isGpu ? describeGpu(entity)
              : Properties{{"cpu_cores_count", agent.number("AMD_COMPUTE_UNIT_COUNT")},
                           {"max_engine_clk_ccompute", agent.number("AMD_MAX_CLOCK_FREQUENCY")}};
    std::vector<Properties> banks;
    if (const Word bytes = bytesIn(entity.handle, 0))
      banks.push_back({{"heap_type", isGpu},
                       {"size_in_bytes", bytes},
                       {"width", agent.number("AMD_MEMORY_WIDTH")},
                       {"mem_clk_max", agent.number("AMD_MEMORY_MAX_FREQUENCY")}});
    values["mem_banks_count"] = addList(node, "mem_banks", kBankKeys, banks);
    values["caches_count"] =
        addList(node, "caches", kCacheKeys, cachesOf(entity, values["simd_id_base"], isGpu));
    values["io_links_count"] = addList(node, "io_links", kLinkKeys, linksOf(entity.handle));
    if (!isGpu) return addNode(node, "", 0, propertiesText(kNodeKeys, values));
    const Word id = agent.number("AMD_DRIVER_UID");
    addNode(node, agent.text("NAME"), id != 0 ? id : kFirstDriverId + node,
            propertiesText(kNodeKeys, values) + propertiesText(kGpuKeys, values));
  }

  trace::Machine machine_;
  std::map<Word, Word> nodes_;  // By agent.
  Word gpus_ = 0;
  std::map<std::string, std::string> files_;
};

}  // namespace

std::map<std::string, std::string> driverFilesOf(trace::Machine machine) {
  return TopologyWriter(std::move(machine)).write();
}

}  // namespace hsareplay::mock
