#include "diagnosis/job/job_diagnosis.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "diagnosis/job/differences.h"
#include "diagnosis/job/job_cause.h"
#include "trace/format/job_traces.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {
namespace {

using JobKind = JobFinding::Kind;
using State = Job::State;

std::string headlineOf(const Job& job, const JobCause& cause) {
  const std::string rest = cause.text + (cause.isInferred ? " (inferred)" : "") + cause.tail;
  if (cause.isHang) return fmt::format("Hang: {}.", rest);
  const auto isOver = [&](std::size_t one) { return isOneOf<State::Finished, State::Died>(job.state(one)); };
  const bool hasEnded = job.all(isOver).size() == job.size();
  if (!cause.text.empty()) return fmt::format("No hang{}, but {}.", hasEnded ? "" : " is proven", rest);
  const auto isCutOff = [&](std::size_t one) {
    return job.isBygone(one) && job[one].end != JobProcess::End::Exited;
  };
  if (hasEnded && !job.all(isCutOff).empty()) return "No hang: every rank reached its end.";
  return hasEnded ? fmt::format("No hang: all {} processes reached their ends.", job.size())
                  : fmt::format("No hang is proven in any of the {} processes.", job.size());
}

// However large the job, these are a few lines.
void addOthers(Brief& brief, const Job& job, const JobCause& cause) {
  constexpr std::size_t kMostGroups = 4;
  constexpr std::size_t kMostStacks = 2;
  const auto isWorthSaying = [&](std::size_t one) {
    return !std::ranges::binary_search(cause.described, one) &&
           (job.isPeer(one) || !isOneOf<State::Finished, State::Unknown>(job.state(one)));
  };
  const auto isAtFault = [&](std::size_t one) { return std::ranges::binary_search(cause.atFault, one); };
  std::vector<Processes> groups =
      job.grouped(job.all([&](std::size_t one) { return isWorthSaying(one) && isAtFault(one); }));
  std::ranges::move(
      job.grouped(job.all([&](std::size_t one) { return isWorthSaying(one) && !isAtFault(one); })),
      std::back_inserter(groups));
  std::size_t stacks = 0;
  std::string_view label;
  for (const Processes& group : std::span(groups).first(std::min(groups.size(), kMostGroups))) {
    const char* wanted = isAtFault(group.front()) ? (job.waits(group.front()) ? "blocks" : "state")
                         : cause.atFault.empty() && cause.described.empty() ? "ranks"
                                                                            : "others";
    brief.lines.push_back({std::exchange(label, wanted) != wanted ? wanted : "", job.sentenceOn(group)});
    const Standing& standing = job.standing(group.front());
    const bool isOutsideHsa =
        job.state(group.front()) == State::Silent || standing.awaits == Standing::Awaits::Mpi;
    if (!isOutsideHsa || standing.awaits == Standing::Awaits::Collective || ++stacks > kMostStacks) continue;
    if (!standing.stack.empty()) brief.lines.push_back({"", "stack: " + standing.stack});
    if (!standing.lastKernel.empty()) brief.lines.push_back({"", "last kernel: " + standing.lastKernel});
  }
  if (groups.size() > kMostGroups) {
    std::size_t count = 0;
    for (const Processes& group : std::span(groups).subspan(kMostGroups)) count += group.size();
    brief.lines.push_back({"", fmt::format("and {} more in {} other {}", count, groups.size() - kMostGroups,
                                           agreeing(groups.size() - kMostGroups, "place", "places"))});
  }
  if (const std::vector<std::uint32_t>& missing = job.missingRanks();
      !missing.empty() && missing != cause.unseenAtFault)
    brief.lines.push_back(
        {"missing", fmt::format("{} {}", trace::ranksText(missing),
                                agreeing(missing.size(), "has no trace", "have no traces"))});
}

std::vector<JobFinding::Difference> differencesIn(const Job& job, const JobCause& cause) {
  std::vector<Traits> traits(job.size());
  for (std::size_t process = 0; process < job.size(); ++process)
    traits[process] = job.standing(process).traceTraits;
  std::vector<JobFinding::Difference> differences = differencesAmong(traits);
  const auto isAtFault = [&](const auto& one) {
    return std::ranges::binary_search(cause.atFault, one.process);
  };
  if (cause.atFault.empty() || std::ranges::any_of(differences, isAtFault)) return differences;
  differences.clear();
  for (const std::size_t process : cause.atFault) differences.push_back({process, cause.text + cause.tail});
  return differences;
}

void addSides(JobFinding& finding, const Job& job, const JobCause& cause) {
  const auto add = [&](const Communicators::Members& members, const CollectiveCall* call) {
    if (members.empty()) return;
    finding.sides.push_back({job.ranksOf(Communicators::processesOf(members)),
                             call != nullptr ? trace::collectiveText(*call) : ""});
    if (call == nullptr) return;
    finding.communicator = call->arguments.communicator;
    finding.sequence = call->arguments.sequence;
  };
  if (cause.disagreement) {
    for (const auto& [members, call] : cause.disagreement->sides) add(members, call);
  } else if (cause.absence != nullptr) {
    add(cause.absence->members, cause.absence->call);
    add(cause.absence->absence.absent, nullptr);
  }
}

JobFinding findingOf(const Job& job, const JobCause& cause) {
  JobFinding finding{.kind = cause.kind,
                     .processes = job.size(),
                     .worldSize = job.worldSize(),
                     .shown = cause.shown,
                     .atFault = cause.atFault,
                     .ranksAtFault = cause.atFault.empty() ? cause.unseenAtFault : job.ranksOf(cause.atFault),
                     .missingRanks = job.missingRanks(),
                     .differing = differencesIn(job, cause)};
  for (const Processes& group : job.grouped(job.all([](std::size_t) { return true; })))
    finding.groups.push_back({group, job.ranksOf(group), job.names(group),
                              std::string(nameOf(job.state(group.front()))),
                              job.doing(group.front(), group.size() > 1)});
  addSides(finding, job, cause);
  return finding;
}

// Node 0 of a process is the thread that its own diagnosis starts from.
void addWaitsBetween(Report& report, const Job& job, std::span<const ProcessWait> waits,
                     const JobCause& cause) {
  constexpr std::size_t kMostWaits = 64;
  std::size_t count = 0;
  for (const ProcessWait& wait : waits) {
    if (wait.awaited.empty() || ++count > kMostWaits) continue;
    const auto culprit = std::ranges::find_first_of(wait.awaited, cause.atFault);
    const std::string reason = wait.call == nullptr ? "the wait is for " + wait.what
                                                    : fmt::format("the wait is in {}, {}", wait.what,
                                                                  trace::sequenceText(*wait.call));
    report.waits.push_back({.waiter = (wait.waiters.size() > 1 ? "each of " : "") + job.names(wait.waiters),
                            .waitsFor = job.names(wait.awaited),
                            .reason = (wait.isInferred ? "inferred: " : "") + reason,
                            .inferred = wait.isInferred,
                            .isCause = culprit != wait.awaited.end() || cause.atFault.empty(),
                            .waiterId = {static_cast<std::uint32_t>(wait.waiters.front())},
                            .waitsForId = {static_cast<std::uint32_t>(
                                culprit != wait.awaited.end() ? *culprit : wait.awaited.front())}});
  }
}

}  // namespace

void JobProcess::replayedAs(Report replayed) {
  Standing standing = report.standing ? *report.standing : Standing();
  if (replayed.verdict == Verdict::Hang && replayed.standing) {
    Standing recorded = std::exchange(standing, *replayed.standing);
    standing.end = recorded.end;
    standing.endsWithJob = recorded.endsWithJob;
    standing.lastKernel = std::move(recorded.lastKernel);
    standing.traceTraits = std::move(recorded.traceTraits);
    standing.collectives = std::move(recorded.collectives);
    standing.sites = std::move(recorded.sites);
  } else if (standing.activity == Standing::Activity::Hung) {
    standing.activity = Standing::Activity::Unknown;
    standing.awaits = Standing::Awaits::Unknown;
  }
  report = std::move(replayed);
  report.standing = std::make_shared<const Standing>(std::move(standing));
}

std::string_view nameOf(JobKind kind) {
  constexpr std::string_view kNames[] = {"none",  "skipped", "extra", "order",    "operation",
                                         "size",  "absent",  "died",  "no_trace", "process",
                                         "cycle", "differs", "alike"};
  return kNames[static_cast<std::size_t>(kind)];
}

Report diagnoseJob(std::span<const JobProcess> processes, const std::vector<std::uint32_t>& missingRanks,
                   bool isWhole) {
  const Job job(processes, missingRanks, isWhole);
  const Communicators communicators(job);
  const std::vector<ProcessWait> waits = waitsBetweenProcesses(job, communicators);
  const JobCause cause = findJobCause(job, communicators, waits);

  Report report = processes[cause.shown].report;
  for (Wait& wait : report.waits)
    wait.waiterId.process = wait.waitsForId.process = static_cast<std::uint32_t>(cause.shown);
  report.brief = {headlineOf(job, cause), cause.lines, cause.advice, cause.isInferred, {}, cause.text};
  if (std::ranges::any_of(processes, [](const JobProcess& one) { return !one.report.gaps.empty(); }) &&
      cause.isHang) {
    report.brief.headline += " This is uncertain, because a trace has gaps.";
    report.brief.isInferred = true;
  }
  addOthers(report.brief, job, cause);
  if (const Processes cut = job.all([&](std::size_t one) { return job.mayBeCutShort(one); }); !cut.empty())
    report.brief.advice.push_back(
        fmt::format("The {} of {} may have been cut short, as by a copy that did not finish.",
                    agreeing(cut.size(), "file", "files"), job.names(cut)));
  addWaitsBetween(report, job, waits, cause);
  if (cause.isHang) report.verdict = Verdict::Hang;
  if (cause.isHang && isOneOf<Cause::None, Cause::Slow>(report.cause) &&
      job.state(cause.shown) != State::Hung) {
    report.cause = cause.kind == JobKind::Process ? Cause::Device : Cause::Unsatisfiable;
    report.message = report.brief.headline;
  }
  report.job = std::make_shared<const JobFinding>(findingOf(job, cause));
  return report;
}

void addOwnCommunicators(Report& report) {
  if (!report.standing || report.standing->collectives.empty()) return;
  const JobProcess alone{.report = report};
  const Job job({&alone, 1}, {}, false);
  const Communicators communicators(job);
  const std::vector<ProcessWait> waits = waitsBetweenProcesses(job, communicators);
  JobCause cause = findJobCause(job, communicators, waits);
  if (!cause.isHang || (!cause.disagreement && (cause.absence == nullptr || cause.kind != JobKind::Absent)))
    return;
  report.verdict = Verdict::Hang;
  if (report.cause == Cause::None) report.cause = Cause::Unsatisfiable;
  if (report.message == report.brief.headline) report.message = headlineOf(job, cause);
  std::ranges::copy(report.brief.lines, std::back_inserter(cause.lines));
  report.brief = {headlineOf(job, cause), cause.lines,        cause.advice,
                  cause.isInferred,       report.brief.steps, cause.text};
}

Json jobJson(const JobFinding& finding) {
  Json json{{"kind", nameOf(finding.kind)},
            {"processes", finding.processes},
            {"world_size", finding.worldSize != 0 ? Json(finding.worldSize) : Json()},
            {"ranks_at_fault", finding.ranksAtFault},
            {"missing_ranks", finding.missingRanks},
            {"groups", Json::array()}};
  for (const auto& [processes, ranks, names, state, text] : finding.groups)
    json["groups"].push_back({{"ranks", ranks},
                              {"processes", processes},
                              {"state", state},
                              {"text", fmt::format("{} {}", names, text)}});
  if (finding.sides.empty()) return json;
  json["collective"] = {{"communicator", fmt::format("{:#x}", finding.communicator)},
                        {"sequence", finding.sequence}};
  for (const auto& [ranks, call] : finding.sides)
    json["collective"]["calls"].push_back({{"ranks", ranks}, {"call", call.empty() ? Json() : Json(call)}});
  return json;
}

}  // namespace hsareplay::diagnosis
