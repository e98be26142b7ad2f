#include <fmt/format.h>
#include <poll.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "capture/recorder/child.h"
#include "cli/installation.h"
#include "cli/verbs.h"
#include "mock_hsa/launch.h"
#include "mock_hsa/machine/devices.h"
#include "mock_hsa/machine/rocminfo.h"
#include "trace/summary.h"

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
    trace::Machine machine = summarize(trace::TraceSource::open(trace::findOneTrace(path))).machine;
    if (machine.entities.empty()) throw Error(path + " ends before it describes its machine");
    return machine;
  }
  std::ostringstream rest;
  rest << file.rdbuf();
  return mock::buildMachine(mock::parseRocminfo(start + rest.str(), path));
}

trace::Machine machineFor(const RunArguments& arguments) {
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

std::string prepended(const std::string& entry, const char* variable) {
  const char* existing = std::getenv(variable);
  return existing != nullptr && *existing != '\0' ? entry + ':' + existing : entry;
}

}  // namespace

int run(const RunArguments& arguments) {
  const trace::File machine = mock::shareMachine(machineFor(arguments));
  const std::string folder = listablePath(fs::path(libraryPath("libhsa-runtime64.so.1")).parent_path());
  // Preloaded, because HIP's RPATH outranks LD_LIBRARY_PATH; on that path too, because OpenMP opens the
  // library by its unversioned name. What the user preloads stays in front.
  std::string preload = fmt::format("{0}/libhsareplay-driver.so:{0}/libhsa-runtime64.so.1", folder);
  if (const char* existing = std::getenv("LD_PRELOAD"); existing != nullptr && *existing != '\0')
    preload = fmt::format("{}:{}", existing, preload);
  std::map<std::string, std::string> variables{{"LD_PRELOAD", preload},
                                               {"LD_LIBRARY_PATH", prepended(folder, "LD_LIBRARY_PATH")},
                                               {"PATH", prepended(folder + "/bin", "PATH")},
                                               {mock::kMachineVariable, machine.name()},
                                               {mock::kToolsVariable, toolList(arguments.tools)}};
  if (!arguments.abi.empty()) variables[mock::kAbiVariable] = arguments.abi;

  capture::Child child(arguments.command, variables);
  while (!child.waitStatus()) {
    pollfd signals{child.descriptor(), POLLIN, 0};
    ::poll(&signals, 1, -1);
    child.handleSignals();
  }
  return capture::exitStatusOf(child.waitStatus().value_or(0));
}

}  // namespace hsareplay::cli
