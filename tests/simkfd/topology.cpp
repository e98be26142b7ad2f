// The sysfs view: node 0 is the host, and each further node a small gfx90a on PCIe. Several GPUs form an xGMI
// hive.
#include <unistd.h>

#include <algorithm>
#include <map>

#include "simkfd.h"

namespace simkfd {
namespace {

constexpr std::string_view kRoot = "/sys/devices/virtual/kfd/kfd/topology/";
// On a real node this is a link to the first. libhsakmt reads the first, and rocprofiler-sdk this one.
constexpr std::string_view kClassRoot = "/sys/class/kfd/kfd/topology/";
constexpr uint64_t kComputeUnits = 8;
constexpr uint64_t kSimdIdBase = 0x80000000;
constexpr uint64_t kSimdIdsPerGpu = 0x1000;
constexpr uint64_t kHiveId = 0x41be;
constexpr uint64_t kHotPluggable = 1, kDoorbellType2 = 2 << 12;

using Files = std::map<std::string, std::string, std::less<>>;
using Properties = std::initializer_list<std::pair<const char*, uint64_t>>;

std::string properties(Properties list) {
  std::string text;
  for (auto [name, value] : list) text += std::string(name) + ' ' + std::to_string(value) + '\n';
  return text;
}

// The driver lists every key, and rocprofiler-sdk logs an error for one that is missing.
std::string withZeroes(std::string text, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (('\n' + text).find('\n' + std::string(key) + ' ') == std::string::npos)
      text += std::string(key) + " 0\n";
  }
  return text;
}

std::string node(Properties list) {
  return withZeroes(properties(list), {"cpu_core_id_base",
                                       "simd_id_base",
                                       "max_waves_per_simd",
                                       "lds_size_in_kb",
                                       "gds_size_in_kb",
                                       "num_gws",
                                       "wave_front_size",
                                       "array_count",
                                       "simd_arrays_per_engine",
                                       "cu_per_simd_array",
                                       "simd_per_cu",
                                       "max_slots_scratch_cu",
                                       "gfx_target_version",
                                       "vendor_id",
                                       "device_id",
                                       "location_id",
                                       "domain",
                                       "hive_id",
                                       "num_sdma_engines",
                                       "num_sdma_xgmi_engines",
                                       "num_sdma_queues_per_engine",
                                       "num_cp_queues",
                                       "max_engine_clk_ccompute"});
}

struct LinkKind {
  uint64_t type;
  uint64_t weight;
  uint64_t leastBandwidth;
  uint64_t mostBandwidth;
};
constexpr LinkKind kPcie{2, 20, 312, 32000};
constexpr LinkKind kXgmi{11, 15, 50000, 50000};

std::string ioLink(const LinkKind& kind, uint64_t from, uint64_t to) {
  return properties({{"type", kind.type},
                     {"version_major", 0},
                     {"version_minor", 0},
                     {"node_from", from},
                     {"node_to", to},
                     {"weight", kind.weight},
                     {"min_latency", 0},
                     {"max_latency", 0},
                     {"min_bandwidth", kind.leastBandwidth},
                     {"max_bandwidth", kind.mostBandwidth},
                     {"recommended_transfer_size", 0},
                     {"flags", 1}});
}

std::string cache(uint64_t firstSimd, uint64_t level, uint64_t kilobytes) {
  return properties({{"processor_id_low", firstSimd},
                     {"level", level},
                     {"size", kilobytes},
                     {"cache_line_size", 64},
                     {"cache_lines_per_tag", 0},
                     {"association", 0},
                     {"latency", 0},
                     {"type", 9}}) +
         "sibling_map 1\n";
}

void add(Files& files, const std::string& name, const std::string& text) {
  for (const std::string_view root : {kRoot, kClassRoot}) files[std::string(root) + name] = text;
}

void addLinks(Files& files, const std::string& folder, const std::vector<std::string>& links) {
  for (size_t i = 0; i < links.size(); ++i)
    add(files, folder + "io_links/" + std::to_string(i) + "/properties", links[i]);
}

// VRAM that the host can address takes both heap type 1 and a link from the host to the GPU: libhsakmt goes
// by the heap type, HIP by the link.
bool hasLargeBar() { return envFlag("SIMKFD_LARGE_BAR", true); }

void addHost(Files& files) {
  const uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
  const uint64_t ram = uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  std::vector<std::string> links;
  for (unsigned gpu = 0; hasLargeBar() && gpu < gpuCount(); ++gpu) links.push_back(ioLink(kPcie, 0, gpu + 1));
  add(files, "nodes/0/gpu_id", "0\n");
  add(files, "nodes/0/name", "\n");
  add(files, "nodes/0/properties",
      node({{"cpu_cores_count", cpus},
            {"simd_count", 0},
            {"mem_banks_count", 1},
            {"caches_count", 0},
            {"io_links_count", links.size()},
            {"cpu_core_id_base", 0},
            {"drm_render_minor", 0},
            {"max_engine_clk_ccompute", 2000}}));
  add(files, "nodes/0/mem_banks/0/properties",
      properties(
          {{"heap_type", 0}, {"size_in_bytes", ram}, {"flags", 0}, {"width", 64}, {"mem_clk_max", 3200}}));
  addLinks(files, "nodes/0/", links);
}

// Without xGMI, libhsakmt itself adds links between the GPUs, by way of the host.
void addGpu(Files& files, unsigned gpu) {
  const bool isInHive = gpuCount() > 1 && envFlag("SIMKFD_XGMI", true);
  const std::string folder = "nodes/" + std::to_string(gpu + 1) + '/';
  const uint64_t firstSimd = kSimdIdBase + gpu * kSimdIdsPerGpu;
  std::vector<std::string> links{ioLink(kPcie, gpu + 1, 0)};
  for (unsigned peer = 0; isInHive && peer < gpuCount(); ++peer) {
    if (peer != gpu) links.push_back(ioLink(kXgmi, gpu + 1, peer + 1));
  }
  add(files, folder + "gpu_id", std::to_string(kFirstGpuId + gpu) + '\n');
  add(files, folder + "name", "aldebaran\n");
  add(files, folder + "properties",
      node({{"cpu_cores_count", 0},
            {"simd_count", 4 * kComputeUnits},
            {"mem_banks_count", 1},
            {"caches_count", 2},
            {"io_links_count", links.size()},
            {"simd_id_base", firstSimd},
            {"max_waves_per_simd", 8},
            {"lds_size_in_kb", 64},
            {"wave_front_size", 64},
            {"array_count", 1},
            {"simd_arrays_per_engine", 1},
            {"cu_per_simd_array", kComputeUnits},
            {"simd_per_cu", 4},
            {"max_slots_scratch_cu", 32},
            {"gfx_target_version", 90010},
            {"vendor_id", 0x1002},
            {"device_id", kPciDeviceId},
            {"location_id", (3 + gpu) << 8},
            {"drm_render_minor", kFirstRenderMinor + gpu},
            {"hive_id", isInHive ? kHiveId : 0},
            {"num_sdma_engines", 2},
            {"num_sdma_xgmi_engines", isInHive ? 3 : 0},
            {"num_sdma_queues_per_engine", 8},
            {"num_cp_queues", 24},
            {"num_gws", envFlag("SIMKFD_GWS", false) ? 64 : 0},
            {"max_engine_clk_fcompute", 1700},
            {"local_mem_size", 0},
            {"fw_version", 78},
            {"sdma_fw_version", 8},
            {"capability", kHotPluggable | kDoorbellType2},
            {"unique_id", kFirstGpuId + gpu}}));
  add(files, folder + "mem_banks/0/properties",
      properties({{"heap_type", hasLargeBar() ? 1 : 2},
                  {"size_in_bytes", vramBytes()},
                  {"flags", 0},
                  {"width", 4096},
                  {"mem_clk_max", 1600}}));
  add(files, folder + "caches/0/properties", cache(firstSimd, 1, 16));
  add(files, folder + "caches/1/properties", cache(firstSimd, 2, 8192));
  addLinks(files, folder, links);
}

Files describe() {
  Files files;
  files["/sys/module/amdgpu/initstate"] = "live\n";
  add(files, "generation_id", "1\n");
  add(files, "system_properties", properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}}));
  addHost(files);
  for (unsigned gpu = 0; gpu < gpuCount(); ++gpu) addGpu(files, gpu);
  return files;
}

std::string withoutRepeatedSlashes(std::string path) {
  path.erase(std::unique(path.begin(), path.end(), [](char a, char b) { return a == '/' && b == '/'; }),
             path.end());
  return path;
}

const Files& allFiles() {
  static const Files& files = *new Files(describe());
  return files;
}

}  // namespace

std::optional<std::string> sysfsFile(std::string_view path) {
  if (path.substr(0, 5) != "/sys/") return std::nullopt;
  const Files& files = allFiles();
  auto found = files.find(withoutRepeatedSlashes(std::string(path)));
  if (found == files.end()) return std::nullopt;
  return found->second;
}

std::optional<std::vector<std::string>> sysfsDirectory(std::string_view path) {
  const std::string folder =
      path.substr(0, 5) == "/sys/" ? withoutRepeatedSlashes(std::string(path) + '/') : "";
  // The folders above the topology are the real ones.
  if (folder.rfind(kRoot, 0) != 0 && folder.rfind(kClassRoot, 0) != 0) return std::nullopt;
  std::vector<std::string> names;
  for (const auto& [file, text] : allFiles()) {
    if (file.rfind(folder, 0) != 0) continue;
    const std::string name = file.substr(folder.size(), file.find('/', folder.size()) - folder.size());
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  if (names.empty()) return std::nullopt;
  return names;
}

}  // namespace simkfd
