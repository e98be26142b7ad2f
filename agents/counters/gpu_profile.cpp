#include "agents/counters/gpu_profile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsa/hsa_ext_amd.h>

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
                       const Device& host, const Catalogue& catalogue, const Catalogue::Events& events)
    : api_(api), extension_(extension), gpu_(gpu), catalogue_(catalogue) {
  profile_.agent = {gpu.handle};
  profile_.type = HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC;
  for (const CounterEvent* event : events) addEvent(*event);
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
  isMeasured_ = ask("SQ_WAVES").source == nullptr;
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
  if (event.block->hasInstances)
    check(extension_.hsa_ven_amd_aqlprofile_get_info(&profile_, HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID, &block),
          "get_info");
  for (std::uint32_t instance = 0; instance < block.instance_count; ++instance)
    events_.push_back({event.block->id, instance, event.select});
  samples_[{event.block->id, event.select}].resize(block.instance_count);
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

void GpuProfile::readSamples() {
  for (auto& [event, instances] : samples_) std::ranges::fill(instances, 0);
  // An instance has a sample for each shader engine.
  const auto add = [](hsa_ven_amd_aqlprofile_info_type_t type, hsa_ven_amd_aqlprofile_info_data_t* sample,
                      void* data) {
    const auto& [event, count] = sample->pmc_data;
    // The library calls this, so it must not allocate.
    auto& samples = static_cast<GpuProfile*>(data)->samples_;
    const auto found = samples.find({event.block_name, event.counter_id});
    if (type == HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA && found != samples.end() &&
        event.block_index < found->second.size())
      found->second[event.block_index] += static_cast<double>(count);
    return HSA_STATUS_SUCCESS;
  };
  check(extension_.hsa_ven_amd_aqlprofile_iterate_data(&profile_, add, this), "iterate_data");
}

CounterSourceQuery GpuProfile::ask(const std::string& counter) const {
  CounterSourceQuery query{counter.c_str()};
  // The attribute is none of the enumeration's, so it passes as a word.
  callEntry(toEntry(extension_.hsa_ven_amd_aqlprofile_get_info), &profile_, CounterSourceQuery::kAttribute,
            &query);
  return query;
}

double GpuProfile::evaluateName(std::string_view name, Sources& sources) const {
  if (name == "CU_NUM") return static_cast<double>(gpu_.computeUnits);
  if (name == "SIMD_NUM") return static_cast<double>(gpu_.computeUnits * gpu_.simdsPerCu);
  if (name == "SE_NUM") return static_cast<double>(gpu_.shaderEngines);
  if (const CounterSourceQuery query = isMeasured_ ? CounterSourceQuery{} : ask(std::string(name));
      query.isGiven) {
    sources.names.insert(query.source);
    return query.value;
  }
  if (const DerivedCounter* derived = catalogue_.findDerived(name))
    return evaluate(derived->formula, [&](std::string_view input) { return evaluateName(input, sources); });
  const std::optional<CounterReading> reading = catalogue_.findReading(name);
  const std::optional<double> value =
      reading ? reading->from(samples_.at({reading->event->block->id, reading->event->select}))
              : std::nullopt;
  sources.lacksInput = sources.lacksInput || !value;
  if (reading) sources.names.insert(isMeasured_ ? "hardware" : ask(std::string(reading->event->name)).source);
  return value.value_or(0);
}

CounterValue GpuProfile::valueOf(const std::string& counter) const {
  Sources sources;
  const double number = evaluateName(counter, sources);
  // The count of waves is exact, so a derived value is only as good as its other inputs, and names just their
  // sources.
  if (sources.names.size() > 1) sources.names.erase("dispatch");
  return sources.lacksInput ? CounterValue{}
                            : CounterValue{number, fmt::to_string(fmt::join(sources.names, "+"))};
}

}  // namespace hsareplay::agents
