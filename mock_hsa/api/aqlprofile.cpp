// The aqlprofile extension, which on a GPU node is a library of AMD's that builds counter packets. The mock's
// builds packets for the mock's device. Thread traces are refused.
#include "mock_hsa/api/bindings.h"
#include "mock_hsa/aqlprofile/counter_program.h"
#include "rocm/gpu/counter_events.h"

namespace hsareplay::mock {
namespace {

using Profile = hsa_ven_amd_aqlprofile_profile_t;
using ProfileEvent = hsa_ven_amd_aqlprofile_event_t;
using ProfileSample = hsa_ven_amd_aqlprofile_info_data_t;

std::atomic<const ApiEntries*> gProfileApi;  // It lives as long as the process.

template <auto Function>
struct Guarded;

template <class... Params, void (*Function)(Params...)>
struct Guarded<Function> {
  static hsa_status_t call(Params... params) {
    return statusOfProfileCall([&] { Function(params...); });
  }
};

// Every HSA call is a step of a stored schedule, so this makes only one. If that succeeds, the handle is the
// address of an agent, whose attributes never change.
ProfiledGpu profiledGpuOf(hsa_agent_t agent) {
  constexpr Word kNumberOfXccs = 0xa111;
  std::array<char, 65> name{};
  requireForProfile(gProfileApi.load()->call<FunctionId::hsa_agent_get_info>(
                        agent.handle, HSA_AGENT_INFO_NAME, name.data()) == HSA_STATUS_SUCCESS,
                    "the runtime does not know that agent");
  const auto number = [&](Word attribute) {
    return static_cast<std::uint32_t>(toPointer<const Part>(agent.handle)->number(Domain::Agent, attribute));
  };
  return {
      {Processor::named(name.data()), number(kNumberOfXccs), number(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES),
       number(HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE), number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)},
      ProfiledGpu::Interface::Extension};
}

aqlprofile::Event plainEventOf(const ProfileEvent& event) {
  return {.instance = event.block_index, .select = event.counter_id, .block = event.block_name};
}

std::span<const ProfileEvent> eventsOf(const Profile* profile) {
  requireForProfile(profile != nullptr && (profile->events != nullptr || profile->event_count == 0),
                    "the profile or its events are null");
  if (profile->type != HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC)
    refuseProfileFeature("aqlprofile's thread traces");
  return {profile->events, profile->event_count};
}

CounterProgram programOf(const Profile* profile) {
  std::vector<aqlprofile::Event> events;
  std::ranges::transform(eventsOf(profile), std::back_inserter(events), plainEventOf);
  return {profiledGpuOf(profile->agent), events};
}

std::uint32_t commandBytesOf(const Profile* profile) {
  return CounterProgram::commandBytesFor(eventsOf(profile).size());
}

const void* outputOf(const Profile& profile, Word needed) {
  requireForProfile(profile.output_buffer.ptr != nullptr && profile.output_buffer.size >= needed,
                    "the profile's output buffer is too small");
  return profile.output_buffer.ptr;
}

template <CounterPacket::Operation Operation>
void makeCounterPacket(const Profile* profile, Pm4Packet* packet) {
  requireForProfile(profile != nullptr && packet != nullptr && profile->command_buffer.ptr != nullptr,
                    "the profile, its command buffer or the packet is null");
  fillCounterPacket(*packet, Operation, profile->command_buffer.ptr);
  CounterPacket::anyMade = true;
}

void makeStartPacket(Profile* profile, Pm4Packet* packet) {
  const CounterProgram program = programOf(profile);
  // A null command buffer is a query for the buffers' sizes.
  if (profile->command_buffer.ptr == nullptr) {
    profile->command_buffer.size = commandBytesOf(profile);
    profile->output_buffer.size = std::max(profile->output_buffer.size, program.outputBytes());
    return;
  }
  requireForProfile(profile->command_buffer.size >= commandBytesOf(profile),
                    "the profile's command buffer is too small");
  std::ranges::copy(program.commandsFor(outputOf(*profile, program.outputBytes())),
                    static_cast<std::uint8_t*>(profile->command_buffer.ptr));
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
  *result = profiledGpuOf(agent).findBlock(plainEventOf(*event)) != nullptr;
}

void iterateProfileData(const Profile* profile, hsa_ven_amd_aqlprofile_data_callback_t callback, void* data) {
  requireForProfile(callback != nullptr, "the callback is null");
  const std::span<const ProfileEvent> events = eventsOf(profile);
  const auto* commands = static_cast<const CounterCommands*>(profile->command_buffer.ptr);
  requireForProfile(commands != nullptr && profile->command_buffer.size >= commandBytesOf(profile) &&
                        commands->count == events.size(),
                    "the profile's command buffer does not hold its start commands");
  const std::span selects(reinterpret_cast<const CounterCommands::Select*>(commands + 1), events.size());
  // As in AMD's library, the samples of all XCCs have the same ids.
  const auto pass = [&](const ReadSample& read) {
    ProfileSample sample{};
    sample.sample_id = read.inInstance;
    sample.pmc_data = {events[read.event], read.value};
    return callback(HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA, &sample, data);
  };
  requireForProfile(forEachSample(selects, outputOf(*profile, CounterCommands::outputBytesFor(selects)),
                                  pass) == HSA_STATUS_SUCCESS,
                    "the callback failed");
}

// The largest id asks for all the event's samples to be added to the result.
hsa_status_t takeIfWanted(hsa_ven_amd_aqlprofile_info_type_t /*type*/, ProfileSample* sample, void* data) {
  auto& wanted = *static_cast<ProfileSample*>(data);
  if (std::memcmp(&wanted.pmc_data.event, &sample->pmc_data.event, sizeof(ProfileEvent)) != 0)
    return HSA_STATUS_SUCCESS;
  if (wanted.sample_id == UINT32_MAX) wanted.pmc_data.result += sample->pmc_data.result;
  if (wanted.sample_id != sample->sample_id) return HSA_STATUS_SUCCESS;
  wanted.pmc_data.result = sample->pmc_data.result;
  return HSA_STATUS_INFO_BREAK;
}

void describeSource(const Profile& profile, CounterSourceQuery& query) {
  GivenCounters given;
  std::memcpy(static_cast<void*>(&given), outputOf(profile, sizeof given), sizeof given);
  const std::optional<GivenCounters::Value> value = given.find(query.counter);
  query.isGiven = value.has_value();
  query.value = value ? value->number : 0;
  query.source = value ? value->source : protocol::followsFromDispatch(query.counter) ? "dispatch" : "model";
}

void getProfileInfo(const Profile* profile, unsigned attribute, void* value) {
  if (profile != nullptr && (attribute == HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD ||
                             attribute == HSA_VEN_AMD_AQLPROFILE_INFO_DISABLE_CMD))
    return answerQueueSwitch(*const_cast<Profile*>(profile), value);
  requireForProfile(profile != nullptr && value != nullptr, "the profile or the value is null");
  switch (attribute) {
    case HSA_VEN_AMD_AQLPROFILE_INFO_COMMAND_BUFFER_SIZE:
      *static_cast<std::uint32_t*>(value) = commandBytesOf(profile);
      return;
    case HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA_SIZE:
      *static_cast<std::uint32_t*>(value) = programOf(profile).outputBytes();
      return;
    case HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA: return iterateProfileData(profile, takeIfWanted, value);
    case HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_COUNTERS:
      requireForProfile(profile->events != nullptr, "the profile has no event");
      *static_cast<std::uint32_t*>(value) =
          profiledGpuOf(profile->agent).blockOf(plainEventOf(*profile->events)).capacity;
      return;
    case HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID:
      return profiledGpuOf(profile->agent)
          .describeBlock(*static_cast<hsa_ven_amd_aqlprofile_id_query_t*>(value));
    case CounterSourceQuery::kAttribute:
      return describeSource(*profile, *static_cast<CounterSourceQuery*>(value));
    default: refuseProfileFeature("that attribute of hsa_ven_amd_aqlprofile_get_info");
  }
}

std::uint32_t profileVersionMajor() { return HSA_AQLPROFILE_VERSION_MAJOR; }
std::uint32_t profileVersionMinor() { return HSA_AQLPROFILE_VERSION_MINOR; }

void profileErrorString(const char** text) {
  requireForProfile(text != nullptr, "the text is null");
  *text = profileError();
}

void refuseEventIds() { refuseProfileFeature("hsa_ven_amd_aqlprofile_iterate_event_ids"); }
void refuseEventCoordinates() { refuseProfileFeature("hsa_ven_amd_aqlprofile_iterate_event_coord"); }
void refuseTraceMarker() { refuseProfileFeature("hsa_ven_amd_aqlprofile_att_marker"); }

template <auto... Functions>
void addGuarded(std::vector<Entry>& table) {
  (table.push_back(toEntry(Guarded<Functions>::call)), ...);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void hsareplay_mock_note_counter_packet() {
  CounterPacket::anyMade = true;
}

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
