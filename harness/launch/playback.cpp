#include "harness/launch/playback.h"

#include <fmt/core.h>

#include <filesystem>

#include "diagnosis/recorded/unfinished_work.h"
#include "harness/launch/machine_choice.h"
#include "mock_hsa/process/launch.h"
#include "trace/format/contents.h"
#include "trace/format/job_traces.h"
#include "trace/format/switches.h"

namespace hsareplay::harness {
namespace {

void requireResults(const trace::ProcessTrace& process) {
  const fb::HeaderT& header = process.header;
  if (header.anonymized)
    throw Error(process.path +
                " is anonymized, which removes all results; playback needs the original trace");
  if (!trace::has(header.contents, fb::Contents::Results))
    throw Error(process.path +
                " holds no results; record them on a GPU with: hsareplay record --with results -- CMD");
  if (header.first_event > 0)
    throw Error(
        fmt::format("{} lacks its first {} events, which trim or --keep-last dropped; playback needs "
                    "a trace from the program's start",
                    process.path, header.first_event));
}

Variables switchesSharedBy(const std::vector<trace::ProcessTrace>& processes) {
  Variables shared = trace::switchesOf(processes.front().header);
  for (const trace::ProcessTrace& process : processes) {
    const Variables own = trace::switchesOf(process.header);
    std::erase_if(shared, [&](const auto& variable) {
      return !own.contains(variable.first) || own.at(variable.first) != variable.second;
    });
  }
  return shared;
}

// A rank that was killed as it started has no machine, and gets that of another.
void addMachines(Playback& playback) {
  std::vector<Buffer> first;
  for (protocol::Launch::Recording& recording : playback.recordings) {
    trace::Machine machine;
    try {
      machine = machineInFile(recording.trace);
    } catch (const Error&) {
      if (first.empty() && &recording == &playback.recordings.back()) throw;
      continue;
    }
    for (const std::string& name : gpuNamesOf(machine)) {
      if (std::ranges::count(playback.gpuNames, name) == 0) playback.gpuNames.push_back(name);
    }
    std::vector<Buffer> packed = mock::packMachine(machine);
    if (first.empty()) {
      first = std::move(packed);
      playback.machine = std::move(machine);
    } else if (packed != first) {
      recording.machine = std::move(packed);
    }
  }
}

}  // namespace

Playback readPlayback(const std::string& path, const trace::JobChoice& choice) {
  const trace::JobTraces job(path, choice);
  if (!job.unreadable().empty()) throw Error(job.unreadable().front().problem);
  std::ranges::for_each(job.processes(), requireResults);

  Playback playback;
  playback.notes = job.notes();
  for (const trace::ProcessTrace& process : job.processes()) {
    diagnosis::UnfinishedWork unfinished =
        diagnosis::findUnfinishedWork(trace::TraceSource::open(process.path));
    for (const std::string& doubt : unfinished.doubts)
      playback.notes.push_back(job.isSingle() ? doubt : fmt::format("in {}, {}", process.name, doubt));
    playback.recordings.push_back({.trace = std::filesystem::absolute(process.path),
                                   .program = process.header.program,
                                   .rank = {process.rank(), process.header.world_size},
                                   .endlessWork = std::move(unfinished.endless),
                                   .faults = std::move(unfinished.faults)});
  }
  addMachines(playback);

  playback.variables = switchesSharedBy(job.processes());
  playback.variables.try_emplace(trace::kLargeBarVariable, "0");
  std::erase_if(playback.variables, [&](const auto& variable) {
    const char* own = std::getenv(variable.first.c_str());
    if (own != nullptr && own != variable.second)
      playback.notes.push_back(
          fmt::format("{0}={1} is set, where the recording has {0}={2}; the program may therefore diverge",
                      variable.first, own, variable.second));
    return own != nullptr;
  });
  return playback;
}

}  // namespace hsareplay::harness
