// The rig's settings, and its control of the mock.
#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "agents/agent_list.h"
#include "agents/base/common_settings.h"
#include "harness/launch/machine_choice.h"
#include "harness/launch/playback.h"
#include "harness/scenario/script_input.h"
#include "harness/testkit/rig_state.h"
#include "mock_hsa/machine/devices.h"
#include "mock_hsa/process/launch.h"
#include "mock_hsa/tools/tool_loader.h"
#include "os/text/bad_input.h"
#include "os/text/printable.h"
#include "output/output_folder.h"
#include "protocol/run_file.h"
#include "replay/engine.h"
#include "rocm/tools/tool_list.h"

namespace hsareplay::kit {
namespace {

std::string siblingLibrary(const std::string& name) {
  Dl_info self{};
  ::dladdr(toPointer<void>(toWord(siblingLibrary)), &self);
  return std::filesystem::absolute(self.dli_fname).parent_path() / name;
}

replay::Backend ownMock() {
  if (!isIsolated())
    throw Error("this fixture needs a process of its own: write HSAREPLAY_TEST in place of TEST_F");
  if (::dlsym(RTLD_DEFAULT, mock::kTestPortSymbol) == nullptr)
    throw Error("the test has loaded a real ROCr in place of the mock: link hsareplay::testkit first");
  return replay::loadMock("libhsa-runtime64.so.1");
}

// A program that the test executes from now on gets this machine, ABI and tools, but not the script.
void passOnToChildren(protocol::Launch launch) {
  launch.script = {};
  if (const std::optional<protocol::RunFile> run = protocol::RunFile::open()) run->setLaunch(launch);
}

Work workOf(const mock::Completion& completion) {
  Work work;
  work.kind = Work::Kind::Copy;
  work.origin = static_cast<Work::Origin>(completion.origin);
  work.kernel = kernelNameOf(completion.kernel);
  work.queue = toPointer<const hsa_queue_t>(completion.queue);
  work.index = completion.index;
  work.completion = completion.signal;
  work.bytes = completion.bytes;
  work.start = completion.start;
  work.end = completion.end;
  if (!completion.packet) return work;
  const AqlPacket& packet = *completion.packet;
  work.packet = packet.words;
  work.kind = packet.isDispatch()                       ? Work::Kind::Dispatch
              : packet.type() == PacketType::BarrierAnd ? Work::Kind::BarrierAnd
              : packet.type() == PacketType::BarrierOr  ? Work::Kind::BarrierOr
                                                        : Work::Kind::Vendor;
  std::ranges::remove_copy(packet.dependencies(), std::back_inserter(work.dependencies), 0U);
  const auto sizes = DispatchSizes::of(packet);
  for (std::size_t axis = 0; packet.isDispatch() && axis < work.grid.size(); ++axis) {
    work.grid.at(axis) = static_cast<std::uint32_t>(sizes.grid.at(axis));
    work.workgroup.at(axis) = static_cast<std::uint32_t>(sizes.group.at(axis));
  }
  return work;
}

}  // namespace

Rig::State::State()
    : backend(ownMock()),
      launch(*backend.control->launch()),
      port(*reinterpret_cast<mock::TestPortFunction*>(::dlsym(RTLD_DEFAULT, mock::kTestPortSymbol))()) {
  port.onCompletion([this](const mock::Completion& completion) { observe(completion); });
}

void Rig::State::observe(const mock::Completion& completion) {
  ran.push_back(workOf(completion));
  if (bodies.empty() || ran.back().kind != Work::Kind::Dispatch) return;
  const KernelName name(completion.kernel);
  for (const auto& [pattern, body] : bodies) {
    if (name.matches(pattern))
      body(std::bit_cast<hsa_kernel_dispatch_packet_t>(
          AqlPacket{ran.back().packet}.asOrdinaryDispatch().words));
  }
}

void Rig::State::requireUnstarted(std::string_view function) const {
  if (port.isInitialized())
    throw Error(
        fmt::format("{} must come before the runtime starts, which the first HSA call does", function));
}

Rig::Rig(const char* abi) : state_(std::make_unique<State>()) {
  ::unsetenv(kToolListVariable);
  useAbi(abi);
}

Rig::Rig(unsigned amdExtension) : Rig(std::string(rocrWithAmdExtension(amdExtension).name).c_str()) {}

Rig::~Rig() { state_->port.onCompletion({}); }

void Rig::loadTool(const std::string& library) {
  state_->requireUnstarted("loadTool");
  if (::dlopen(library.c_str(), RTLD_NOW) == nullptr)
    throw Error(fmt::format("cannot load the tool {}: {}", library, ::dlerror()));
  // A client of rocprofiler-sdk never sees the table, so the test's headers need not decide its layout.
  if (!rocrNamed(state_->launch.abi).offersTableToRocprofilerRegister &&
      mock::ToolLoader::wantsRegistration({library}))
    state_->launch.abi = kDefaultRocr.name;
  state_->launch.tools.push_back(library);
  passOnToChildren(state_->launch);
}

void Rig::addTool(void (*onLoad)(), void (*onUnload)()) {
  state_->requireUnstarted("loadTool");
  state_->port.addTool(reinterpret_cast<mock::TestPort::OnLoad*>(onLoad), onUnload);
}

void Rig::loadAgent(const std::string& name, const std::string& outputFolder) {
  std::vector<std::string> choices;
  std::string library;
  for (const agents::AgentDescription& agent : agents::allAgents()) {
    if (agent.worksInTestKit && choices.emplace_back(agent.name) == name) library = agent.library();
  }
  if (library.empty())
    throw Error(fmt::format("loadAgent: '{}' is not one of {}", name, fmt::join(choices, ", ")));
  ::setenv(output::kOutputVariable, outputFolder.c_str(), 1);
  // As the first of its own roster, this process writes into the folder itself.
  ::setenv(output::kRosterVariable, outputFolder.c_str(), 1);
  std::filesystem::create_directories(outputFolder);
  std::filesystem::remove(std::filesystem::path(outputFolder) / output::kFirstInRoster);
  ::setenv(agents::kStableIdsVariable, "1", 1);
  loadTool(siblingLibrary(library));
}

void Rig::useDevice(const std::string& name, unsigned gpus) {
  state_->requireUnstarted("useDevice");
  if (!state_->launch.playback.empty()) throw Error("useDevice: playBack has chosen the recorded machine");
  if (gpus == 0 || gpus > mock::kMostGpus)
    throw Error(fmt::format("useDevice: there can be 1 to {} GPUs", mock::kMostGpus));
  const auto agents = mock::hostWith(name, gpus);
  if (!agents)
    throw Error(fmt::format("useDevice: '{}' is not one of {}", name, fmt::join(mock::deviceNames(), ", ")));
  state_->launch.machine = mock::packMachine(mock::buildMachine(*agents));
  passOnToChildren(state_->launch);
}

void Rig::playBack(const std::string& trace) {
  state_->requireUnstarted("playBack");
  harness::Playback playback = readingAt("playBack", [&] { return harness::readPlayback(trace); });
  for (const std::string& note : playback.notes) fmt::print(stderr, "hsareplay: {}\n", printable(note));
  for (const auto& [name, value] : playback.variables) ::setenv(name.c_str(), value.c_str(), 1);
  state_->launch.machine = mock::packMachine(playback.machine);
  state_->launch.playback = std::move(playback.recordings);
  passOnToChildren(state_->launch);
}

void Rig::useAbi(const std::string& version) {
  state_->requireUnstarted("useAbi");
  state_->launch.abi = readingAt("useAbi", [&] { return rocrNamed(version).name; });
  passOnToChildren(state_->launch);
}

void Rig::useScenario(const std::string& path) {
  state_->requireUnstarted("useScenario");
  state_->launch.script = harness::readScenario(path, state_->launch.script);
  state_->backend.control->setScript(state_->launch.script);
}

void Rig::useHostKernels(const std::string& library) {
  state_->requireUnstarted("useHostKernels");
  readingAt("useHostKernels", [&] { harness::addHostKernels(state_->launch.script, library); });
  state_->backend.control->setScript(state_->launch.script);
}

void Rig::useChecks(const std::string& list) {
  state_->requireUnstarted("useChecks");
  protocol::Script& script = state_->launch.script;
  script.checks = readingAt("useChecks", [&] { return harness::parseChecks(list, script.checks); });
  state_->backend.control->setScript(script);
}

void Rig::kernelsTake(const std::string& pattern, std::chrono::nanoseconds duration) {
  state_->requireUnstarted("kernelsTake");
  protocol::KernelRule& rule = state_->launch.script.kernels.emplace_back();
  rule.name = pattern;
  rule.duration = static_cast<Word>(std::max<std::int64_t>(duration.count(), 1));
  state_->backend.control->setScript(state_->launch.script);
}

void Rig::injectFault(const std::string& spec) {
  state_->port.addFault(state_->launch.script.faults.emplace_back(harness::parseFault(spec)));
}

void Rig::onKernel(const std::string& pattern,
                   std::function<void(const hsa_kernel_dispatch_packet_t&)> body) {
  state_->bodies.emplace_back(pattern, std::move(body));
}

void Rig::addKernel(const std::string& pattern, std::function<void(hsareplay_launch*)> body) {
  state_->port.addKernel({pattern, std::move(body)});
}

void Rig::expectVerdict(Verdict verdict, const std::string& words) { reportExpectation(verdict, words); }

void Rig::setHook(const std::string& function, mock::TestPort::Hook hook) {
  const Function* found = findFunction(function);
  if (found == nullptr)
    throw Error(fmt::format("{} is not in the API table, so it cannot be hooked", function));
  state_->port.setHook(found->id, std::move(hook));
}

void Rig::replay(const std::string& trace) {
  state_->requireUnstarted("replay");
  if (!state_->launch.playback.empty())
    throw Error("replay: playBack is for the test's own calls, and does not go with a replay");
  if (const protocol::Checks& checks = state_->launch.script.checks; checks.pointers || checks.races)
    throw Error("replay: of the checks, only leaks goes with a replay");
  state_->launch.script.hasKernelArguments = false;
  state_->backend.control->setScript(state_->launch.script);
  harness::showRecordedMachine(trace, state_->launch);
  passOnToChildren(state_->launch);
  const protocol::ProcessResult result =
      replay::replay(trace::TraceSource::open(trace::findOneTrace(trace)), state_->backend);
  if (result.verdict == protocol::Verdict::Ok) return;
  if (const std::optional<protocol::RunFile> run = protocol::RunFile::open())
    state_->backend.control->whileStill([&] { run->tell(result); });
  static_cast<void>(std::fflush(nullptr));
  ::_exit(1);
}

void Rig::shutDown() {
  releaseDevice();
  releaseHandlers();
  const std::lock_guard lock(state_->mutex);
  while (state_->port.isInitialized() && hsa_shut_down() == HSA_STATUS_SUCCESS) {
  }
  state_->isStarted = false;
  state_->gpus.clear();
  state_->kernels.clear();
}

void Rig::advance(std::chrono::nanoseconds time) { std::this_thread::sleep_for(time); }
void Rig::settle() { state_->port.settle(); }
void Rig::holdDevice() { state_->port.holdDevice(true); }
void Rig::releaseDevice() { state_->port.holdDevice(false); }
void Rig::holdHandlers() { state_->port.holdHandlers(true); }
void Rig::releaseHandlers() { state_->port.holdHandlers(false); }

bool Rig::stepDevice() {
  const bool hasStepped = state_->port.stepDevice();
  settle();
  return hasStepped;
}

std::vector<Work> Rig::ran() const { return state_->ran; }

std::vector<KernelRecord> Rig::kernelsThatRan() const {
  std::vector<KernelRecord> records;
  for (const Work& work : state_->ran) {
    if (work.kind == Work::Kind::Dispatch) records.push_back({work.kernel, work.start, work.end});
  }
  return records;
}

std::vector<LiveObject> Rig::liveObjects() const {
  std::vector<LiveObject> objects;
  for (const auto& [kind, origin, handle, bytes, createdBy] : state_->port.liveObjects()) {
    if (!state_->helpersObjects.contains(handle))
      objects.push_back({static_cast<LiveObject::Kind>(kind), static_cast<Work::Origin>(origin), handle,
                         bytes, std::string(describe(createdBy).name)});
  }
  return objects;
}

std::ostream& operator<<(std::ostream& out, const LiveObject& object) {
  constexpr const char* kKinds[] = {"signal", "queue", "memory"};
  return out << fmt::format("the {}'s {} {:#x}{} from {}", nameOf(static_cast<trace::Origin>(object.origin)),
                            kKinds[static_cast<int>(object.kind)], object.handle,
                            object.bytes != 0 ? fmt::format(" of {} bytes", object.bytes) : "",
                            object.createdBy);
}

bool operator==(const KernelRecord& one, const KernelRecord& other) {
  return one.name == other.name && one.start == other.start && one.end == other.end;
}

std::ostream& operator<<(std::ostream& out, const KernelRecord& record) {
  return out << record.name << " from " << record.start << " to " << record.end;
}

std::ostream& operator<<(std::ostream& out, const Work& work) {
  constexpr const char* kKinds[] = {"dispatch", "barrier_and", "barrier_or", "vendor packet", "copy"};
  constexpr const char* kOwners[] = {"the program's", "the tool's", "the runtime's"};
  out << kOwners[static_cast<int>(work.origin)] << ' ' << kKinds[static_cast<int>(work.kind)] << ' '
      << work.index;
  if (work.kind == Work::Kind::Dispatch)
    out << fmt::format(" of {}, grid {}", work.kernel, fmt::join(work.grid, "x"));
  if (work.kind == Work::Kind::Copy) out << " of " << work.bytes << " bytes";
  if (!work.dependencies.empty()) out << fmt::format(", after {:#x}", fmt::join(work.dependencies, " and "));
  return work.completion != 0 ? out << fmt::format(", completing {:#x}", work.completion) : out;
}

}  // namespace hsareplay::kit
