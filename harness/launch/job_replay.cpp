#include "harness/launch/job_replay.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "agents/base/common_settings.h"
#include "harness/launch/installation.h"
#include "harness/launch/machine_choice.h"
#include "harness/launch/replay_process.h"
#include "output/output_folder.h"
#include "protocol/exit_status.h"
#include "trace/format/trace_reader.h"

namespace hsareplay::harness {
namespace {

using protocol::kMostReplayedAtOnce;
using Process = protocol::Launch::Replay::Process;

bool sharesWithOthers(const std::string& path) {
  const trace::TraceSource source = trace::TraceSource::open(path);
  trace::TraceReader reader(source);
  reader.skipTimes();
  while (const trace::Event* event = reader.next()) {
    if (event->kind == trace::Kind::Enter && describe(event->function).shares()) return true;
  }
  return false;
}

// The sets of processes that must run at the same time, in the order of their first ones.
std::vector<std::vector<std::size_t>> groupsOf(const std::vector<trace::ProcessTrace>& processes) {
  std::map<std::string, std::size_t> onHost;
  for (const trace::ProcessTrace& process : processes) ++onHost[process.header.host];
  std::vector<std::vector<std::size_t>> groups;
  std::map<std::string, std::size_t> groupOfHost;
  for (std::size_t place = 0; place < processes.size(); ++place) {
    const std::string& host = processes[place].header.host;
    // Reading a trace takes time, so a host that fits into a batch is left whole.
    const bool isTied = onHost[host] <= kMostReplayedAtOnce || sharesWithOthers(processes[place].path);
    const std::size_t group = isTied ? groupOfHost.emplace(host, groups.size()).first->second : groups.size();
    groups.resize(std::max(groups.size(), group + 1));
    groups[group].push_back(place);
    if (groups[group].size() > kMostReplayedAtOnce)
      throw Error(
          fmt::format("more than {} processes of the host {} share memory or signals, which is more than "
                      "replay runs at a time; pick one with --rank, or move some traces out of the folder",
                      kMostReplayedAtOnce, host));
  }
  return groups;
}

// Not a ChildProcess, which waits through a pidfd: under the scheduler, waitpid is what passes the turn on.
pid_t start(const Process& process, std::size_t place) {
  ::setenv(protocol::kProcessVariable, std::to_string(place).c_str(), 1);
  ::setenv(output::kProcessNameVariable, process.stem.c_str(), 1);
  ::setenv(agents::kSubjectVariable, std::filesystem::path(process.trace).filename().c_str(), 1);
  std::string program = ownPath();
  std::string verb = kReplayProcessVerb;
  const std::array<char*, 3> words{program.data(), verb.data(), nullptr};
  pid_t child = 0;
  if (const int error = ::posix_spawn(&child, program.c_str(), nullptr, nullptr, words.data(), environ))
    throw systemError("cannot start a process to replay " + process.trace, error);
  return child;
}

}  // namespace

void addJob(Supervised& supervised, protocol::Launch::Replay& replay, const trace::JobTraces& job) {
  supervised.machines = std::make_shared<File>(File::inMemory("hsareplay-machines"));
  supervised.missingRanks = job.missingRanks();
  replay.machines = supervised.machines->name();
  Word offset = 0;
  for (const trace::ProcessTrace& process : job.processes()) {
    protocol::Launch alone;
    showRecordedMachine(process.path, alone);
    const Buffer machine = protocol::encodeMachine(alone.machine);
    supervised.machines->writeAt(offset, machine);
    replay.job.push_back({.trace = process.path,
                          .name = process.name,
                          .stem = process.fileStem(),
                          .rank = {process.rank(), process.header.world_size},
                          .pid = process.header.pid,
                          .machineOffset = std::exchange(offset, offset + machine.size()),
                          .machineBytes = machine.size()});
  }
  Word batch = 0;
  std::size_t size = 0;
  for (const std::vector<std::size_t>& group : groupsOf(job.processes())) {
    if (size + group.size() > kMostReplayedAtOnce) {
      ++batch;
      size = 0;
    }
    size += group.size();
    for (const std::size_t place : group) replay.job[place].batch = batch;
  }
}

int runReplayedJob(const protocol::RunFile& run, const protocol::Launch::Replay& replay) {
  std::map<Word, std::vector<std::uint32_t>> batches;
  for (std::uint32_t place = 0; place < replay.job.size(); ++place)
    batches[replay.job[place].batch].push_back(place);
  for (const auto& [batch, places] : batches) {
    std::map<pid_t, std::uint32_t> running;
    for (const std::uint32_t place : places) running[start(replay.job[place], place)] = place;
    while (!running.empty()) {
      int status = 0;
      const auto ended = static_cast<pid_t>(TEMP_FAILURE_RETRY(::waitpid(-1, &status, 0)));
      if (ended < 0) throw systemError("cannot wait for the processes of the replay");
      const auto child = running.extract(ended);
      if (child.empty() || status == 0 || exitStatusOf(status) == kExitHang) continue;
      if (protocol::RunCounters* counters = run.claimCounters())
        counters->process = {.pid = ended, .replayed = child.mapped(), .waitStatus = status};
      // Its peers would wait for it in vain. They end with this process.
      return exitStatusOf(status);
    }
  }
  return kExitFine;
}

}  // namespace hsareplay::harness
