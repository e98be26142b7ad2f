#include "cli/launch.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "cli/installation.h"
#include "mock_hsa/launch.h"
#include "mock_hsa/machine/devices.h"
#include "mock_hsa/machine/rocminfo.h"
#include "replay/explore/schedule_file.h"
#include "replay/script/fault_spec.h"
#include "replay/script/quantities.h"
#include "replay/script/scenario_file.h"
#include "trace/trace_reader.h"

namespace hsareplay::cli {
namespace {

namespace fs = std::filesystem;

trace::Machine machineInFile(const std::string& path) {
  const trace::Preamble preamble;
  const std::string_view magic = trace::textOf(trace::bytesOf(std::span(&preamble.magic, 1)));
  std::string start(magic.size(), '\0');
  std::ifstream file(path);
  if (!file) throw systemError("cannot open " + path);
  start.resize(static_cast<std::size_t>(file.read(start.data(), std::ssize(start)).gcount()));
  if (fs::is_directory(path) || start == magic) {
    const trace::TraceSource source = trace::TraceSource::open(trace::findOneTrace(path));
    trace::TraceReader reader(source);
    trace::Machine machine;
    for (const trace::Event* event = reader.next(); event != nullptr && !machine.isClosed();
         event = reader.next())
      machine.observe(*event);
    if (machine.entities.empty()) throw Error(path + " ends before it describes its machine");
    return machine;
  }
  std::ostringstream rest;
  rest << file.rdbuf();
  return mock::buildMachine(mock::parseRocminfo(start + rest.str(), path));
}

trace::Machine machineFor(const MachineArguments& arguments) {
  const std::string device = arguments.device.empty() ? std::string(mock::kDefaultDevice) : arguments.device;
  if (arguments.gpus > mock::kMostGpus || arguments.gpus == 0)
    throw Error(fmt::format("--gpus: must be from 1 to {}", mock::kMostGpus));
  if (const auto agents = mock::hostWith(device, arguments.gpus.value_or(1)))
    return mock::buildMachine(*agents);
  if (std::error_code ignored; !fs::exists(device, ignored)) {
    throw Error(fmt::format("--device: '{}' is not a file, nor one of {}", device,
                            fmt::join(mock::deviceNames(), ", ")));
  }
  if (arguments.gpus)
    throw Error("--gpus: a file gives the whole machine, so it goes with a device's name only");
  return machineInFile(device);
}

constexpr const char* kSchedulerLibrary = "libhsareplay-scheduler.so";

replay::Supervised supervisedWith(const RunOptions& options) {
  replay::Supervised supervised;
  if (options.seed) supervised.schedule = mock::Schedule{*options.seed};
  if (!options.schedule.empty()) supervised.schedule = replay::readSchedule(options.schedule);
  supervised.variables[mock::kToolsVariable] = toolList(options.tools);
  mock::Script& script = supervised.script;
  for (const std::string& fault : options.faults) script.faults.push_back(replay::parseFault(fault));
  if (!options.scenario.empty()) script.kernels = replay::readScenario(options.scenario);
  script.checksProtocol = !options.noChecks;
  script.hangTimeout = timeOption("--hang-timeout", options.hangTimeout);
  return supervised;
}

std::string forShell(const std::string& word) {
  const auto isPlain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("_-+=:,./@%", c) != nullptr;
  };
  if (!word.empty() && std::ranges::all_of(word, isPlain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

std::string optionText(const char* option, const std::string& value) {
  return value.empty() ? "" : fmt::format(" {} {}", option, forShell(value));
}

std::string optionsText(const RunOptions& options) {
  std::string text;
  for (const std::string& tool : options.tools) text += optionText("--tool", tool);
  for (const std::string& fault : options.faults) text += optionText("--fault", fault);
  return text + optionText("--scenario", options.scenario) +
         optionText("--hang-timeout", options.hangTimeout) + (options.noChecks ? " --no-checks" : "") +
         optionText("--seed", options.seed ? std::to_string(*options.seed) : "") +
         optionText("--schedule", options.schedule);
}

}  // namespace

trace::Word timeOption(const char* option, const std::string& value) {
  try {
    return value.empty() ? 0 : std::max<trace::Word>(replay::parseTime(value), 1);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", option, error.what()));
  }
}

std::string commandLineOf(const RunArguments& arguments) {
  const auto& [device, gpus, abi] = arguments.machine;
  std::string text = forShell(program_invocation_name) + " run" + optionText("--device", device) +
                     optionText("--gpus", gpus ? std::to_string(*gpus) : "") + optionText("--abi", abi) +
                     optionsText(arguments.options) + " --";
  for (const std::string& word : arguments.command) text += ' ' + forShell(word);
  return text;
}

std::string commandLineOf(const ReplayArguments& arguments) {
  return fmt::format("{} replay {}{}{}", forShell(program_invocation_name), forShell(arguments.trace),
                     arguments.recordedTool ? " --recorded-tool" : "", optionsText(arguments.options));
}

Launch launchOf(const RunArguments& arguments) {
  Launch launch{supervisedWith(arguments.options), mock::shareMachine(machineFor(arguments.machine))};
  if (!arguments.options.report.empty())
    checkOutputPath(arguments.options.report, "report", arguments.machine.device);
  const std::string folder = listablePath(fs::path(libraryPath("libhsa-runtime64.so.1")).parent_path());
  // Preloaded, because HIP's RPATH outranks LD_LIBRARY_PATH; on that path too, because OpenMP opens the
  // library by its unversioned name. What the user preloads stays in front.
  std::string preload = fmt::format("{0}/libhsareplay-driver.so:{0}/libhsa-runtime64.so.1", folder);
  if (launch.supervised.schedule) preload = fmt::format("{}/{}:{}", folder, kSchedulerLibrary, preload);
  std::map<std::string, std::string>& variables = launch.supervised.variables;
  variables["LD_PRELOAD"] = appendedTo("LD_PRELOAD", preload);
  variables["LD_LIBRARY_PATH"] = prependedTo("LD_LIBRARY_PATH", folder);
  variables["PATH"] = prependedTo("PATH", folder + "/bin");
  variables[mock::kMachineVariable] = launch.machine.name();
  if (!arguments.machine.abi.empty()) variables[mock::kAbiVariable] = arguments.machine.abi;
  launch.supervised.command = arguments.command;
  return launch;
}

Launch launchOf(const ReplayArguments& arguments) {
  if (arguments.recordedTool && !arguments.options.tools.empty())
    throw Error("--recorded-tool plays what the recorded tool did, so --tool cannot take its place as well");

  Launch launch{supervisedWith(arguments.options), {}};
  const std::string path = trace::TraceSource::open(trace::findOneTrace(arguments.trace)).name();
  if (!arguments.options.report.empty()) checkOutputPath(arguments.options.report, "report", path);
  if (!launch.supervised.schedule) launch.supervised.schedule.emplace();
  launch.supervised.replays = true;
  launch.supervised.variables["LD_PRELOAD"] =
      appendedTo("LD_PRELOAD", listablePath(libraryPath(kSchedulerLibrary)));
  launch.supervised.command = {ownPath(), kEngineVerb, path};
  if (arguments.recordedTool) launch.supervised.command.emplace_back(kRecordedToolFlag);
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

void writeOutput(const std::string& path, const std::string& what, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text << std::flush)) throw systemError(fmt::format("cannot write the {} {}", what, path));
}

}  // namespace hsareplay::cli
