#include "agents/counters/gpu_profile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsa/hsa_ext_amd.h>

#include <numeric>
#include <set>

#include "os/error.h"

namespace hsareplay::agents {
namespace {

// Fine-grained host memory, which the GPU writes through to.
Word kernargPoolOf(const ApiEntries& api, const Device& host) {
  for (const Word pool : collect(api, FunctionId::hsa_amd_agent_iterate_memory_pools, host.handle)) {
    const auto attribute = [&](Word id) {
      return api.attribute<FunctionId::hsa_amd_memory_pool_get_info>(pool, id);
    };
    if (attribute(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == HSA_AMD_SEGMENT_GLOBAL &&
        (attribute(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS) & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT) !=
            0)
      return pool;
  }
  throw Error("the host has no memory for kernel arguments");
}

}  // namespace

GpuProfile::GpuProfile(const ApiEntries& api, const Extension& extension, const Device& gpu,
                       const Device& host, const EventSet& events, bool isMock)
    : api_(api), extension_(extension), gpu_(gpu), isMock_(isMock) {
  profile_.agent = {gpu.handle};
  profile_.type = HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC;
  for (const CounterEvent* event : events.inOrder()) addEvent(*event);
  profile_.events = events_.data();
  profile_.event_count = static_cast<std::uint32_t>(events_.size());
  // Without buffers, this gives their sizes.
  check(extension.hsa_ven_amd_aqlprofile_start(&profile_, nullptr), "start");
  commands_ = allocate(host, profile_.command_buffer);
  output_ = allocate(host, profile_.output_buffer);

  hsa_ext_amd_aql_pm4_packet_t packet{};
  check(extension.hsa_ven_amd_aqlprofile_start(&profile_, &packet), "start");
  addPackets(before_, packet);
  // Some releases have this switched off, and read as part of stopping.
  packet = {};
  if (extension.hsa_ven_amd_aqlprofile_read(&profile_, &packet) == HSA_STATUS_SUCCESS)
    addPackets(after_, packet);
  check(extension.hsa_ven_amd_aqlprofile_stop(&profile_, &(packet = {})), "stop");
  addPackets(after_, packet);
}

void GpuProfile::check(hsa_status_t status, const char* function) const {
  if (status == HSA_STATUS_SUCCESS) return;
  const char* reason = nullptr;
  extension_.hsa_ven_amd_aqlprofile_error_string(&reason);
  throw Error(fmt::format("hsa_ven_amd_aqlprofile_{} failed: {}", function,
                          reason != nullptr ? reason : "it gives no reason"));
}

void GpuProfile::addEvent(const CounterEvent& event) {
  hsa_ven_amd_aqlprofile_id_query_t block{event.block->name, 0, 1};
  if (event.block->instances > 1)
    check(extension_.hsa_ven_amd_aqlprofile_get_info(&profile_, HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID, &block),
          "get_info");
  for (std::uint32_t instance = 0; instance < block.instance_count; ++instance)
    events_.push_back({event.block->id, instance, event.select});
  counted_[{event.block->id, event.select}].block = event.block;
  bool isValid = false;
  check(extension_.hsa_ven_amd_aqlprofile_validate_event(profile_.agent, &events_.back(), &isValid),
        "validate_event");
  if (!isValid) throw Error(fmt::format("aqlprofile does not accept {} on {}", event.name, gpu_.name));
}

GpuProfile::Buffer GpuProfile::allocate(const Device& host,
                                        hsa_ven_amd_aqlprofile_descriptor_t& descriptor) const {
  // The GPU executes the commands. ROCr 6.4 has to be told so, and earlier ones refuse the flag.
  constexpr Word kExecutable = 1 << 2;
  const Word pool = kernargPoolOf(api_, host);
  const auto allocates = [&](Word flags) {
    return api_.call<FunctionId::hsa_amd_memory_pool_allocate>(pool, descriptor.size, flags,
                                                               &descriptor.ptr) == HSA_STATUS_SUCCESS;
  };
  if (!allocates(kExecutable) && !allocates(0)) throw Error("there is no memory for the counters' buffers");
  Buffer buffer(descriptor.ptr, {&api_});
  if (api_.call<FunctionId::hsa_amd_agents_allow_access>(1, &gpu_.handle, nullptr, descriptor.ptr) !=
      HSA_STATUS_SUCCESS)
    throw Error("the GPU cannot be given the counters' buffers");
  std::memset(descriptor.ptr, 0, descriptor.size);
  return buffer;
}

// Without the barrier bit, the counters would be read while the kernel still runs.
void GpuProfile::addPackets(std::vector<AqlPacket>& packets, hsa_ext_amd_aql_pm4_packet_t packet) const {
  packet.header = HSA_PACKET_TYPE_VENDOR_SPECIFIC | AqlPacket::kBarrierBit |
                  HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  if (gpu_.processor.major > 8) return packets.push_back(std::bit_cast<AqlPacket>(packet));
  std::array<AqlPacket, HSA_VEN_AMD_AQLPROFILE_LEGACY_PM4_PACKET_SIZE / sizeof(AqlPacket)> slots;
  check(extension_.hsa_ven_amd_aqlprofile_legacy_get_pm4(&packet, slots.data()), "legacy_get_pm4");
  packets.insert(packets.end(), slots.begin(), slots.end());
}

// The library calls back, so the callback must not allocate. The first call therefore only counts the
// samples.
void GpuProfile::readRawSamples() {
  struct Filling {
    std::vector<RawSample>& raw;
    std::size_t count = 0;
  };
  const auto take = [](hsa_ven_amd_aqlprofile_info_type_t type, hsa_ven_amd_aqlprofile_info_data_t* sample,
                       void* data) {
    auto& [raw, count] = *static_cast<Filling*>(data);
    if (type == HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA && count++ < raw.size())
      raw[count - 1] = {sample->pmc_data.event, sample->sample_id, sample->pmc_data.result};
    return HSA_STATUS_SUCCESS;
  };
  for (int round = raw_.empty() ? 0 : 1; round < 2; ++round) {
    Filling filling{raw_};
    check(extension_.hsa_ven_amd_aqlprofile_iterate_data(&profile_, take, &filling), "iterate_data");
    raw_.resize(filling.count);
  }
}

// A sample does not say which XCC it is from. Each XCC gives all of them once, in turn, with the same ids.
void GpuProfile::findLayouts() {
  for (auto& [key, counted] : counted_) {
    std::uint32_t xccs = 0;
    std::uint32_t instances = 1;
    std::uint32_t perInstance = 1;
    for (const auto& [event, id, count] : raw_) {
      if (std::pair<unsigned, unsigned>(event.block_name, event.counter_id) != key) continue;
      xccs += event.block_index == 0 && id == 0 ? 1 : 0;
      instances = std::max(instances, event.block_index + 1);
      perInstance = std::max(perInstance, id + 1);
    }
    xccs_ = std::max<Word>(xccs_, xccs);
    // An id counts through the shader engines, then their arrays, of which aqlprofile assumes two, then the
    // WGPs.
    const std::uint32_t arrays =
        counted.block->innermost >= SampleDimension::Array && perInstance % 2 == 0 ? 2 : 1;
    const std::uint32_t engines =
        counted.block->innermost == SampleDimension::Wgp
            ? std::gcd(perInstance / arrays, static_cast<std::uint32_t>(gpu_.shaderEngines))
            : perInstance / arrays;
    counted.layout = {{xccs, instances, engines, arrays, perInstance / arrays / engines}};
    counted.samples.resize(counted.layout.size());
    for (std::size_t i = 0; i < counted.samples.size(); ++i)
      counted.samples[i].place = counted.layout.placeOf(i);
  }
}

void GpuProfile::readSamples() {
  const bool isFirst = raw_.empty();
  readRawSamples();
  if (isFirst) findLayouts();
  std::map<const Counted*, std::uint32_t> xccsBegun;
  for (const auto& [event, id, count] : raw_) {
    const auto found = counted_.find({event.block_name, event.counter_id});
    if (found == counted_.end()) continue;
    Counted& counted = found->second;
    const std::uint32_t begun = xccsBegun[&counted] += event.block_index == 0 && id == 0 ? 1 : 0;
    if (const Word number = counted.layout.numberOf(begun - 1, event.block_index, id);
        number < counted.samples.size())
      counted.samples[number].value = static_cast<double>(count);
  }
}

CounterSourceQuery GpuProfile::ask(const std::string& counter) const {
  CounterSourceQuery query{counter.c_str()};
  // The attribute is none of the enumeration's, so it passes as a word.
  callEntry(toEntry(extension_.hsa_ven_amd_aqlprofile_get_info), &profile_, CounterSourceQuery::kAttribute,
            &query);
  return query;
}

Word GpuProfile::propertyOf(GpuProperty property) const {
  const Word arraysPerEngine = gpu_.processor.isRdna() ? 2 : 1;
  switch (property) {
    case GpuProperty::ComputeUnits: return gpu_.computeUnits;
    case GpuProperty::Simds: return gpu_.computeUnits * gpu_.simdsPerCu;
    case GpuProperty::SimdsPerCu: return gpu_.simdsPerCu;
    case GpuProperty::Xccs: return xccs_;
    case GpuProperty::ShaderEngines: return gpu_.shaderEngines;
    case GpuProperty::EnginesPerXcc: return gpu_.shaderEngines / xccs_;
    case GpuProperty::Arrays: return gpu_.shaderEngines * arraysPerEngine;
    case GpuProperty::ArraysPerEngine: return arraysPerEngine;
    case GpuProperty::WaveSize: return gpu_.processor.narrowestWave();
    case GpuProperty::WavesPerSimd: return gpu_.processor.wavesPerSimd;
    case GpuProperty::LdsKibibytes: break;
  }
  return gpu_.processor.ldsKibibytes;
}

CounterValue GpuProfile::valueOf(const Expression& counter) const {
  std::set<std::string_view> sources;
  const CounterSamples samples =
      counter.evaluate([&](const Expression& leaf) -> std::optional<CounterSamples> {
        if (leaf.kind == Expression::Kind::Property)
          return CounterSamples{{.value = static_cast<double>(propertyOf(leaf.property))}};
        if (leaf.kind == Expression::Kind::Named) {
          const CounterSourceQuery query = isMock_ ? ask(leaf.name) : CounterSourceQuery{};
          if (!query.isGiven) return std::nullopt;
          sources.insert(query.source);
          return CounterSamples{{.value = query.value}};
        }
        const CounterEvent& event = leaf.accumulator != nullptr ? *leaf.accumulator : *leaf.event;
        sources.insert(isMock_ ? ask(std::string(event.name)).source : "hardware");
        return counted_.at({event.block->id, event.select}).samples;
      });
  if (samples.empty()) return {};
  // The count of waves is exact, so a derived value is only as good as its other inputs, and names just their
  // sources.
  if (sources.size() > 1) sources.erase("dispatch");
  if (sources.empty()) sources.insert("device");
  // rocprofv3's table, too, has the sum of the samples that a formula leaves.
  double sum = 0;
  for (const CounterSample& sample : samples) sum += sample.value;
  return {sum, fmt::to_string(fmt::join(sources, "+"))};
}

}  // namespace hsareplay::agents
