#include "harness/launch/machine_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hsa/hsa.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "mock_hsa/machine/devices.h"
#include "mock_hsa/machine/rocminfo.h"
#include "mock_hsa/machine/rocr_choice.h"
#include "mock_hsa/process/launch.h"
#include "trace/format/job_traces.h"
#include "trace/format/trace_reader.h"

namespace hsareplay::harness {
namespace {

void refuseChoice(const trace::JobChoice& choice) {
  if (choice.rank || choice.run)
    throw Error(fmt::format("{} picks from a job's folder, and --device names none",
                            choice.rank ? "--rank" : "--run"));
}

}  // namespace

trace::Machine machineInFile(const std::string& path, const trace::JobChoice& choice) {
  const trace::Preamble preamble;
  const std::string_view magic = textOf(bytesOf(std::span(&preamble.magic, 1)));
  std::string start(magic.size(), '\0');
  std::ifstream file(path);
  if (!file) throw systemError("cannot open " + path);
  start.resize(static_cast<std::size_t>(file.read(start.data(), std::ssize(start)).gcount()));
  if (std::filesystem::is_directory(path) || start == magic) {
    const trace::TraceSource source =
        trace::TraceSource::open(trace::JobTraces(path, choice).processes().front().path);
    trace::TraceReader reader(source);
    trace::Machine machine;
    for (const trace::Event* event = reader.next(); event != nullptr && !machine.isClosed();
         event = reader.next())
      machine.observe(*event);
    if (machine.entities.empty()) throw Error(path + " ends before it describes its machine");
    return machine;
  }
  refuseChoice(choice);
  std::ostringstream rest;
  rest << file.rdbuf();
  const std::string text = start + rest.str();
  trace::Machine machine = mock::buildMachine(mock::parseRocminfo(text, path));
  const RocrVersion& rocr = mock::rocrOfRocminfo(text);
  if (&rocr == &kDefaultRocr) return machine;
  return mock::asSeenBy(rocr, std::move(machine));
}

void showRecordedMachine(const std::string& trace, protocol::Launch& launch) {
  try {
    launch.machine = mock::packMachine(machineInFile(trace));
  } catch (const Error&) {
    launch.machine.clear();  // The engine will say what is wrong with the trace.
  }
}

trace::Machine machineFor(const MachineArguments& arguments) {
  const std::string device = arguments.device.empty() ? std::string(mock::kDefaultDevice) : arguments.device;
  if (arguments.gpus > mock::kMostGpus || arguments.gpus == 0)
    throw Error(fmt::format("--gpus: must be from 1 to {}", mock::kMostGpus));
  if (const auto agents = mock::hostWith(device, arguments.gpus.value_or(1))) {
    refuseChoice(arguments.choice);
    return mock::buildMachine(*agents);
  }
  if (std::error_code ignored; !std::filesystem::exists(device, ignored)) {
    throw Error(fmt::format("--device: '{}' is not a file, nor one of {}", device,
                            fmt::join(mock::deviceNames(), ", ")));
  }
  if (arguments.gpus)
    throw Error("--gpus: a file gives the whole machine, so it goes with a device's name only");
  return machineInFile(device, arguments.choice);
}

std::vector<std::string> gpusOf(const trace::Machine& machine) {
  std::vector<std::string> names;
  for (const fb::EntityT& entity : machine.entities) {
    const auto attribute = [&](Word id) { return trace::attributeOf(entity, id).value_or(Bytes{}); };
    if (trace::domainOf(entity) == Domain::Agent &&
        elementOf(attribute(HSA_AGENT_INFO_DEVICE), Type::U32) == HSA_DEVICE_TYPE_GPU)
      names.emplace_back(stringOf(attribute(HSA_AGENT_INFO_NAME)));
  }
  return names;
}

std::vector<std::string> gpuNamesOf(const trace::Machine& machine) {
  std::vector<std::string> names;
  for (const std::string& name : gpusOf(machine)) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

}  // namespace hsareplay::harness
