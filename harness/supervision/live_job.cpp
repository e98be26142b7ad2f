#include "harness/supervision/live_job.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <set>

#include "diagnosis/job/standing.h"
#include "harness/supervision/process_stacks.h"
#include "trace/format/job_traces.h"

namespace hsareplay::harness {
namespace {

using protocol::Verdict;

// A Slurm batch script is rank 0 of no job.
bool isRankOfJob(const Rank& rank) { return rank.number > 0U || rank.worldSize > 1; }

// A command may be one host's part of a job, so a lone rank says nothing about the others.
std::vector<std::uint32_t> missingRanksOf(const std::vector<ListedProcess>& members) {
  std::set<std::uint32_t> ranks;
  std::uint32_t worldSize = 0;
  for (const ListedProcess& member : members) {
    if (member.rank.number) ranks.insert(*member.rank.number);
    worldSize = std::max(worldSize, member.rank.worldSize);
  }
  if (ranks.size() < 2) return {};
  return trace::ranksMissingFrom({ranks.begin(), ranks.end()}, worldSize);
}

}  // namespace

// A process that hangs before it starts the runtime counts too, if it alone has its rank and is no launcher.
std::vector<ListedProcess> LiveJob::members(const std::vector<pid_t>& hung) const {
  std::vector<ListedProcess> processes = listProcesses(run_);
  std::set<pid_t> parents;
  std::set<std::optional<std::uint32_t>> ranks{std::nullopt};
  for (const ListedProcess& process : processes) {
    if (std::ranges::count(hung, process.pid) > 0) parents.insert(process.parent);
    if (process.hasStartedRuntime) ranks.insert(process.rank.number);
  }
  std::erase_if(processes, [&](const ListedProcess& process) {
    return !process.hasStartedRuntime &&
           (std::ranges::count(hung, process.pid) == 0 || parents.contains(process.pid) ||
            ranks.contains(process.rank.number));
  });
  std::ranges::stable_sort(processes, {},
                           [](const ListedProcess& one) { return one.rank.number.value_or(~0U); });
  return processes;
}

diagnosis::ProcessOutcome LiveJob::outcomeOf(const ListedProcess& process) const {
  const auto [rank, worldSize] = process.rank;
  const std::string ofRank = !rank            ? ""
                             : worldSize == 0 ? fmt::format("rank {}, ", *rank)
                                              : fmt::format("rank {} of {}, ", *rank, worldSize);
  const auto result = results_.find(process.pid);
  const Verdict told = result != results_.end() ? result->second.report.verdict : Verdict::Ok;
  return {.name = fmt::format("{}process {} ({})", ofRank, process.pid, process.program.data()),
          .rank = process.rank,
          .pid = static_cast<std::uint32_t>(process.pid),
          .verdict = told == Verdict::Ok && process.waitStatus != 0 ? Verdict::Failed : told,
          .digest = process.digest,
          .dispatches = process.dispatches};
}

std::optional<diagnosis::ProcessOutcome> LiveJob::identityOf(pid_t pid) const {
  const std::vector<ListedProcess> processes = listProcesses(run_);
  const auto process = std::ranges::find(processes, pid, &ListedProcess::pid);
  if (process == processes.end() ||
      (!isRankOfJob(process->rank) &&
       std::ranges::count(processes, true, &ListedProcess::hasStartedRuntime) < 2))
    return std::nullopt;
  return outcomeOf(*process);
}

void LiveJob::add(pid_t pid, diagnosis::Report report, std::optional<int> signal) {
  results_[pid] = {std::move(report), signal};
}

diagnosis::JobProcess LiveJob::standingOf(const ListedProcess& process) const {
  using End = diagnosis::JobProcess::End;
  diagnosis::JobProcess standing{.rank = process.rank,
                                 .program = process.program.data(),
                                 .pid = static_cast<std::uint32_t>(process.pid),
                                 .parentPid = static_cast<std::uint32_t>(process.parent)};
  if (const auto result = results_.find(process.pid); result != results_.end()) {
    standing.report = result->second.report;
    standing.status = result->second.signal;
  }
  if (standing.status) {
    standing.end = End::Signalled;
  } else if (standing.report.verdict == Verdict::Hang) {
    standing.end = End::None;
  } else if (process.waitStatus) {
    standing.end = End::Exited;
    standing.status = WEXITSTATUS(*process.waitStatus);
  } else if (!isAlive(process.pid)) {
    standing.end = End::Gone;
  }
  return standing;
}

diagnosis::Report LiveJob::explainHang(const std::vector<pid_t>& hung) const {
  const std::vector<ListedProcess> job = members(hung);
  std::vector<pid_t> hungMembers;
  for (const ListedProcess& member : job) {
    if (std::ranges::count(hung, member.pid) > 0) hungMembers.push_back(member.pid);
  }
  // Processes without ranks need not have anything to do with each other.
  const auto waitsForPeer = [&](pid_t pid) {
    using enum diagnosis::Standing::Awaits;
    const auto& standing = results_.at(pid).report.standing;
    return standing && (standing->awaits == Shared || standing->awaits == Collective);
  };
  const bool isOneJob = hungMembers.size() > 1 ||
                        std::ranges::any_of(job, isRankOfJob, &ListedProcess::rank) ||
                        std::ranges::any_of(hungMembers, waitsForPeer);
  if (job.size() < 2 || hungMembers.empty() || !isOneJob) {
    // Launchers start before what they wait for.
    pid_t last = hung.front();
    for (const ListedProcess& process : listProcesses(run_)) {
      if (std::ranges::count(hung, process.pid) > 0) last = process.pid;
    }
    return results_.at(hungMembers.empty() ? last : hungMembers.front()).report;
  }

  std::vector<diagnosis::JobProcess> standings;
  standings.reserve(job.size());
  for (const ListedProcess& member : job) standings.push_back(standingOf(member));
  diagnosis::Report report = diagnosis::diagnoseJob(standings, missingRanksOf(job));
  report.verdict = Verdict::Hang;
  report.process.reset();
  if (report.job && report.job->atFault.size() == 1)
    report.process = outcomeOf(job.at(report.job->atFault.front()));
  // The processes are about to end, so this is the only chance to see where the others wait.
  if (report.job && std::ranges::count(hung, job.at(report.job->shown).pid) == 0) {
    const diagnosis::Report& waiting = results_.at(hungMembers.front()).report;
    for (diagnosis::Backtrace stack : waiting.backtraces) {
      stack.thread += " of " + (waiting.process ? waiting.process->name : "another process");
      report.backtraces.push_back(std::move(stack));
    }
  }
  return report;
}

void LiveJob::explainFailure(diagnosis::Report& report, pid_t command) const {
  std::vector<ListedProcess> failed = members();
  std::erase_if(failed, [](const ListedProcess& member) { return member.waitStatus == 0; });
  std::ranges::stable_sort(failed, {}, [](const ListedProcess& member) { return member.exitOrder - 1; });
  if (failed.empty()) return;
  // A launcher kills the other ranks when one fails, so of several that were killed none stands out.
  const auto killed = std::ranges::count(failed, 0U, &ListedProcess::exitOrder);
  const ListedProcess& first = failed.front();
  if (first.waitStatus || killed == 1) report.process = identityOf(first.pid);
  if (report.process && first.pid != command) {
    if (constexpr std::string_view kSubject = "the process"; report.message.starts_with(kSubject))
      report.message.replace(0, kSubject.size(), "the command");
    report.message += first.waitStatus
                          ? fmt::format(", after {} had exited with status {}", report.process->name,
                                        WEXITSTATUS(*first.waitStatus))
                          : fmt::format(", and {} never reached its exit, as when a signal kills a process",
                                        report.process->name);
  }
  if (killed == 0 || failed.size() == 1) return;
  report.notes.push_back(
      killed == 1
          ? outcomeOf(failed.back()).name + " never reached its exit, as when a signal kills a process"
          : fmt::format(
                "{} processes never reached their exit, as when a signal kills a process; which of them "
                "ended first is not known",
                killed));
}

void LiveJob::listIn(diagnosis::Report& report) const {
  const std::vector<ListedProcess> job = members();
  if (job.size() < 2) return;
  for (const ListedProcess& member : job) report.processes.push_back(outcomeOf(member));
}

}  // namespace hsareplay::harness
