// The aqlprofile extension, which on a GPU node is a library of AMD's that builds counter packets. The mock's
// builds packets for the mock's device. Thread traces are refused.
#include <fmt/core.h>

#include "mock_hsa/api/bindings.h"
#include "os/error.h"
#include "rocm/gpu/counter_events.h"

namespace hsareplay::mock {
namespace {

using Profile = hsa_ven_amd_aqlprofile_profile_t;
using ProfileEvent = hsa_ven_amd_aqlprofile_event_t;
using ProfileSample = hsa_ven_amd_aqlprofile_info_data_t;
using Pm4Packet = hsa_ext_amd_aql_pm4_packet_t;

std::atomic<const ApiEntries*> gProfileApi;  // It lives as long as the process.

// The error string is the calling thread's, like errno.
thread_local std::array<char, 160> tProfileError{};

void requireForProfile(bool condition, const char* otherwise) {
  if (!condition) throw Error(otherwise);
}

template <auto Function>
struct Guarded;

template <class... Params, void (*Function)(Params...)>
struct Guarded<Function> {
  static hsa_status_t call(Params... params) {
    try {
      Function(params...);
      return HSA_STATUS_SUCCESS;
    } catch (const Error& error) {
      tProfileError = {};
      std::string_view(error.what()).copy(tProfileError.data(), tProfileError.size() - 1);
      return HSA_STATUS_ERROR;
    }
  }
};

[[noreturn]] void refuseProfileFeature(const char* feature) {
  const std::string message = fmt::format("the mock runtime does not support {}", feature);
  fmt::print(stderr, "hsareplay: {}\n", message);
  throw Error(message);
}

class ProfiledGpu {
 public:
  explicit ProfiledGpu(hsa_agent_t agent) {
    std::array<char, 65> name{};
    gProfileApi.load()->call<FunctionId::hsa_agent_get_info>(agent.handle, HSA_AGENT_INFO_NAME, name.data());
    processor_ = Processor::named(name.data());
    events_ = counterEventsOf(processor_);
    requireForProfile(!events_.empty(), "the mock runtime knows no counters of that agent");
  }

  template <class Test>
  const CounterBlock* findBlock(Test test) const {
    const auto found =
        std::ranges::find_if(events_, [&](const CounterEvent& event) { return test(*event.block); });
    return found != events_.end() ? found->block : nullptr;
  }

  // Null unless the event is valid.
  const CounterBlock* blockOf(const ProfileEvent& event) const {
    constexpr unsigned kSelects = 512;
    return findBlock([&](const CounterBlock& block) {
      return block.id == event.block_name && event.block_index < instancesOf(block) &&
             event.counter_id < kSelects;
    });
  }

  std::uint32_t instancesOf(const CounterBlock& block) const {
    const bool isWide =
        processor_.has(Processor::kWideL2) && block.id == HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_TCC;
    return !block.hasInstances ? 1 : isWide ? 32 : 16;
  }

 private:
  Processor processor_;
  std::vector<CounterEvent> events_;
};

std::span<const ProfileEvent> eventsOf(const Profile* profile) {
  requireForProfile(profile != nullptr && (profile->events != nullptr || profile->event_count == 0),
                    "the profile or its events are null");
  if (profile->type != HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC)
    refuseProfileFeature("aqlprofile's thread traces");
  return {profile->events, profile->event_count};
}

std::uint32_t commandBytesOf(const Profile* profile) {
  return static_cast<std::uint32_t>(sizeof(CounterCommands) +
                                    eventsOf(profile).size() * sizeof(CounterCommands::Select));
}

std::uint32_t outputBytesOf(const Profile* profile) {
  return static_cast<std::uint32_t>(eventsOf(profile).size() * sizeof(Word) + sizeof(GivenCounters));
}

const Word* outputOf(const Profile* profile) {
  const std::uint32_t needed = outputBytesOf(profile);
  requireForProfile(profile->output_buffer.ptr != nullptr && profile->output_buffer.size >= needed,
                    "the profile's output buffer is too small");
  return static_cast<const Word*>(profile->output_buffer.ptr);
}

// The header and the completion signal are the caller's.
template <CounterPacket::Operation Operation>
void makeCounterPacket(const Profile* profile, Pm4Packet* packet) {
  requireForProfile(profile != nullptr && packet != nullptr && profile->command_buffer.ptr != nullptr,
                    "the profile, its command buffer or the packet is null");
  const auto made = std::bit_cast<Pm4Packet>(
      CounterPacket{.commands = toWord(profile->command_buffer.ptr), .operation = Operation});
  std::ranges::copy(made.pm4_command, std::begin(packet->pm4_command));
  CounterPacket::anyMade = true;
}

void makeStartPacket(Profile* profile, Pm4Packet* packet) {
  const std::span<const ProfileEvent> events = eventsOf(profile);
  const ProfiledGpu gpu(profile->agent);
  std::vector<CounterCommands::Select> selects;
  std::map<std::pair<unsigned, unsigned>, unsigned> used;
  for (const ProfileEvent& event : events) {
    const CounterBlock* block = gpu.blockOf(event);
    requireForProfile(block != nullptr, "the profile has an event that is not valid");
    if (++used[{block->id, event.block_index}] > block->capacity)
      throw Error(
          fmt::format("the block {} counts at most {} events at a time", block->name, block->capacity));
    selects.push_back({block->id, event.block_index, event.counter_id, gpu.instancesOf(*block)});
  }
  // A null command buffer is a query for the buffers' sizes.
  if (profile->command_buffer.ptr == nullptr) {
    profile->command_buffer.size = commandBytesOf(profile);
    profile->output_buffer.size = std::max(profile->output_buffer.size, outputBytesOf(profile));
    return;
  }
  requireForProfile(profile->command_buffer.size >= commandBytesOf(profile),
                    "the profile's command buffer is too small");
  auto* commands = std::construct_at(static_cast<CounterCommands*>(profile->command_buffer.ptr),
                                     CounterCommands{toWord(outputOf(profile)), selects.size()});
  std::ranges::copy(selects, reinterpret_cast<CounterCommands::Select*>(commands + 1));
  makeCounterPacket<CounterPacket::Start>(profile, packet);
}

// gfx8 takes three slots for what later GPUs take in one.
void makeLegacyPackets(const Pm4Packet* packet, void* data) {
  requireForProfile(packet != nullptr && data != nullptr, "the packet or the buffer is null");
  constexpr Word kBarrier = HSA_PACKET_TYPE_BARRIER_AND | AqlPacket::kBarrierBit;
  std::array slots{AqlPacket{{kBarrier}}, std::bit_cast<AqlPacket>(*packet), AqlPacket{{kBarrier}}};
  std::swap(slots[1].words[AqlPacket::kCompletion], slots[2].words[AqlPacket::kCompletion]);
  std::memcpy(data, slots.data(), sizeof slots);
}

void validateProfileEvent(hsa_agent_t agent, const ProfileEvent* event, bool* result) {
  requireForProfile(event != nullptr && result != nullptr, "the event or the result is null");
  *result = ProfiledGpu(agent).blockOf(*event) != nullptr;
}

void iterateProfileData(const Profile* profile, hsa_ven_amd_aqlprofile_data_callback_t callback, void* data) {
  requireForProfile(callback != nullptr, "the callback is null");
  const Word* value = outputOf(profile);
  for (const ProfileEvent& event : eventsOf(profile)) {
    ProfileSample sample{};
    sample.pmc_data = {event, *value++};
    const hsa_status_t status = callback(HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA, &sample, data);
    if (status == HSA_STATUS_INFO_BREAK) return;
    requireForProfile(status == HSA_STATUS_SUCCESS, "the callback failed");
  }
}

hsa_status_t takeIfSameEvent(hsa_ven_amd_aqlprofile_info_type_t /*type*/, ProfileSample* sample, void* data) {
  auto& wanted = static_cast<ProfileSample*>(data)->pmc_data;
  if (std::memcmp(&wanted.event, &sample->pmc_data.event, sizeof wanted.event) == 0)
    wanted.result = sample->pmc_data.result;
  return HSA_STATUS_SUCCESS;
}

void describeBlock(const Profile& profile, hsa_ven_amd_aqlprofile_id_query_t& query) {
  const ProfiledGpu gpu(profile.agent);
  const CounterBlock* block = gpu.findBlock([&](const CounterBlock& one) {
    return query.name != nullptr && std::string_view(query.name) == one.name;
  });
  requireForProfile(block != nullptr, "the mock runtime has no such block");
  query.id = block->id;
  query.instance_count = gpu.instancesOf(*block);
}

void describeSource(const Profile& profile, CounterSourceQuery& query) {
  GivenCounters given;
  std::memcpy(static_cast<void*>(&given), outputOf(&profile) + profile.event_count, sizeof given);
  const std::optional<GivenCounters::Value> value = given.find(query.counter);
  query.isGiven = value.has_value();
  query.value = value ? value->number : 0;
  query.source = value ? value->source : protocol::followsFromDispatch(query.counter) ? "dispatch" : "model";
}

void getProfileInfo(const Profile* profile, unsigned attribute, void* value) {
  requireForProfile(profile != nullptr && value != nullptr, "the profile or the value is null");
  switch (attribute) {
    case HSA_VEN_AMD_AQLPROFILE_INFO_COMMAND_BUFFER_SIZE:
      *static_cast<std::uint32_t*>(value) = commandBytesOf(profile);
      return;
    case HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA_SIZE:
      *static_cast<std::uint32_t*>(value) = outputBytesOf(profile);
      return;
    case HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA: return iterateProfileData(profile, takeIfSameEvent, value);
    case HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_COUNTERS: {
      const CounterBlock* block =
          profile->events != nullptr ? ProfiledGpu(profile->agent).blockOf(*profile->events) : nullptr;
      requireForProfile(block != nullptr, "the profile's first event is not valid");
      *static_cast<std::uint32_t*>(value) = block->capacity;
      return;
    }
    case HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID:
      return describeBlock(*profile, *static_cast<hsa_ven_amd_aqlprofile_id_query_t*>(value));
    case CounterSourceQuery::kAttribute:
      return describeSource(*profile, *static_cast<CounterSourceQuery*>(value));
    default: refuseProfileFeature("that attribute of hsa_ven_amd_aqlprofile_get_info");
  }
}

std::uint32_t profileVersionMajor() { return HSA_AQLPROFILE_VERSION_MAJOR; }
std::uint32_t profileVersionMinor() { return HSA_AQLPROFILE_VERSION_MINOR; }

void profileErrorString(const char** text) {
  requireForProfile(text != nullptr, "the text is null");
  *text = tProfileError.data();
}

void refuseEventIds() { refuseProfileFeature("hsa_ven_amd_aqlprofile_iterate_event_ids"); }
void refuseEventCoordinates() { refuseProfileFeature("hsa_ven_amd_aqlprofile_iterate_event_coord"); }
void refuseTraceMarker() { refuseProfileFeature("hsa_ven_amd_aqlprofile_att_marker"); }

template <auto... Functions>
void addGuarded(std::vector<Entry>& table) {
  (table.push_back(toEntry(Guarded<Functions>::call)), ...);
}

}  // namespace

std::vector<Entry> aqlProfileTable(const Runtime& runtime) {
  gProfileApi = &runtime.exported;
  std::vector table{toEntry(profileVersionMajor), toEntry(profileVersionMinor)};
  addGuarded<profileErrorString, validateProfileEvent, makeStartPacket,
             makeCounterPacket<CounterPacket::Stop>, makeCounterPacket<CounterPacket::Read>,
             makeLegacyPackets, getProfileInfo, iterateProfileData, refuseEventIds, refuseEventCoordinates,
             refuseTraceMarker>(table);
  table.resize(runtime.rocr.aqlProfileSlots);
  return table;
}

}  // namespace hsareplay::mock
