// Counts one kernel through the library of aqlprofile, with the calls that rocprofiler-sdk makes. For each
// event it prints the extents of its dimensions, and its samples' number, sum and maximum. Usage:
// aqlprofile_client CODE_OBJECT PROCESSOR XCCS ENGINES COMPUTE_UNITS ARRAYS [BLOCK SELECT]...
#include <map>
#include <set>
#include <string>
#include <vector>

#include "rocm/aqlprofile.h"
#include "tests/clients/hsa_client.h"

namespace {

using namespace client;
using namespace hsareplay::aqlprofile;

struct Tally {
  std::string dimensions;
  std::set<std::vector<int>> places;
  uint64_t sum = 0;
  uint64_t most = 0;
};

Agent gAgent;
std::map<std::pair<uint32_t, uint32_t>, Tally> gTallies;
int gBuffers = 0;

hsa_status_t takeSample(Event event, uint64_t sample, uint64_t value, void* /*data*/) {
  std::pair<std::string, std::vector<int>> seen;
  const auto takeCoordinate = [](int, int, int extent, int coordinate, const char* name, void* data) {
    auto& [dimensions, place] = *static_cast<decltype(seen)*>(data);
    EXPECT(coordinate < extent);
    dimensions += std::string(name) + '=' + std::to_string(extent) + ' ';
    place.push_back(coordinate);
    return HSA_STATUS_SUCCESS;
  };
  OK(aqlprofile_iterate_event_coord(gAgent, event, sample, takeCoordinate, &seen));
  Tally& tally = gTallies[{event.block, event.select}];
  tally.dimensions = seen.first;
  EXPECT(tally.places.insert(seen.second).second);
  tally.sum += value;
  tally.most = std::max(tally.most, value);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t createPackets(Session& session, Packets& packets, const std::vector<Event>& events) {
  return aqlprofile_pmc_create_packets(
      &session, &packets, {gAgent, events.data(), static_cast<uint32_t>(events.size())},
      [](void** memory, uint64_t size, uint32_t flags, void*) {
        EXPECT((flags & kHostAccess) != 0);
        ++gBuffers;
        *memory = allocate(hostMemory(), size);
        return HSA_STATUS_SUCCESS;
      },
      [](void* memory, void*) {
        --gBuffers;
        OK(hsa_amd_memory_pool_free(memory));
      },
      [](void* to, const void* from, size_t size, void*) { return hsa_memory_copy(to, from, size); },
      nullptr);
}

void enableCounting(hsa_queue_t* queue) {
  hsa_ven_amd_aqlprofile_profile_t profile{};
  profile.agent = gpu;
  OK(hsa_ven_amd_aqlprofile_get_info(&profile, HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD, nullptr));
  profile.command_buffer.ptr = allocate(hostMemory(), profile.command_buffer.size);
  hsa_ext_amd_aql_pm4_packet_t packet{};
  OK(hsa_ven_amd_aqlprofile_get_info(&profile, HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD, &packet));
  submit(queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC, packet);
  // The library's other functions of the extension work too.
  const hsa_ven_amd_aqlprofile_event_t waves{HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_SQ, 0, 4};
  bool isValid = false;
  OK(hsa_ven_amd_aqlprofile_validate_event(gpu, &waves, &isValid));
  EXPECT(isValid);
}

}  // namespace

int main(int count, char** arguments) {
  const auto number = [&](int index) { return static_cast<uint32_t>(std::stoul(arguments[index])); };
  EXPECT(count >= 7);
  const AgentInfo info{arguments[2], number(3), number(4), number(5), number(6)};
  OK(aqlprofile_register_agent(&gAgent, &info));
  if (count == 7) return aqlprofile_att_create_packets() == HSA_STATUS_SUCCESS ? 0 : 3;

  std::vector<Event> events;
  for (int i = 7; i + 1 < count; i += 2) {
    const Profile empty{gAgent};
    hsa_ven_amd_aqlprofile_id_query_t block{arguments[i], 0, 0};
    OK(aqlprofile_get_pmc_info(&empty, Info::BlockId, &block));
    for (uint32_t instance = 0; instance < block.instance_count; ++instance) {
      bool isValid = false;
      OK(aqlprofile_validate_pmc_event(
          gAgent, &events.emplace_back(Event{instance, number(i + 1), 0, block.id}), &isValid));
      EXPECT(isValid);
    }
  }

  start();
  Session session{};
  Packets packets{};
  if (createPackets(session, packets, events) != HSA_STATUS_SUCCESS) return 3;
  hsa_queue_t* queue = createQueue();
  enableCounting(queue);
  packets.stop.completion_signal = createSignal(1);
  submit(queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC, packets.start);
  submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(loadCode(arguments[1]), {}, 100));
  submit(queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC, packets.read);
  submit(queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC, packets.stop);
  await(packets.stop.completion_signal);

  OK(aqlprofile_pmc_iterate_data(session, takeSample, nullptr));
  for (const auto& [event, tally] : gTallies)
    printf("%s%zu %lu %lu\n", tally.dimensions.c_str(), tally.places.size(), tally.sum, tally.most);
  aqlprofile_pmc_delete_packets(session);
  EXPECT(gBuffers == 0);
  EXPECT(aqlprofile_pmc_iterate_data(session, takeSample, nullptr) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  OK(hsa_shut_down());
}
