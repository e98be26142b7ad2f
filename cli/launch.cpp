#include "cli/launch.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "agents/base/settings.h"
#include "cli/agent_setup.h"
#include "cli/installation.h"
#include "cli/machine_choice.h"
#include "harness/explore/schedule_file.h"
#include "harness/scenario/counter_values_file.h"
#include "harness/scenario/fault_spec.h"
#include "harness/scenario/scenario_file.h"
#include "mock_hsa/process/launch.h"
#include "os/text/quantities.h"
#include "trace/format/trace_reader.h"

namespace hsareplay::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSchedulerLibrary = "libhsareplay-scheduler.so";

std::string mockFolder() {
  return listablePath(fs::path(libraryPath("libhsa-runtime64.so.1")).parent_path());
}

harness::Supervised supervisedWith(const RunOptions& options) {
  harness::Supervised supervised;
  if (options.seed) supervised.schedule = protocol::Schedule{*options.seed};
  if (!options.schedule.empty()) supervised.schedule = harness::readSchedule(options.schedule);
  supervised.variables[mock::kToolsVariable] = toolList(options.tools);
  protocol::Script& script = supervised.script;
  for (const std::string& fault : options.faults) script.faults.push_back(harness::parseFault(fault));
  if (!options.scenario.empty()) script.kernels = harness::readScenario(options.scenario);
  if (!options.counterValues.empty()) script.measured = harness::readCounterValues(options.counterValues);
  script.checksProtocol = !options.noChecks;
  script.hangTimeout = timeOption("--hang-timeout", options.hangTimeout);
  return supervised;
}

}  // namespace

Word timeOption(const char* option, const std::string& value) {
  try {
    return value.empty() ? 0 : std::max<Word>(parseTime(value), 1);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", option, error.what()));
  }
}

Launch launchOf(const RunArguments& arguments) {
  const trace::Machine machine = machineFor(arguments.machine);
  Launch launch{supervisedWith(arguments.options), mock::shareMachine(machine)};
  launch.passes = addAgents(launch.supervised, arguments.options, [&] { return gpuNamesOf(machine); });
  if (!arguments.options.report.empty())
    checkOutputPath(arguments.options.report, "report", arguments.machine.device);
  const std::string folder = mockFolder();
  // Preloaded, because HIP's RPATH outranks LD_LIBRARY_PATH; on that path too, because OpenMP opens the
  // library by its unversioned name. What the user preloads stays in front.
  std::string preload = fmt::format("{0}/libhsareplay-driver.so:{0}/libhsa-runtime64.so.1", folder);
  if (launch.supervised.schedule) preload = fmt::format("{}/{}:{}", folder, kSchedulerLibrary, preload);
  // For a program that calls the entry points that stop and resume profiling.
  if (!agentsOf(arguments.options).empty()) preload += fmt::format(":{}/libhsareplay-switch.so", folder);
  std::map<std::string, std::string>& variables = launch.supervised.variables;
  variables["LD_PRELOAD"] = appendedTo("LD_PRELOAD", preload);
  // AddressSanitizer wants to be the first library, but it still gets the calls that it needs.
  variables["ASAN_OPTIONS"] = prependedTo("ASAN_OPTIONS", "verify_asan_link_order=0");
  variables["LD_LIBRARY_PATH"] = prependedTo("LD_LIBRARY_PATH", folder);
  variables["PATH"] = prependedTo("PATH", folder + "/bin");
  variables[mock::kMachineVariable] = launch.machine.name();
  if (!arguments.machine.abi.empty()) variables[mock::kAbiVariable] = arguments.machine.abi;
  launch.supervised.command = arguments.command;
  return launch;
}

Launch launchOf(const ReplayArguments& arguments) {
  if (arguments.recordedTool && attachesTools(arguments.options))
    throw Error(
        fmt::format("--recorded-tool plays what the recorded tool did, so {} cannot take its place as well",
                    arguments.options.tools.empty() ? "--agent" : "--tool"));
  if (std::ranges::count(arguments.options.agents, "opencl") > 0)
    throw Error("--agent opencl: a trace holds no OpenCL calls; use hsareplay run --agent opencl -- CMD");

  Launch launch{supervisedWith(arguments.options), {}};
  const std::string path = trace::TraceSource::open(trace::findOneTrace(arguments.trace)).name();
  if (!arguments.options.report.empty()) checkOutputPath(arguments.options.report, "report", path);
  const bool onMock = arguments.backend == "mock";
  if (onMock && !launch.supervised.schedule) launch.supervised.schedule.emplace();
  launch.supervised.replays = true;
  launch.supervised.script.hasKernelArguments = arguments.kernels == "recorded";
  launch.passes =
      addAgents(launch.supervised, arguments.options, [&] { return gpuNamesOf(machineInFile(path)); });
  launch.supervised.variables[agents::kSubjectVariable] = fs::path(path).filename();
  std::vector<std::string>& command = launch.supervised.command = {ownPath(), kEngineVerb, path};
  if (arguments.recordedTool) command.emplace_back(kRecordedToolFlag);
  if (arguments.kernels == "recorded") command.emplace_back(kRecordedKernelsFlag);
  if (!onMock) {
    command.emplace_back(kRocrFlag);
    return launch;
  }
  launch.supervised.variables[mock::kAbiVariable] = arguments.abi;
  launch.supervised.variables["LD_PRELOAD"] =
      appendedTo("LD_PRELOAD", listablePath(libraryPath(kSchedulerLibrary)));
  // For the mock dbgapi.
  launch.supervised.variables["LD_LIBRARY_PATH"] = prependedTo("LD_LIBRARY_PATH", mockFolder());
  return launch;
}

void checkOutputPath(const std::string& path, const std::string& what, const std::string& input) {
  std::error_code ignored;
  if (fs::equivalent(path, input, ignored))
    throw Error(fmt::format("the {} would overwrite the trace {}", what, input));
  const std::string doing = fmt::format("cannot write the {} {}", what, path);
  if (fs::is_directory(path, ignored)) throw systemError(doing, EISDIR);
  const fs::path target = fs::exists(path, ignored) ? fs::path(path) : fs::absolute(path).parent_path();
  if (::access(target.c_str(), W_OK) != 0) throw systemError(doing);
}

void prepareFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw systemError("cannot create the folder " + folder, error.value());
  if (::access(folder.c_str(), W_OK | X_OK) != 0) throw systemError("cannot write to the folder " + folder);
}

void writeOutput(const std::string& path, const std::string& what, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text << std::flush)) throw systemError(fmt::format("cannot write the {} {}", what, path));
}

}  // namespace hsareplay::cli
