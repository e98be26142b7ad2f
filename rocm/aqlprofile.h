// The second interface of libhsa-amd-aqlprofile64.so.1, which rocprofiler-sdk links. The first is the HSA
// extension in hsa_ven_amd_aqlprofile.h, whose functions the library exports too. The layouts and the
// functions' names are AMD's. mock_hsa/aqlprofile implements them for the mock's device.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>

#include <cstddef>
#include <cstdint>

namespace hsareplay::aqlprofile {

inline constexpr const char* kLibrary = "libhsa-amd-aqlprofile64.so.1";

// These two are not HSA's handles.
enum class Agent : std::uint64_t {};
enum class Session : std::uint64_t {};

// A client describes its agents itself, so it can ask about counters before hsa_init.
struct AgentInfo {
  const char* processor = nullptr;
  std::uint32_t xccs = 1;
  std::uint32_t shaderEngines = 0;  // Of all XCCs together.
  std::uint32_t computeUnits = 0;
  std::uint32_t arraysPerEngine = 0;
};

struct Event {
  std::uint32_t instance = 0;
  std::uint32_t select = 0;
  // Above 0, SQ adds up the event's level: 1 in every fourth cycle, 2 in every cycle.
  std::uint32_t accumulation = 0;
  std::uint32_t block = 0;  // A hsa_ven_amd_aqlprofile_block_name_t.
};

struct Profile {
  Agent agent{};
  const Event* events = nullptr;
  std::uint32_t eventCount = 0;
};

// The client sets each packet's header and completion signal. It submits start, its kernel, read and stop.
struct Packets {
  hsa_ext_amd_aql_pm4_packet_t start;
  hsa_ext_amd_aql_pm4_packet_t stop;
  hsa_ext_amd_aql_pm4_packet_t read;
};

enum class Info : std::uint32_t {
  BlockCounters = 4,  // A uint32_t: how many events the block of the profile's first event counts at a time.
  BlockId = 5,        // A hsa_ven_amd_aqlprofile_id_query_t, of which the client sets the name.
};

// The flags of an allocation. The last two are values of one field.
inline constexpr std::uint32_t kDeviceAccess = 1;
inline constexpr std::uint32_t kHostAccess = 2;
inline constexpr std::uint32_t kUncached = 2 << 2;
inline constexpr std::uint32_t kNonCoherent = 4 << 2;

using Allocate = hsa_status_t (*)(void** memory, std::uint64_t size, std::uint32_t flags, void* data);
using Free = void (*)(void* memory, void* data);
using Copy = hsa_status_t (*)(void* to, const void* from, std::size_t size, void* data);
// An event has a sample for each XCC and, in some blocks, for each shader engine, array or WGP.
using OnSample = hsa_status_t (*)(Event event, std::uint64_t sample, std::uint64_t value, void* data);
using OnDimension = hsa_status_t (*)(int id, const char* name, void* data);
using OnCoordinate = hsa_status_t (*)(int position, int id, int extent, int coordinate, const char* name,
                                      void* data);

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): they are the library's names.
extern "C" {

hsa_status_t aqlprofile_register_agent(Agent* agent, const AgentInfo* info);
// Version 1 is an AgentInfo. In version 2, the PCI domain and address follow it.
hsa_status_t aqlprofile_register_agent_info(Agent* agent, const void* info, std::uint32_t version);

hsa_status_t aqlprofile_get_pmc_info(const Profile* profile, Info attribute, void* value);
hsa_status_t aqlprofile_validate_pmc_event(Agent agent, const Event* event, bool* isValid);
hsa_status_t aqlprofile_iterate_event_ids(OnDimension callback, void* data);
hsa_status_t aqlprofile_iterate_event_coord(Agent agent, Event event, std::uint64_t sample,
                                            OnCoordinate callback, void* data);

hsa_status_t aqlprofile_pmc_create_packets(Session* session, Packets* packets, Profile profile,
                                           Allocate allocate, Free release, Copy copy, void* data);
// Call this after the read packet has completed.
hsa_status_t aqlprofile_pmc_iterate_data(Session session, OnSample callback, void* data);
void aqlprofile_pmc_delete_packets(Session session);

// Thread trace. The mock refuses it, and so needs no parameters.
hsa_status_t aqlprofile_att_create_packets(...);
hsa_status_t aqlprofile_att_codeobj_marker(...);
hsa_status_t aqlprofile_att_iterate_data(...);
hsa_status_t aqlprofile_att_parse_data(...);
void aqlprofile_att_parser_iterate_event_list(...);
void aqlprofile_att_delete_packets(Session session);
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop

}  // namespace hsareplay::aqlprofile
