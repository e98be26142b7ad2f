#include "harness/launch/launch_plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <memory>

#include "agents/agent_list.h"
#include "agents/base/common_settings.h"
#include "agents/counters/passes.h"
#include "capture/handshake.h"
#include "diagnosis/recorded/trace_diagnosis.h"
#include "harness/explore/schedule_file.h"
#include "harness/launch/installation.h"
#include "harness/launch/job_replay.h"
#include "harness/launch/machine_choice.h"
#include "harness/launch/playback.h"
#include "harness/launch/replay_process.h"
#include "harness/scenario/script_input.h"
#include "mock_hsa/process/launch.h"
#include "os/temporary_folder.h"
#include "os/text/bad_input.h"
#include "os/text/quantities.h"
#include "output/output_folder.h"
#include "rocm/aqlprofile.h"
#include "rocm/tools/tool_list.h"
#include "trace/format/job_traces.h"
#include "trace/format/trace_reader.h"

namespace hsareplay::harness {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSchedulerLibrary = "libhsareplay-scheduler.so";

// The program may change its folder. A name that is no file here is for the loader to search.
std::string toolPath(const std::string& tool) {
  if (tool.empty() || tool.find('\n') != std::string::npos)
    throw Error("--tool: '" + tool + "' cannot be a library's name");
  std::error_code ignored;
  return fs::exists(tool, ignored) ? fs::absolute(tool).string() : tool;
}

std::string mockFolder() {
  return listablePath(fs::path(libraryPath("libhsa-runtime64.so.1")).parent_path());
}

Supervised supervisedWith(const RunOptions& options) {
  Supervised supervised;
  if (options.seed) supervised.schedule = protocol::Schedule{*options.seed};
  if (!options.schedule.empty()) supervised.schedule = readSchedule(options.schedule);
  for (const std::string& tool : options.tools) supervised.launch.tools.push_back(toolPath(tool));
  protocol::Script& script = supervised.launch.script;
  for (const std::string& fault : options.faults) script.faults.push_back(parseFault(fault));
  for (const std::string& library : options.hostKernels)
    readingAt("--host-kernels", [&] { addHostKernels(script, library); });
  if (!options.scenario.empty()) script = readScenario(options.scenario, script);
  if (!options.counterValues.empty()) script.measured = readCounterValues(options.counterValues);
  script.checksProtocol = !options.noChecks;
  if (!options.checks.empty())
    script.checks = readingAt("--check", [&] { return parseChecks(options.checks); });
  script.hangTimeout = timeOption("--hang-timeout", options.hangTimeout);
  return supervised;
}

void checkScenarioCounters(const protocol::Script& script, const RunOptions& options,
                           const agents::GpuNames& gpuNames) {
  const agents::CounterSettings settings{.definitions = agents::counterDefinitionsIn(options.agentSettings)};
  std::optional<agents::CounterPlan> plan;
  for (const protocol::KernelRule& rule : script.kernels) {
    for (const auto& [name, value] : rule.counters) {
      if (!plan) plan.emplace(agents::CounterList::read(settings), gpuNames());
      plan->check({name, rule.source + ": "});
    }
  }
}

void refuseMockOptions(const ReplayArguments& arguments) {
  const RunOptions& options = arguments.options;
  const std::pair<const char*, bool> given[] = {{"--fault", !options.faults.empty()},
                                                {"--scenario", !options.scenario.empty()},
                                                {"--host-kernels", !options.hostKernels.empty()},
                                                {"--counter-values", !options.counterValues.empty()},
                                                {"--check", !options.checks.empty()},
                                                {"--seed", options.seed.has_value()},
                                                {"--schedule", !options.schedule.empty()},
                                                {"--abi", !arguments.abi.empty()}};
  for (const auto& [option, isGiven] : given) {
    if (isGiven) throw Error(fmt::format("{} is for the mock, and does not go with --backend rocr", option));
  }
}

// A replay has stand-ins for the program's code and memory, and waits of its own between the recorded calls.
void refuseChecksOfProgram(const protocol::Checks& checks, const RunOptions& options) {
  if (checks.pointers || checks.races || (checks.leaks && !attachesTools(options)))
    throw Error(
        "--check: a replay can check only the leaks of a --tool. To check the program, run it: hsareplay run "
        "--check " +
        options.checks + " -- CMD");
}

void diagnoseRecording(const std::string& folder, diagnosis::Report& report, pid_t process) {
  try {
    for (const std::string& path : trace::findTraces(folder)) {
      const trace::TraceSource source = trace::TraceSource::open(path);
      if (trace::TraceReader(source).header().pid != static_cast<std::uint32_t>(process)) continue;
      const diagnosis::LiveProcess live(process);
      diagnosis::Report found = diagnosis::diagnoseTrace(source, &live);
      if (found.verdict != protocol::Verdict::Hang) return;
      report.brief = std::move(found.brief);
      report.message = std::move(found.message);
      report.cause = found.cause;
      report.waits = std::move(found.waits);
      report.backtraces = std::move(found.backtraces);
      report.notes.emplace_back(
          "threads and events are numbered as they came in this replay, not as in the trace");
    }
  } catch (const Error& error) {
    report.notes.push_back(std::string("the replay's own recording is of no use: ") + error.what());
  }
}

// Puts the tools into HSA_TOOLS_LIB. ROCr cannot say who waits for whom, so the replay is itself recorded,
// into a folder that lasts as long as `supervised` and its copies. Throws Error.
void prepareForRocr(Supervised& supervised) {
  Variables& variables = supervised.variables;
  std::vector<std::string> tools = listedTools();
  const std::vector<std::string>& added = supervised.launch.tools;
  // If somebody else is recording this replay, their upper tap stays last.
  const bool isRecorded =
      std::getenv(capture::kRecorderVariable) != nullptr || std::getenv(capture::kFolderVariable) != nullptr;
  tools.insert(isRecorded && !tools.empty() ? tools.end() - 1 : tools.begin(), added.begin(), added.end());
  variables[kToolListVariable] = toolListText(isRecorded ? tools : betweenCaptureTaps(tools));
  // Otherwise ROCr ignores that list in a process that has a client of rocprofiler-sdk.
  variables["HSA_TOOLS_ROCPROFILER_V1_TOOLS"] = "1";
  if (isRecorded) return;
  const auto folder = std::make_shared<TemporaryFolder>();
  variables[capture::kFolderVariable] = folder->path();
  variables[capture::kKeepLastVariable] = "16M";
  supervised.diagnose = [folder](diagnosis::Report& report, pid_t process) {
    diagnoseRecording(folder->path(), report, process);
  };
}

// A rank that was killed as it started has no machine.
std::vector<std::string> gpuNamesInJob(const trace::JobTraces& job) {
  std::vector<std::string> names;
  for (const trace::ProcessTrace& process : job.processes()) {
    try {
      for (const std::string& name : gpuNamesOf(machineInFile(process.path))) {
        if (std::ranges::count(names, name) == 0) names.push_back(name);
      }
    } catch (const Error&) {
      if (names.empty() && &process == &job.processes().back()) throw;
    }
  }
  return names;
}

void addAgents(LaunchPlan& plan, const RunOptions& options, const agents::GpuNames& gpuNames) {
  Supervised& supervised = plan.supervised;
  checkScenarioCounters(supervised.launch.script, options, gpuNames);
  plan.agents = agents::setUpAgents(options.agents, options.agentSettings, gpuNames);
  Variables& variables = supervised.variables;
  variables.insert(plan.agents.variables.begin(), plan.agents.variables.end());
  if (!plan.hasAgents()) return;
  variables[output::kOutputVariable] = output::kNoOutput;
  if (supervised.schedule) variables[agents::kStableIdsVariable] = "1";
  supervised.awaitedDispatch = plan.agents.awaitedDispatch;
  for (const std::string& tool : plan.agents.hsaTools) supervised.launch.tools.push_back(libraryPath(tool));
  std::vector<std::string> layers = plan.agents.openClLayers;
  for (std::string& layer : layers) layer = listablePath(libraryPath(layer));
  if (!layers.empty())
    variables["OPENCL_LAYERS"] = appendedTo("OPENCL_LAYERS", fmt::format("{}", fmt::join(layers, ":")));
}

LaunchPlan planOnChosenMachine(const RunArguments& arguments) {
  const trace::Machine machine = machineFor(arguments.machine);
  LaunchPlan plan{supervisedWith(arguments.options)};
  plan.supervised.launch.machine = mock::packMachine(machine);
  addAgents(plan, arguments.options, [&] { return gpuNamesOf(machine); });
  plan.input = arguments.machine.device;
  return plan;
}

LaunchPlan planPlayback(const RunArguments& arguments) {
  if (!arguments.machine.device.empty() || arguments.machine.gpus)
    throw Error(fmt::format("--from gives the recorded machine, so it does not go with {}",
                            arguments.machine.device.empty() ? "--gpus" : "--device"));
  Playback playback = readPlayback(arguments.from, arguments.machine.choice);
  LaunchPlan plan{supervisedWith(arguments.options)};
  plan.supervised.launch.machine = mock::packMachine(playback.machine);
  plan.supervised.launch.playback = std::move(playback.recordings);
  plan.supervised.variables.merge(playback.variables);
  addAgents(plan, arguments.options, [&] { return playback.gpuNames; });
  plan.notes = std::move(playback.notes);
  return plan;
}

}  // namespace

bool attachesTools(const RunOptions& options) {
  return !options.tools.empty() || !agents::chooseAgents(options.agents, options.agentSettings).empty();
}

Word timeOption(const char* option, const std::string& value) {
  return value.empty() ? 0 : std::max<Word>(readingAt(option, [&] { return parseTime(value); }), 1);
}

LaunchPlan planLaunch(const RunArguments& arguments) {
  LaunchPlan plan = arguments.from.empty() ? planOnChosenMachine(arguments) : planPlayback(arguments);
  plan.supervised.launch.abi = arguments.machine.abi;
  const std::string folder = mockFolder();
  // Preloaded, because HIP's RPATH outranks LD_LIBRARY_PATH; on that path too, because OpenMP opens the
  // library by its unversioned name. What the user preloads stays in front.
  std::string preload =
      fmt::format("{0}/libhsareplay-driver.so:{0}/libhsa-runtime64.so.1:{0}/{1}", folder, kSpanLibrary);
  if (plan.supervised.schedule) preload = fmt::format("{}/{}:{}", folder, kSchedulerLibrary, preload);
  // A profiler's RPATH, too, would find AMD's library.
  preload += fmt::format(":{}/{}", folder, aqlprofile::kLibrary);
  // For a program that calls the entry points that stop and resume profiling.
  if (plan.hasAgents()) preload += fmt::format(":{}/libhsareplay-switch.so", folder);
  Variables& variables = plan.supervised.variables;
  variables["LD_PRELOAD"] = appendedTo("LD_PRELOAD", preload);
  // AddressSanitizer wants to be the first library, but it still gets the calls that it needs.
  variables["ASAN_OPTIONS"] = prependedTo("ASAN_OPTIONS", "verify_asan_link_order=0");
  variables["LD_LIBRARY_PATH"] = prependedTo("LD_LIBRARY_PATH", folder);
  variables["PATH"] = prependedTo("PATH", folder + "/bin");
  plan.supervised.command = arguments.command;
  plan.supervised.timeLimit = timeOption("--time-limit", arguments.timeLimit);
  return plan;
}

LaunchPlan planLaunch(const ReplayArguments& arguments, const trace::JobTraces& job) {
  const bool onMock = arguments.backend == "mock";
  if (!onMock) refuseMockOptions(arguments);
  if (arguments.recordedTool && attachesTools(arguments.options))
    throw Error(
        fmt::format("--recorded-tool plays what the recorded tool did, so {} cannot take its place as well",
                    arguments.options.tools.empty() ? "--agent" : "--tool"));
  for (const auto* agent : agents::chooseAgents(arguments.options.agents, arguments.options.agentSettings)) {
    if (agent->api == agents::AgentDescription::Api::OpenCl)
      throw Error(fmt::format(
          "--agent {0}: a trace holds no OpenCL calls; use hsareplay run --agent {0} -- CMD", agent->name));
  }

  LaunchPlan plan{supervisedWith(arguments.options)};
  refuseChecksOfProgram(plan.supervised.launch.script.checks, arguments.options);
  const trace::ProcessTrace& first = job.processes().front();
  const std::string& path = first.path;
  plan.input = path;
  if (onMock && !plan.supervised.schedule) plan.supervised.schedule.emplace();
  protocol::Launch::Replay& replay = plan.supervised.launch.replay.emplace(protocol::Launch::Replay{
      path, !onMock, arguments.recordedTool, {first.rank(), first.header.world_size}});
  if (job.processes().size() > 1) addJob(plan.supervised, replay, job);
  plan.supervised.launch.abi = arguments.abi;
  plan.supervised.launch.script.hasKernelArguments = arguments.kernels == "recorded";
  if (const protocol::Script& script = plan.supervised.launch.script;
      hasHostKernels(script) && !script.hasKernelArguments)
    throw Error(
        "host kernels need the recorded kernels and their arguments: record --with code,kernargs,data, and "
        "replay with --kernels recorded");
  addAgents(plan, arguments.options, [&] { return gpuNamesInJob(job); });
  Variables& variables = plan.supervised.variables;
  variables[agents::kSubjectVariable] = fs::path(path).filename();
  plan.supervised.command = {ownPath(), kReplayProcessVerb};
  if (!onMock) {
    prepareForRocr(plan.supervised);
    return plan;
  }
  showRecordedMachine(path, plan.supervised.launch);
  variables["LD_PRELOAD"] = appendedTo(
      "LD_PRELOAD", fmt::format("{0}/{1}:{0}/{2}", mockFolder(), kSchedulerLibrary, aqlprofile::kLibrary));
  // For the mock dbgapi.
  variables["LD_LIBRARY_PATH"] = prependedTo("LD_LIBRARY_PATH", mockFolder());
  return plan;
}

}  // namespace hsareplay::harness
