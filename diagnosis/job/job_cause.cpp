#include "diagnosis/job/job_cause.h"

#include <fmt/core.h>

#include "diagnosis/brief/folder_advice.h"
#include "diagnosis/job/cause_finder.h"
#include "diagnosis/job/differences.h"
#include "trace/format/job_traces.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {

CauseFinder::CauseFinder(const Job& job, const Communicators& communicators,
                         std::span<const ProcessWait> waits)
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

JobCause CauseFinder::find() && {
  using Rule = std::optional<JobCause> (CauseFinder::*)() const;
  constexpr Rule kRules[] = {
      &CauseFinder::disagreementThatHolds, &CauseFinder::ownFault,           &CauseFinder::death,
      &CauseFinder::endlessKernel,         &CauseFinder::disagreementBefore, &CauseFinder::absenceForGood,
      &CauseFinder::rankWithoutTrace,      &CauseFinder::absenceSoFar,       &CauseFinder::cycle,
      &CauseFinder::unexplainedHang,       &CauseFinder::firstToEnd};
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

bool CauseFinder::isEarlier(const ProcessWait& one, const ProcessWait& other) {
  return one.call != nullptr &&
         (other.call == nullptr || (one.communicator == other.communicator &&
                                    one.call->arguments.sequence < other.call->arguments.sequence));
}

// The smallest set of alike processes that fit and wait for no other. Those that others wait for come
// first.
Processes CauseFinder::fewest(const std::function<bool(std::size_t)>& fits) const {
  for (const bool mustBeAwaited : {true, false}) {
    const std::vector<Processes> groups = job_.grouped(job_.all([&](std::size_t one) {
      return !waitsForOthers_[one] && (!mustBeAwaited || awaitedIn_[one] != nullptr) && fits(one);
    }));
    if (!groups.empty()) return std::ranges::min(groups, {}, &Processes::size);
  }
  return {};
}

Processes CauseFinder::fewestAwaited(const std::function<bool(std::size_t)>& fits) const {
  return fewest([&](std::size_t one) { return awaitedIn_[one] != nullptr && fits(one); });
}

bool CauseFinder::isHungOn(std::size_t process, Awaits awaits) const {
  return job_.state(process) == State::Hung && job_.standing(process).awaits == awaits;
}

std::optional<JobCause> CauseFinder::disagreementWhere(
    const std::function<bool(Word awaited, Word odd)>& fits) const {
  for (const Communicators::Disagreement& disagreement : disagreements_) {
    const CollectiveCall& odd = *disagreement.sides.front().call;
    const auto isHeld = [&](const ProcessWait& wait) {
      const bool isSameCount =
          wait.call != nullptr && wait.communicator == disagreement.communicator &&
          (odd.span.is(SpanRole::Send) ? std::minmax(odd.arguments.rank, odd.arguments.peer) ==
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

std::optional<JobCause> CauseFinder::disagreementThatHolds() const {
  return disagreementWhere(std::equal_to{});
}

// RCCL does not check its calls, so ranks may get past one that they disagree on.
std::optional<JobCause> CauseFinder::disagreementBefore() const {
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
JobCause CauseFinder::within(const Processes& processes) const {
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
  for (std::string& advice : cause.advice) {
    if (job_.isWhole() && (advice == kOnOtherProcesses || advice == kOnOtherRanks))
      advice = "No other process is seen to hold it up. Find the one that should do its part.";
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

std::optional<JobCause> CauseFinder::ownFault() const {
  const Processes processes = fewest([&](std::size_t one) { return isHungOn(one, Awaits::Itself); });
  return processes.empty() ? std::nullopt : std::optional(within(processes));
}

// Kernels that most ranks are stuck in may be waiting for the rest, in memory that they share.
std::optional<JobCause> CauseFinder::endlessKernel() const {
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

// A minority that is elsewhere than the rest, or is held up by other work at the same place.
std::optional<JobCause> CauseFinder::oddOneOut() const {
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

std::optional<JobCause> CauseFinder::unexplainedHang() const {
  if (hung_.empty()) return std::nullopt;
  const auto isInKnownCall = [&](std::size_t one) { return !communicators_.awaitedBy(one).empty(); };
  const auto isOnItsOwn = [&](std::size_t one) {
    return job_.state(one) == State::Hung && job_.standing(one).awaits != Awaits::Child &&
           !isInKnownCall(one);
  };
  Processes processes = fewest([&](std::size_t one) { return isHungOn(one, Awaits::Unknown); });
  if (processes.empty() || 2 * processes.size() > peers_.size()) {
    if (std::optional<JobCause> odd = std::ranges::all_of(peers_, isInKnownCall) ? std::nullopt : oddOneOut())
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

JobCause findJobCause(const Job& job, const Communicators& communicators,
                      std::span<const ProcessWait> waits) {
  return CauseFinder(job, communicators, waits).find();
}

}  // namespace hsareplay::diagnosis
