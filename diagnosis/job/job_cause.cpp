#include "diagnosis/job/job_cause.h"

#include <fmt/core.h>

#include "diagnosis/job/differences.h"
#include "trace/format/job_traces.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {
namespace {

using Awaits = Standing::Awaits;
using Kind = JobFinding::Kind;
using State = Job::State;

std::string secondsText(Nanoseconds time) {
  return fmt::format("{:.1f} s", static_cast<double>(time) / kSecond);
}

class CauseFinder {
 public:
  CauseFinder(const Job& job, const Communicators& communicators, std::span<const ProcessWait> waits)
      : job_(job),
        communicators_(communicators),
        waits_(waits),
        disagreements_(communicators.disagreements()),
        awaitedIn_(job.size()),
        waitsForOthers_(job.size()),
        waiting_(job.all([&](std::size_t one) { return job.waits(one) && job.state(one) != State::Died; })),
        hung_(job.all([&](std::size_t one) { return job.state(one) == State::Hung; })),
        peers_(job.all([&](std::size_t one) { return job.isPeer(one); })) {
    for (const ProcessWait& wait : waits) {
      // A parent's wait says nothing about its children.
      if (job.standing(wait.waiters.front()).awaits == Awaits::Child) continue;
      for (const std::size_t process : wait.awaited) {
        if (awaitedIn_[process] == nullptr || isEarlier(wait, *awaitedIn_[process]))
          awaitedIn_[process] = &wait;
      }
      for (const std::size_t process : wait.waiters)
        waitsForOthers_[process] = waitsForOthers_[process] || !wait.awaited.empty();
    }
  }

  JobCause find() && {
    using Rule = std::optional<JobCause> (CauseFinder::*)() const;
    constexpr Rule kRules[] = {
        &CauseFinder::disagreementThatHolds, &CauseFinder::ownFault,           &CauseFinder::death,
        &CauseFinder::endlessKernel,         &CauseFinder::disagreementBefore, &CauseFinder::absenceForGood,
        &CauseFinder::rankWithoutTrace,      &CauseFinder::absenceSoFar,       &CauseFinder::cycle,
        &CauseFinder::unexplainedHang};
    JobCause cause;
    for (const Rule rule : kRules) {
      std::optional<JobCause> found = (this->*rule)();
      if (!found) continue;
      cause = std::move(*found);
      break;
    }
    if (cause.disagreement || disagreements_.empty()) return cause;
    JobCause aside = causeOf(disagreements_.front(), communicators_);
    if (cause.text.empty()) return aside;
    cause.lines.push_back(
        {"also", fmt::format("{}, at {}", aside.text,
                             trace::sequenceText(*disagreements_.front().sides.front().call))});
    return cause;
  }

 private:
  static bool isEarlier(const ProcessWait& one, const ProcessWait& other) {
    return one.call != nullptr &&
           (other.call == nullptr || (one.communicator == other.communicator &&
                                      one.call->arguments.sequence < other.call->arguments.sequence));
  }

  // The smallest set of alike processes that fit and wait for no other. Those that others wait for come
  // first.
  Processes fewest(const std::function<bool(std::size_t)>& fits) const {
    for (const bool mustBeAwaited : {true, false}) {
      const std::vector<Processes> groups = job_.grouped(job_.all([&](std::size_t one) {
        return !waitsForOthers_[one] && (!mustBeAwaited || awaitedIn_[one] != nullptr) && fits(one);
      }));
      if (!groups.empty()) return std::ranges::min(groups, {}, &Processes::size);
    }
    return {};
  }

  Processes fewestAwaited(const std::function<bool(std::size_t)>& fits) const {
    return fewest([&](std::size_t one) { return awaitedIn_[one] != nullptr && fits(one); });
  }

  bool isHungOn(std::size_t process, Awaits awaits) const {
    return job_.state(process) == State::Hung && job_.standing(process).awaits == awaits;
  }

  std::optional<JobCause> disagreementWhere(const std::function<bool(Word awaited, Word odd)>& fits) const {
    for (const Communicators::Disagreement& disagreement : disagreements_) {
      const CollectiveCall& odd = *disagreement.sides.front().call;
      const auto isHeld = [&](const ProcessWait& wait) {
        const bool isSameCount = wait.call != nullptr && wait.communicator == disagreement.communicator &&
                                 (odd.span.is(SpanRole::Send)
                                      ? std::minmax(odd.arguments.rank, odd.arguments.peer) ==
                                            std::minmax(wait.call->arguments.rank, wait.call->arguments.peer)
                                      : wait.call->span.function()->role <= SpanRole::Collective);
        return isSameCount && fits(wait.call->arguments.sequence, odd.arguments.sequence);
      };
      if (std::ranges::none_of(waits_, isHeld)) continue;
      JobCause cause = causeOf(disagreement, communicators_);
      cause.isHang = true;
      return cause;
    }
    return std::nullopt;
  }

  std::optional<JobCause> disagreementThatHolds() const { return disagreementWhere(std::equal_to{}); }

  // RCCL does not check its calls, so ranks may get past one that they disagree on.
  std::optional<JobCause> disagreementBefore() const {
    std::optional<JobCause> cause = disagreementWhere(std::greater_equal{});
    const auto isInUnknownCall = [&](std::size_t one) {
      return isHungOn(one, Awaits::Collective) && communicators_.awaitedBy(one).empty();
    };
    if (!cause && !disagreements_.empty() && std::ranges::any_of(hung_, isInUnknownCall)) {
      cause = causeOf(disagreements_.front(), communicators_);
      cause->isHang = cause->isInferred = true;
    }
    return cause;
  }

  // The processes' own report is the job's.
  JobCause within(const Processes& processes) const {
    const Standing& standing = job_.standing(processes.front());
    const Brief& own = job_[processes.front()].report.brief;
    JobCause cause{Kind::Process, own.cause, own.lines, own.advice, own.isInferred, true};
    if (standing.activity != Standing::Activity::Hung) {
      cause.text =
          standing.work + (standing.work.find(',') != std::string::npos ? "," : "") + " never finishes";
      cause.lines = standing.workLines;
      cause.lines.push_back({"host", job_.sentenceOn(processes)});
      cause.advice = {"Work that is only slow looks the same. If it may take this long, record for longer."};
      cause.isInferred = true;
    }
    for (Brief::Line& line : cause.lines) {
      if (line.label == "others") line.label = "threads";
    }
    cause.tail = ", on " + job_.namesInWorld(processes);
    cause.shown = processes.front();
    cause.described = processes;
    const auto isRival = [&](const Processes& group) {
      return group != processes && group.size() == processes.size() && !waitsForOthers_[group.front()] &&
             job_.standing(group.front()).awaits == standing.awaits &&
             (awaitedIn_[group.front()] != nullptr) == (awaitedIn_[processes.front()] != nullptr);
    };
    if (processes.size() > 1 && processes == peers_) {
      cause.kind = Kind::Alike;
    } else if (standing.awaits == Awaits::Itself || std::ranges::none_of(job_.grouped(hung_), isRival)) {
      cause.atFault = processes;
    } else {
      cause.tail += ", and as many others hang in another way";
    }
    return cause;
  }

  std::optional<JobCause> ownFault() const {
    const Processes processes = fewest([&](std::size_t one) { return isHungOn(one, Awaits::Itself); });
    return processes.empty() ? std::nullopt : std::optional(within(processes));
  }

  // Kernels that most ranks are stuck in may be waiting for the rest, in memory that they share.
  std::optional<JobCause> endlessKernel() const {
    const Processes processes = fewest([&](std::size_t one) {
      const bool holdsUpOthers = job_.state(one) == State::Silent && !hung_.empty();
      return job_.standing(one).awaits == Awaits::Kernel && (job_.state(one) == State::Hung || holdsUpOthers);
    });
    if (processes.empty()) return std::nullopt;
    if (awaitedIn_[processes.front()] != nullptr || 2 * processes.size() <= peers_.size())
      return within(processes);
    if (job_.state(processes.front()) != State::Hung) return std::nullopt;
    std::optional<JobCause> odd = oddOneOut();
    return odd ? odd : within(processes);
  }

  // What the others wait for in vain: " before ncclAllReduce at model.hip:41".
  void addAbsence(JobCause& cause, const Processes& processes) const {
    const ProcessWait* wait = awaitedIn_[processes.front()];
    if (wait == nullptr || wait->call == nullptr) return;
    cause.absence = wait;
    cause.lines.push_back({"call", fmt::format("{}, {}", wait->what, trace::sequenceText(*wait->call))});
  }

  std::optional<JobCause> death() const {
    Processes dead = job_.all([&](std::size_t one) {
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
        .text = fmt::format("{} died: {} {}{}", job_.namesInWorld(dead), agreeing(dead.size(), "it", "they"),
                            job_.doing(first, dead.size() > 1),
                            lead != 0 ? fmt::format(", {} before the rest", secondsText(lead)) : ""),
        .advice =
            {"Look for the reason in that process's output and in the node's log, as for a lack of memory."},
        .isHang = !waiting_.empty(),
        .atFault = dead,
        .described = dead,
        .shown = first};
    cause.isInferred =
        cause.isHang && (awaitedIn_[first] == nullptr || job_[first].end == JobProcess::End::None);
    addAbsence(cause, dead);
    for (const Brief::Line& line : job_[first].report.brief.lines) {
      if (job_.standing(first).activity != Standing::Activity::Silent) cause.lines.push_back(line);
    }
    addLastSeen(cause, first);
    return cause;
  }

  void addLastSeen(JobCause& cause, std::size_t process) const {
    const Standing& standing = job_.standing(process);
    if (!standing.stack.empty()) cause.lines.push_back({"stack", standing.stack});
    if (!standing.collectives.empty())
      cause.lines.push_back(
          {"last", "call " + communicators_.callText(process, standing.collectives.back())});
    if (!standing.lastKernel.empty())
      cause.lines.push_back({standing.collectives.empty() ? "last" : "", "kernel " + standing.lastKernel});
  }

  JobCause absenceOf(const Processes& processes, bool hasGoneOn) const {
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
    return cause;
  }

  bool hasLeft(std::size_t process) const {
    const ProcessWait* wait = awaitedIn_[process];
    return std::ranges::any_of(wait->absence.absent,
                               [&](const auto* one) { return one->process == process && one->hasLeft; });
  }

  std::optional<JobCause> absenceForGood() const {
    Processes processes =
        fewestAwaited([&](std::size_t one) { return job_.state(one) == State::Finished || hasLeft(one); });
    if (!processes.empty()) {
      // A process may also exit because the job is being ended.
      const bool isEarly = !job_.standing(processes.front()).end || job_.leadOf(processes.front()) != 0;
      JobCause cause = absenceOf(processes, isEarly || hasLeft(processes.front()));
      if (!isEarly || hasLeft(processes.front()) || cause.absence == nullptr) return cause;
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

  JobCause withoutTrace(const std::vector<std::uint32_t>& ranks, const std::string& who,
                        const Processes& waiters) const {
    const bool hasTraces = !job_[0].trace.empty();
    return {.kind = Kind::NoTrace,
            .text = fmt::format("the rest wait for {}, {}", who,
                                !hasTraces          ? "of which nothing was seen"
                                : ranks.size() == 1 ? "which has no trace"
                                                    : "which have no traces"),
            .advice =
                {hasTraces
                     ? "Such a rank may have died before it started HSA, or its trace may be on another node."
                     : "Such a rank may have died before it started HSA, or may never have been started."},
            .isInferred = true,
            .isHang = std::ranges::any_of(waiters, [&](std::size_t one) { return job_.waits(one); }),
            .unseenAtFault = ranks,
            .shown = waiters.front()};
  }

  std::optional<JobCause> rankWithoutTrace() const {
    for (const ProcessWait& wait : waits_) {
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
  std::optional<JobCause> absenceSoFar() const {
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

  // Two communicators that the same ranks use in different orders.
  std::optional<JobCause> disorderAcrossCommunicators(std::span<const ProcessWait* const> cycle) const {
    if (cycle.size() != 2 || std::ranges::any_of(cycle, [](const ProcessWait* wait) {
          return wait->call == nullptr || !wait->call->span.is(SpanRole::Collective);
        }))
      return std::nullopt;
    const auto [few, many] =
        std::ranges::minmax(cycle, {}, [](const ProcessWait* wait) { return wait->waiters.size(); });
    JobCause cause{.kind = Kind::Order, .isHang = true, .shown = few->waiters.front()};
    if (few->waiters.size() < many->waiters.size()) cause.atFault = few->waiters;
    cause.text =
        cause.atFault.empty()
            ? fmt::format("{} and {} call the collectives of two communicators in different orders",
                          job_.names(few->waiters), job_.names(many->waiters))
            : fmt::format("{} {} the collectives of two communicators in another order than the rest",
                          job_.namesInWorld(few->waiters), agreeing(few->waiters.size(), "calls", "call"));
    for (const ProcessWait* wait : {few, many})
      cause.lines.push_back(
          {wait == few ? "calls" : "", fmt::format("{}: {}, {}", job_.names(wait->waiters), wait->what,
                                                   trace::sequenceText(*wait->call))});
    cause.advice = {
        "Every rank must use its communicators in the same order, or put the calls into one group."};
    return cause;
  }

  // One process has several ranks of a communicator, and has made the call for only some of them.
  std::optional<JobCause> absenceWithin(const ProcessWait& wait) const {
    Communicators::Members own = wait.absence.absent;
    std::erase_if(own,
                  [&](const auto* one) { return !std::ranges::binary_search(wait.waiters, one->process); });
    if (own.empty()) return std::nullopt;
    return JobCause{
        .kind = Kind::Absent,
        .text = fmt::format(
            "{} {} not called {}", communicators_.names(*wait.communicator, own, true),
            agreeing(own.size(), "has", "have"),
            wait.call->span.is(SpanRole::Collective) ? wait.call->span.function()->name : "its part"),
        .lines = {{"call", fmt::format("{}, {}", wait.what, trace::sequenceText(*wait.call))}},
        .advice = {"A thread that drives several GPUs must make the call for each, in one group."},
        .isHang = true,
        .atFault = Communicators::processesOf(own),
        .shown = own.front()->process,
        .absence = &wait};
  }

  std::optional<JobCause> cycle() const {
    constexpr std::size_t kMostSteps = 4;
    const std::vector<const ProcessWait*> cycle = findCycle(job_, waits_);
    if (cycle.empty()) return std::nullopt;
    const bool isInferred = std::ranges::any_of(cycle, &ProcessWait::isInferred);
    std::optional<JobCause> special =
        cycle.size() == 1 ? absenceWithin(*cycle.front()) : disorderAcrossCommunicators(cycle);
    if (!special && isInferred) special = oddOneOut();
    if (special) return special;
    std::set<std::size_t> members;
    JobCause cause{.kind = Kind::Cycle,
                   .isInferred = isInferred,
                   .isHang = true,
                   .shown = cycle.front()->waiters.front()};
    for (const ProcessWait* wait : cycle) {
      members.insert(wait->waiters.begin(), wait->waiters.end());
      if (cause.lines.size() < kMostSteps)
        cause.lines.push_back(
            {cause.lines.empty() ? "cycle" : "",
             fmt::format("{} {} {} {}, which needs {}", job_.names(wait->waiters),
                         agreeing(wait->waiters.size(), "waits", "wait"),
                         wait->call != nullptr ? "in" : "for", wait->what, job_.names(wait->awaited))});
    }
    if (cycle.size() > kMostSteps)
      cause.lines.push_back({"", fmt::format("and {} more steps", cycle.size() - kMostSteps)});
    cause.text = job_.namesInWorld({members.begin(), members.end()}) + " wait for each other in a circle";
    cause.advice = {
        cycle.front()->call != nullptr
            ? "Put sends and receives that need each other between ncclGroupStart and ncclGroupEnd."
            : "Let one of the processes make its write before it waits."};
    return cause;
  }

  // A minority that is elsewhere than the rest, or is held up by other work at the same place.
  std::optional<JobCause> oddOneOut() const {
    const std::vector<Processes> groups = job_.grouped(peers_);
    if (groups.empty() || 2 * groups.front().size() <= peers_.size() || !job_.waits(groups.front().front()))
      return std::nullopt;
    JobCause cause{.kind = Kind::Differs, .isInferred = true, .isHang = true};
    std::ranges::set_difference(peers_, groups.front(), std::back_inserter(cause.atFault));
    if (groups.size() == 1) {
      std::vector<Traits> traits;
      for (const std::size_t process : peers_) traits.push_back(job_.standing(process).waitTraits);
      for (const auto& [peer, why] : differencesAmong(traits)) {
        cause.atFault.push_back(peers_[peer]);
        if (cause.lines.empty())
          cause.lines.push_back({"differs", fmt::format("{}: {}", job_.names({peers_[peer]}), why)});
      }
      if (cause.atFault.empty()) return std::nullopt;
    }
    const Processes shown = groups.size() == 1 ? Processes{cause.atFault.front()} : groups.back();
    cause.text = fmt::format("{} {} {} the rest", job_.namesInWorld(cause.atFault),
                             agreeing(cause.atFault.size(), "is", "are"),
                             job_.state(shown.front()) == State::Hung ? "stuck unlike" : "not where");
    if (job_.state(shown.front()) != State::Hung) cause.text += " are stuck";
    if (groups.size() == 2 && job_.state(shown.front()) == State::Finished) {
      cause.kind = Kind::Died;
      cause.text = fmt::format("{} {}, and the rest are stuck", job_.namesInWorld(shown),
                               job_.doing(shown.front(), shown.size() > 1));
    } else {
      cause.lines.push_back({cause.lines.empty() ? "differs" : "", job_.sentenceOn(shown)});
    }
    cause.shown = shown.front();
    cause.described = shown;
    addLastSeen(cause, shown.front());
    cause.advice = {
        "The rest may be waiting for it in a way that cannot be seen. Check that it makes the same calls as "
        "they do, in the same order."};
    return cause;
  }

  std::optional<JobCause> unexplainedHang() const {
    if (hung_.empty()) return std::nullopt;
    const auto isInKnownCall = [&](std::size_t one) { return !communicators_.awaitedBy(one).empty(); };
    const auto isOnItsOwn = [&](std::size_t one) {
      return job_.state(one) == State::Hung && job_.standing(one).awaits != Awaits::Child &&
             !isInKnownCall(one);
    };
    Processes processes = fewest([&](std::size_t one) { return isHungOn(one, Awaits::Unknown); });
    if (processes.empty() || 2 * processes.size() > peers_.size()) {
      if (std::optional<JobCause> odd =
              std::ranges::all_of(peers_, isInKnownCall) ? std::nullopt : oddOneOut())
        return odd;
    }
    if (processes.empty()) processes = fewest(isOnItsOwn);
    if (const std::vector<std::uint32_t>& missing = job_.missingRanks();
        !missing.empty() && processes == peers_ && peers_.size() > 1)
      return withoutTrace(missing, fmt::format("{} of {}", trace::ranksText(missing), job_.worldSize()),
                          processes);
    if (!processes.empty()) return within(processes);
    processes = job_.grouped(hung_).front();
    JobCause cause = within(processes);
    if (!job_.isWhole() || !isInKnownCall(processes.front())) return cause;
    const CollectiveCall& call = *communicators_.awaitedBy(processes.front()).front();
    cause.kind = Kind::Alike;
    cause.atFault.clear();
    cause.text =
        fmt::format("{} does not finish, though every rank has called it alike", call.span.function()->name);
    cause.lines.insert(cause.lines.begin(),
                       {"call", fmt::format("{}, {}", communicators_.callText(processes.front(), call),
                                            trace::sequenceText(call))});
    cause.advice = {
        "Suspect the network, a GPU or RCCL itself. NCCL_DEBUG=INFO shows the connections that it made."};
    return cause;
  }

  const Job& job_;
  const Communicators& communicators_;
  const std::span<const ProcessWait> waits_;
  const std::vector<Communicators::Disagreement> disagreements_;
  std::vector<const ProcessWait*> awaitedIn_;  // The earliest wait for each process, or null.
  std::vector<bool> waitsForOthers_;
  const Processes waiting_;
  const Processes hung_;
  const Processes peers_;
};

}  // namespace

JobCause findJobCause(const Job& job, const Communicators& communicators,
                      std::span<const ProcessWait> waits) {
  return CauseFinder(job, communicators, waits).find();
}

}  // namespace hsareplay::diagnosis
