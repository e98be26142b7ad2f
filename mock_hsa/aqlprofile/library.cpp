// The stand-in for libhsa-amd-aqlprofile64.so.1. rocprofiler-sdk asks it about counters before any runtime is
// loaded, so only the making of packets needs the mock. On another runtime that fails, because a GPU would
// take the mock's commands for PM4.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "mock_hsa/aqlprofile/counter_program.h"
#include "os/error.h"
#include "rocm/loaded_runtime.h"

namespace hsareplay::aqlprofile {
namespace {

using mock::CounterPacket;
using mock::ProfiledGpu;
using mock::requireForProfile;
using mock::statusOfProfileCall;

// A list that only grows, so that the query for each sample's coordinates takes no lock.
struct RegisteredAgent {
  ProfiledGpu gpu;
  const RegisteredAgent* next = nullptr;
};
constinit std::atomic<const RegisteredAgent*> gAgents{nullptr};

const ProfiledGpu& gpuOf(Agent agent) {
  for (const RegisteredAgent* one = gAgents; one != nullptr; one = one->next) {
    if (Agent{toWord(one)} == agent) return one->gpu;
  }
  throw Error("the agent was not registered");
}

struct ClientMemory {
  Free release;
  void* data;
  void operator()(void* memory) const { release(memory, data); }
};

struct OpenSession {
  const ProfiledGpu& gpu;
  std::vector<Event> events;
  mock::CounterProgram program;
  std::unique_ptr<void, ClientMemory> output{};
  std::unique_ptr<void, ClientMemory> commands{};
};

// No client's callback runs under the lock.
class OpenSessions {
 public:
  Session add(std::shared_ptr<OpenSession> session) {
    const std::lock_guard lock(mutex_);
    if (all_ == nullptr) all_ = new Map;
    return all_->emplace(Session{++last_}, std::move(session)).first->first;
  }

  // Both give null for a session that is not open.
  std::shared_ptr<OpenSession> find(Session session) {
    const std::lock_guard lock(mutex_);
    return all_ != nullptr && all_->contains(session) ? all_->at(session) : nullptr;
  }
  std::shared_ptr<OpenSession> take(Session session) {
    const std::lock_guard lock(mutex_);
    return all_ != nullptr && all_->contains(session) ? all_->extract(session).mapped() : nullptr;
  }

 private:
  using Map = std::map<Session, std::shared_ptr<OpenSession>>;

  std::mutex mutex_;
  Map* all_ = nullptr;  // Never freed, since a profiler still works while the process exits.
  Word last_ = 0;
};
constinit OpenSessions gSessions;

// The mock cannot be unloaded, so its function stays valid. Throws Error on another runtime.
auto* mockNotice() {
  static constinit std::atomic<void (*)()> found{nullptr};
  if (found == nullptr) found = reinterpret_cast<void (*)()>(inRuntime(CounterPacket::kNoticeSymbol));
  if (found == nullptr)
    throw Error(fmt::format("this {} works only with the mock runtime, which is not loaded", kLibrary));
  return found.load();
}

// rocprofiler-sdk reports that it got no packets, but not why.
template <class Work>
hsa_status_t explainingFailure(const Work& work) {
  const hsa_status_t status = statusOfProfileCall(work);
  if (status != HSA_STATUS_SUCCESS)
    fmt::print(stderr, "hsareplay: aqlprofile makes no packets: {}\n", mock::profileError());
  return status;
}

// The folder above that of the library which holds the function.
std::string installationOf(Allocate function) {
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(function), &library) == 0) return {};
  const std::string_view path = library.dli_fname;
  return path.find('/') == std::string_view::npos ? "" : std::string(path.substr(0, path.rfind('/'))) + "/..";
}

struct DimensionName {
  int id;
  const char* name;
};
// By SampleDimension, with AMD's numbers.
constexpr DimensionName kDimensionNames[] = {{0, "XCD"}, {5, "INSTANCE"}, {2, "SE"}, {3, "SA"}, {4, "WGP"}};

bool isReported(SampleDimension dimension, const CounterBlock& block, const SampleLayout& layout) {
  const bool isSingle = layout.extent(dimension) == 1;
  if (dimension == SampleDimension::Xcc) return !isSingle;
  if (dimension == SampleDimension::Instance) return !isSingle || block.innermost != SampleDimension::Wgp;
  return dimension <= block.innermost;
}

hsa_status_t refuseThreadTrace() {
  return statusOfProfileCall([] { mock::refuseProfileFeature("aqlprofile's thread traces"); });
}

using Extension = hsa_ven_amd_aqlprofile_pfn_t;

// The first interface takes HSA's agents, so the mock's extension table serves it.
template <class Function, class... Arguments>
hsa_status_t forward(Function Extension::* function, Arguments... arguments) {
  return statusOfProfileCall([&] {
    mockNotice();
    Extension table{};
    auto* getTable = reinterpret_cast<decltype(hsa_system_get_major_extension_table)*>(
        inRuntime("hsa_system_get_major_extension_table"));
    requireForProfile(getTable(HSA_EXTENSION_AMD_AQLPROFILE, 1, sizeof table, &table) == HSA_STATUS_SUCCESS,
                      "the runtime has not been initialized");
    const hsa_status_t status = (table.*function)(arguments...);
    const char* reason = nullptr;
    if (status != HSA_STATUS_SUCCESS &&
        table.hsa_ven_amd_aqlprofile_error_string(&reason) == HSA_STATUS_SUCCESS)
      mock::setProfileError(reason);
    return status;
  });
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): they are the library's names.
extern "C" {

// The SDK registers the host too.
hsa_status_t aqlprofile_register_agent(Agent* agent, const AgentInfo* info) {
  if (agent == nullptr || info == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  return statusOfProfileCall([&] {
    const GpuShape shape{Processor::named(info->processor != nullptr ? info->processor : ""), info->xccs,
                         info->shaderEngines, info->arraysPerEngine, info->computeUnits};
    auto* added = new RegisteredAgent{{shape, ProfiledGpu::Interface::Library}, gAgents};
    while (!gAgents.compare_exchange_weak(added->next, added)) continue;
    *agent = Agent{toWord(added)};
  });
}

hsa_status_t aqlprofile_register_agent_info(Agent* agent, const void* info, std::uint32_t version) {
  if (version != 1 && version != 2) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  return aqlprofile_register_agent(agent, static_cast<const AgentInfo*>(info));
}

hsa_status_t aqlprofile_get_pmc_info(const Profile* profile, Info attribute, void* value) {
  if (profile == nullptr || value == nullptr ||
      (attribute != Info::BlockId && attribute != Info::BlockCounters))
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  return statusOfProfileCall([&] {
    const ProfiledGpu& gpu = gpuOf(profile->agent);
    if (attribute == Info::BlockId)
      return gpu.describeBlock(*static_cast<hsa_ven_amd_aqlprofile_id_query_t*>(value));
    requireForProfile(profile->events != nullptr, "the profile has no event");
    *static_cast<std::uint32_t*>(value) = gpu.blockOf(*profile->events).capacity;
  });
}

// Unlike the extension, this fails for an event that is not valid.
hsa_status_t aqlprofile_validate_pmc_event(Agent agent, const Event* event, bool* isValid) {
  if (event == nullptr || isValid == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  const hsa_status_t status = statusOfProfileCall([&] { gpuOf(agent).blockOf(*event); });
  *isValid = status == HSA_STATUS_SUCCESS;
  return status;
}

hsa_status_t aqlprofile_iterate_event_ids(OnDimension callback, void* data) {
  if (callback == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  for (const auto& [id, name] : kDimensionNames) {
    if (const hsa_status_t status = callback(id, name, data); status != HSA_STATUS_SUCCESS) return status;
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t aqlprofile_iterate_event_coord(Agent agent, Event event, std::uint64_t sample,
                                            OnCoordinate callback, void* data) {
  if (callback == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  return statusOfProfileCall([&] {
    const ProfiledGpu& gpu = gpuOf(agent);
    const CounterBlock& block = gpu.blockOf(event);
    const SampleLayout layout = gpu.layoutOf(block);
    requireForProfile(sample < layout.size(), "the event has no such sample");
    const SamplePlace place = layout.placeOf(sample);
    int position = 0;
    for (std::size_t i = 0; i < place.size(); ++i) {
      if (isReported(static_cast<SampleDimension>(i), block, layout))
        callback(position++, kDimensionNames[i].id, static_cast<int>(layout.extents.at(i)),
                 static_cast<int>(place.at(i)), kDimensionNames[i].name, data);
    }
  });
}

hsa_status_t aqlprofile_pmc_create_packets(Session* session, Packets* packets, Profile profile,
                                           Allocate allocate, Free release, Copy copy, void* data) {
  return explainingFailure([&] {
    requireForProfile(session != nullptr && packets != nullptr && allocate != nullptr && release != nullptr &&
                          copy != nullptr,
                      "a result or a callback is null");
    requireForProfile(profile.events != nullptr && profile.eventCount > 0, "the profile has no event");
    mockNotice()();
    const ProfiledGpu& gpu = gpuOf(profile.agent);
    const std::span events(profile.events, profile.eventCount);
    const auto open = std::make_shared<OpenSession>(
        OpenSession{gpu, {events.begin(), events.end()}, {gpu, events, installationOf(allocate)}});
    const auto allocated = [&](Word size, std::uint32_t kind) {
      void* memory = nullptr;
      requireForProfile(
          allocate(&memory, size, kDeviceAccess | kHostAccess | kind, data) == HSA_STATUS_SUCCESS &&
              memory != nullptr,
          "the client gave no memory");
      return std::unique_ptr<void, ClientMemory>(memory, {release, data});
    };
    open->output = allocated(open->program.outputBytes(), kUncached);
    std::memset(open->output.get(), 0, open->program.outputBytes());
    const Buffer commands = open->program.commandsFor(open->output.get());
    open->commands = allocated(commands.size(), kNonCoherent);
    requireForProfile(
        copy(open->commands.get(), commands.data(), commands.size(), data) == HSA_STATUS_SUCCESS,
        "the client did not copy the commands");
    mock::fillCounterPacket(packets->start, CounterPacket::Start, open->commands.get());
    mock::fillCounterPacket(packets->stop, CounterPacket::Stop, open->commands.get());
    mock::fillCounterPacket(packets->read, CounterPacket::Read, open->commands.get());
    *session = gSessions.add(open);
  });
}

hsa_status_t aqlprofile_pmc_iterate_data(Session session, OnSample callback, void* data) {
  return statusOfProfileCall([&] {
    const std::shared_ptr<OpenSession> open = gSessions.find(session);
    if (open == nullptr || callback == nullptr) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    return mock::forEachSample(open->program.selects(), open->output.get(), [&](const mock::ReadSample& one) {
      const Event& event = open->events[one.event];
      const SampleLayout layout = open->gpu.layoutOf(open->gpu.blockOf(event));
      return callback(event, layout.numberOf(one.xcc, event.instance, one.inInstance), one.value, data);
    });
  });
}

void aqlprofile_pmc_delete_packets(Session session) { gSessions.take(session); }

hsa_status_t aqlprofile_att_create_packets(...) { return refuseThreadTrace(); }
hsa_status_t aqlprofile_att_codeobj_marker(...) { return refuseThreadTrace(); }
hsa_status_t aqlprofile_att_iterate_data(...) { return refuseThreadTrace(); }
hsa_status_t aqlprofile_att_parse_data(...) { return refuseThreadTrace(); }
void aqlprofile_att_parser_iterate_event_list(...) { refuseThreadTrace(); }
// No thread trace was ever made, and the SDK calls this all the same.
void aqlprofile_att_delete_packets(Session /*session*/) {}

std::uint32_t hsa_ven_amd_aqlprofile_version_major() { return HSA_AQLPROFILE_VERSION_MAJOR; }
std::uint32_t hsa_ven_amd_aqlprofile_version_minor() { return HSA_AQLPROFILE_VERSION_MINOR; }

hsa_status_t hsa_ven_amd_aqlprofile_error_string(const char** text) {
  if (text == nullptr) return HSA_STATUS_ERROR;
  *text = mock::profileError();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_ven_amd_aqlprofile_validate_event(hsa_agent_t agent,
                                                   const hsa_ven_amd_aqlprofile_event_t* event,
                                                   bool* result) {
  return forward(&Extension::hsa_ven_amd_aqlprofile_validate_event, agent, event, result);
}

hsa_status_t hsa_ven_amd_aqlprofile_start(hsa_ven_amd_aqlprofile_profile_t* profile,
                                          mock::Pm4Packet* packet) {
  return forward(&Extension::hsa_ven_amd_aqlprofile_start, profile, packet);
}

hsa_status_t hsa_ven_amd_aqlprofile_stop(const hsa_ven_amd_aqlprofile_profile_t* profile,
                                         mock::Pm4Packet* packet) {
  return forward(&Extension::hsa_ven_amd_aqlprofile_stop, profile, packet);
}

hsa_status_t hsa_ven_amd_aqlprofile_read(const hsa_ven_amd_aqlprofile_profile_t* profile,
                                         mock::Pm4Packet* packet) {
  return forward(&Extension::hsa_ven_amd_aqlprofile_read, profile, packet);
}

hsa_status_t hsa_ven_amd_aqlprofile_legacy_get_pm4(const mock::Pm4Packet* packet, void* data) {
  return forward(&Extension::hsa_ven_amd_aqlprofile_legacy_get_pm4, packet, data);
}

hsa_status_t hsa_ven_amd_aqlprofile_iterate_data(const hsa_ven_amd_aqlprofile_profile_t* profile,
                                                 hsa_ven_amd_aqlprofile_data_callback_t callback,
                                                 void* data) {
  return forward(&Extension::hsa_ven_amd_aqlprofile_iterate_data, profile, callback, data);
}

hsa_status_t hsa_ven_amd_aqlprofile_get_info(const hsa_ven_amd_aqlprofile_profile_t* profile,
                                             hsa_ven_amd_aqlprofile_info_type_t attribute, void* value) {
  if (attribute != HSA_VEN_AMD_AQLPROFILE_INFO_ENABLE_CMD || profile == nullptr)
    return forward(&Extension::hsa_ven_amd_aqlprofile_get_info, profile, attribute, value);
  // The SDK asks this for each new queue. Fetching the table would show in its trace as an HSA call.
  return explainingFailure([&] {
    mockNotice();
    mock::answerQueueSwitch(*const_cast<hsa_ven_amd_aqlprofile_profile_t*>(profile), value);
  });
}
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop

}  // namespace hsareplay::aqlprofile
