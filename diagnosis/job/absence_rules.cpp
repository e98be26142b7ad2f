// Ranks that others wait for in vain: they have died, have not made a call, or cannot be seen.
#include <fmt/core.h>

#include "diagnosis/job/cause_finder.h"
#include "trace/format/job_traces.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {

// The call that the others wait in.
void CauseFinder::addAbsence(JobCause& cause, const Processes& processes) const {
  const ProcessWait* wait = awaitedIn_[processes.front()];
  if (wait == nullptr || wait->call == nullptr) return;
  cause.absence = wait;
  cause.lines.push_back({"call", fmt::format("{}, {}", wait->what, trace::sequenceText(*wait->call))});
}

std::optional<JobCause> CauseFinder::death() const {
  const bool hasProof = waiting_.empty() ? !disagreements_.empty() : disagreementBefore().has_value();
  Processes dead = job_.all([&](std::size_t one) {
    if (hasProof && job_.mayBeCutShort(one)) return false;
    return job_.state(one) == State::Died && (job_.isPeer(one) || awaitedIn_[one] != nullptr);
  });
  const auto hasExited = [&](std::size_t one) { return job_[one].end == JobProcess::End::Exited; };
  if (dead.empty() || (dead == peers_ && std::ranges::all_of(dead, hasExited))) return std::nullopt;
  // Once a rank has crashed, the launcher kills the others, or they notice and exit.
  const auto earliness = [&](std::size_t one) {
    const std::optional<Standing::Moment>& end = job_.standing(one).end;
    return std::tuple(awaitedIn_[one] == nullptr, end ? end->calendar : 0,
                      job_[one].report.verdict != Verdict::Crash);
  };
  const std::size_t first = std::ranges::min(dead, {}, earliness);
  const Nanoseconds lead = job_.leadOf(first);
  std::erase_if(dead, [&](std::size_t one) {
    return job_.doing(one) != job_.doing(first) || job_.leadOf(one) + kSecond / 2 < lead;
  });
  JobCause cause{
      .kind = Kind::Died,
      .text = fmt::format(
          "{} died: {} {}{}", job_.namesInWorld(dead), agreeing(dead.size(), "it", "they"),
          job_.doing(first, dead.size() > 1),
          lead != 0 ? fmt::format(", {:.1f} s before the rest", static_cast<double>(lead) / kSecond) : ""),
      .advice =
          {"Look for the reason in that process's output and in the node's log, as for a lack of memory."},
      .isHang = !waiting_.empty(),
      .atFault = dead,
      .described = dead,
      .shown = first};
  cause.isInferred =
      job_[first].end == JobProcess::End::None ||
      (awaitedIn_[first] == nullptr && (cause.isHang || job_[first].end == JobProcess::End::Gone));
  addAbsence(cause, dead);
  for (const Brief::Line& line : job_[first].report.brief.lines) {
    if (job_.standing(first).activity != Standing::Activity::Silent) cause.lines.push_back(line);
  }
  addLastSeen(cause, first);
  return cause;
}

// Some launchers kill the other ranks at once when one dies. Unlike a job that is killed as a whole, that
// leaves one rank that ends apart from the rest, and outside the waits that they are in.
std::optional<JobCause> CauseFinder::firstToEnd() const {
  constexpr Nanoseconds kLeastLead = kSecond / 100;
  Processes ended = peers_;
  std::erase_if(ended, [&](std::size_t one) { return job_.state(one) == State::Finished; });
  const auto hasComparableEnd = [&](std::size_t one) {
    const Standing& own = job_.standing(one);
    return job_[one].end != JobProcess::End::None && !own.endsWithJob && own.end && own.end->clock != 0 &&
           own.end->clock == job_.standing(ended.front()).end->clock;
  };
  if (ended.size() < 2 || !disagreements_.empty() || !std::ranges::all_of(ended, hasComparableEnd))
    return std::nullopt;
  const auto endOf = [&](std::size_t one) { return job_.standing(one).end->monotonic; };
  const auto wasWaiting = [&](std::size_t one) {
    return job_.waits(one) || job_[one].report.cause == Cause::Slow;
  };
  std::ranges::sort(ended, {}, endOf);
  const std::size_t first = ended.front();
  const Nanoseconds lead = endOf(ended[1]) - endOf(first);
  if (job_[first].end != JobProcess::End::Gone || wasWaiting(first) ||
      std::ranges::none_of(ended, wasWaiting) ||
      lead < std::max(kLeastLead, endOf(ended.back()) - endOf(ended[1])))
    return std::nullopt;
  JobCause cause{
      .kind = Kind::Died,
      .text = fmt::format("{} ended first, {:.2f} s before the rest, without reaching its exit",
                          job_.namesInWorld({first}), static_cast<double>(lead) / kSecond),
      .advice = {"Look for a crash in that process's output. Its launcher may then have killed the rest."},
      .isInferred = true,
      .atFault = {first},
      .described = {first},
      .shown = first};
  addLastSeen(cause, first);
  return cause;
}

void CauseFinder::addLastSeen(JobCause& cause, std::size_t process) const {
  const Standing& standing = job_.standing(process);
  if (!standing.stack.empty()) cause.lines.push_back({"stack", standing.stack});
  if (!standing.collectives.empty())
    cause.lines.push_back({"last", "call " + communicators_.callText(process, standing.collectives.back())});
  if (!standing.lastKernel.empty())
    cause.lines.push_back({standing.collectives.empty() ? "last" : "", "kernel " + standing.lastKernel});
}

JobCause CauseFinder::absenceOf(const Processes& processes, bool hasGoneOn) const {
  const std::size_t first = processes.front();
  const ProcessWait& wait = *awaitedIn_[first];
  const char* has = agreeing(processes.size(), "has", "have");
  const bool hasCalled =
      wait.call != nullptr &&
      std::ranges::any_of(wait.absence.behind, [&](const auto* one) { return one->process == first; });
  const std::string what =
      wait.call == nullptr
          ? fmt::format("{} not written {} that {} for", has, wait.what,
                        job_.names(wait.waiters) + agreeing(wait.waiters.size(), " waits", " wait"))
      : hasCalled ? fmt::format("{} not got to its part of {}", has, wait.call->span.function()->name)
      : wait.call->span.is(SpanRole::Join)    ? fmt::format("{} not joined the communicator", has)
      : wait.call->span.is(SpanRole::Send)    ? fmt::format("{} not called the ncclRecv for a message", has)
      : wait.call->span.is(SpanRole::Receive) ? fmt::format("{} not called the ncclSend for a message", has)
      : hasGoneOn
          ? fmt::format("skipped a collective and {} not called {}", has, wait.call->span.function()->name)
          : fmt::format("{} skipped or not reached {}", has, wait.call->span.function()->name);
  JobCause cause{.kind = Kind::Absent,
                 .text = job_.namesInWorld(processes) + ' ' + what,
                 .lines = {{"absent", job_.sentenceOn(processes)}},
                 .isInferred = wait.isInferred || job_.state(first) != State::Finished,
                 .isHang = true,
                 .atFault = processes,
                 .described = processes,
                 .shown = first};
  addAbsence(cause, processes);
  addLastSeen(cause, first);
  cause.advice = {wait.call != nullptr
                      ? "Look for a branch on the rank or on data that leads past the call."
                      : "Find the code that should make the write, and check that every path does."};
  if (!hasGoneOn) cause.advice.emplace_back("A rank that is only slow looks the same.");
  if (hasGoneOn && wait.call != nullptr && wait.call->span.is(SpanRole::Collective))
    weighCallers(cause, wait);
  return cause;
}

// A call that some ranks have skipped is also a call too many by the others.
void CauseFinder::weighCallers(JobCause& cause, const ProcessWait& wait) const {
  const std::size_t absent = wait.absence.absent.size();
  const std::size_t callers = wait.communicator->members.size() - absent;
  if (absent < callers) return;
  const std::string names = job_.namesInWorld(wait.waiters);
  const std::string_view function = wait.call->span.function()->name;
  if (absent == callers) {
    cause.text =
        fmt::format("ranks disagree on their number of collectives: {} {} in {}, which {} {} not called",
                    job_.names(wait.waiters), agreeing(wait.waiters.size(), "waits", "wait"), function,
                    job_.names(cause.atFault), agreeing(cause.atFault.size(), "has", "have"));
    cause.atFault.clear();
    cause.advice.emplace_back("Neither side is a majority, so the rank at fault is not known.");
    return;
  }
  cause.text = fmt::format("{} {} a collective that the rest have not, {}", names,
                           agreeing(wait.waiters.size(), "has called", "have called"), function);
  cause.atFault = wait.waiters;
  cause.shown = wait.waiters.front();
}

bool CauseFinder::hasLeft(std::size_t process) const {
  const ProcessWait* wait = awaitedIn_[process];
  return std::ranges::any_of(wait->absence.absent,
                             [&](const auto* one) { return one->process == process && one->hasLeft; });
}

std::optional<JobCause> CauseFinder::absenceForGood() const {
  Processes processes =
      fewestAwaited([&](std::size_t one) { return job_.state(one) == State::Finished || hasLeft(one); });
  if (!processes.empty()) {
    // A process may also exit because the job is being ended.
    const bool isEarly = !job_.standing(processes.front()).end || job_.leadOf(processes.front()) != 0;
    JobCause cause = absenceOf(processes, isEarly || hasLeft(processes.front()));
    if (!isEarly || hasLeft(processes.front()) || cause.absence == nullptr ||
        (processes.size() > 1 && cause.atFault != processes))
      return cause;
    cause.atFault = processes;
    cause.shown = processes.front();
    // It did not even destroy its communicator.
    cause.kind = Kind::Died;
    cause.text =
        fmt::format("{} {} before the rest, and never made {} part of {}", job_.namesInWorld(processes),
                    job_.doing(processes.front(), processes.size() > 1),
                    agreeing(processes.size(), "its", "their"), cause.absence->call->span.function()->name);
    cause.lines.erase(cause.lines.begin());
    cause.advice = {"Find out whether it died early, or skipped a collective and ran to its end."};
    return cause;
  }
  processes = fewestAwaited([&](std::size_t one) { return isHungOn(one, Awaits::Unknown); });
  return processes.empty() ? std::nullopt : std::optional(within(processes));
}

JobCause CauseFinder::withoutTrace(const std::vector<std::uint32_t>& ranks, const std::string& who,
                                   const Processes& waiters) const {
  const bool hasTraces = !job_[0].trace.empty();
  return {
      .kind = Kind::NoTrace,
      .text = fmt::format("the rest wait for {}, {}", who,
                          !hasTraces          ? "of which nothing was seen"
                          : ranks.size() == 1 ? "which has no trace"
                                              : "which have no traces"),
      .advice = {hasTraces
                     ? "Such a rank may have died before it started HSA, or its trace may be on another node."
                     : "Such a rank may have died before it started HSA, or may never have been started."},
      .isInferred = true,
      .isHang = std::ranges::any_of(waiters, [&](std::size_t one) { return job_.waits(one); }),
      .unseenAtFault = ranks,
      .shown = waiters.front()};
}

std::optional<JobCause> CauseFinder::rankWithoutTrace() const {
  for (const ProcessWait& wait : waits_) {
    const std::vector<std::uint32_t>& missing = job_.missingRanks();
    if (job_.isWhole() && !missing.empty() && wait.awaited.empty() &&
        isHungOn(wait.waiters.front(), Awaits::Shared))
      return withoutTrace(missing, fmt::format("{} of {}", trace::ranksText(missing), job_.worldSize()),
                          wait.waiters);
    if (!job_.isWhole() || wait.absence.unseen.empty() || !wait.awaited.empty()) continue;
    std::vector<std::uint32_t> ranks = communicators_.worldRanksOf(*wait.communicator, wait.absence.unseen);
    if (ranks.empty() && job_.missingRanks().size() == wait.absence.unseen.size())
      ranks = job_.missingRanks();
    const std::vector<std::uint32_t> own(wait.absence.unseen.begin(), wait.absence.unseen.end());
    JobCause cause =
        withoutTrace(ranks.empty() ? own : ranks,
                     ranks.empty() ? "the communicator's " + trace::ranksText(own)
                                   : fmt::format("{} of {}", trace::ranksText(ranks), job_.worldSize()),
                     wait.waiters);
    cause.unseenAtFault = ranks;
    // Where every rank has a trace, it is not known which of them the communicator lacks.
    if (ranks.empty() && job_.missingRanks().empty() && job_.worldSize() != 0) {
      cause.kind = Kind::Absent;
      cause.text = fmt::format("the communicator's {} {} not joined it", trace::ranksText(own),
                               agreeing(own.size(), "has", "have"));
      cause.advice = {"Check that every rank is given the same unique id, and a rank of its own."};
    }
    cause.lines = {{"call", fmt::format("{}, {}", wait.what, trace::sequenceText(*wait.call))}};
    return cause;
  }
  return std::nullopt;
}

// A rank that waits in MPI may in turn wait for any other, so it is blamed after one that is elsewhere.
std::optional<JobCause> CauseFinder::absenceSoFar() const {
  const auto isInMpi = [&](std::size_t one) { return job_.standing(one).awaits == Awaits::Mpi; };
  Processes processes =
      fewestAwaited([&](std::size_t one) { return !job_.waits(one) && job_.state(one) != State::Working; });
  if (processes.empty())
    processes = fewestAwaited([&](std::size_t one) { return job_.state(one) == State::Working; });
  if (processes.empty()) processes = fewestAwaited(isInMpi);
  if (processes.empty()) return std::nullopt;
  JobCause cause = absenceOf(processes, isInMpi(processes.front()));
  const auto waitsForThem = [&](std::size_t one) {
    return waitsForOthers_[one] || job_.standing(one).awaits == Awaits::Child;
  };
  if (job_.state(processes.front()) != State::Working) {
    cause.isHang = !hung_.empty() || isInMpi(processes.front());
  } else if (std::ranges::all_of(hung_, waitsForThem)) {
    cause = {.text = fmt::format("others wait for {}, which {}", job_.namesInWorld(processes),
                                 job_.doing(processes.front(), processes.size() > 1)),
             .described = processes,
             .shown = processes.front()};
  } else {
    return std::nullopt;
  }
  return cause;
}

}  // namespace hsareplay::diagnosis
