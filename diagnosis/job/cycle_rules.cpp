// Processes that wait for each other.
#include <fmt/core.h>

#include "diagnosis/job/cause_finder.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {
namespace {

bool isInMessage(const ProcessWait* wait) {
  return wait->call != nullptr &&
         (wait->call->span.is(SpanRole::Send) || wait->call->span.is(SpanRole::Receive));
}

}  // namespace

// Two communicators that the same ranks use in different orders.
std::optional<JobCause> CauseFinder::disorderAcrossCommunicators(
    std::span<const ProcessWait* const> cycle) const {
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
        {wait == few ? "calls" : "",
         fmt::format("{}: {}, {}", job_.names(wait->waiters), wait->what, trace::sequenceText(*wait->call))});
  cause.advice = {
      "Every rank must use its communicators in the same order, or put the calls into one group."};
  return cause;
}

// One process has several ranks of a communicator, and has made the call for only some of them.
std::optional<JobCause> CauseFinder::absenceWithin(const ProcessWait& wait) const {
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

// A rank waits for a message, and its peer has gone on to a collective, which in turn needs that rank.
std::optional<JobCause> CauseFinder::messageLeftOut(std::span<const ProcessWait* const> cycle) const {
  for (std::size_t step = 0; step < cycle.size(); ++step) {
    const ProcessWait& wait = *cycle[step];
    const ProcessWait& next = *cycle[(step + 1) % cycle.size()];
    if (!isInMessage(&wait) || wait.absence.absent.empty() || next.call == nullptr ||
        !next.call->span.is(SpanRole::Collective))
      continue;
    const std::size_t peer = wait.absence.absent.front()->process;
    JobCause cause{
        .kind = Kind::Absent,
        .text = fmt::format("{} has gone on to {} without the {} that {} for", job_.namesInWorld({peer}),
                            next.call->span.function()->name,
                            wait.call->span.is(SpanRole::Send) ? "ncclRecv" : "ncclSend",
                            job_.names(wait.waiters) + agreeing(wait.waiters.size(), " waits", " wait")),
        .lines = {{"call", fmt::format("{}, {}", wait.what, trace::sequenceText(*wait.call))}},
        .advice = {"Look for a branch that leaves this call out, or that gives its peer one too many."},
        .isInferred = true,
        .isHang = true,
        .shown = peer,
        .absence = &wait};
    if (peers_.size() > 2) cause.atFault.push_back(peer);
    return cause;
  }
  return std::nullopt;
}

std::optional<JobCause> CauseFinder::cycle() const {
  constexpr std::size_t kMostSteps = 4;
  const std::vector<const ProcessWait*> cycle = findCycle(job_, waits_);
  if (cycle.empty()) return std::nullopt;
  const bool isInferred = std::ranges::any_of(cycle, &ProcessWait::isInferred);
  std::optional<JobCause> special =
      cycle.size() == 1 ? absenceWithin(*cycle.front()) : disorderAcrossCommunicators(cycle);
  if (!special) special = messageLeftOut(cycle);
  if (!special && isInferred) special = oddOneOut();
  if (special) return special;
  std::set<std::size_t> members;
  JobCause cause{
      .kind = Kind::Cycle, .isInferred = isInferred, .isHang = true, .shown = cycle.front()->waiters.front()};
  for (const ProcessWait* wait : cycle) {
    members.insert(wait->waiters.begin(), wait->waiters.end());
    if (cause.lines.size() < kMostSteps)
      cause.lines.push_back(
          {cause.lines.empty() ? "cycle" : "",
           fmt::format("{} {} {} {}, which needs {}", job_.names(wait->waiters),
                       agreeing(wait->waiters.size(), "waits", "wait"), wait->call != nullptr ? "in" : "for",
                       wait->what, job_.names(wait->awaited))});
  }
  if (cycle.size() > kMostSteps)
    cause.lines.push_back({"", fmt::format("and {} more steps", cycle.size() - kMostSteps)});
  cause.text = job_.namesInWorld({members.begin(), members.end()}) + " wait for each other in a circle";
  const auto isLoneMessage = [&](const ProcessWait* wait) {
    return isInMessage(wait) && communicators_.awaitedBy(wait->waiters.front()).size() == 1;
  };
  cause.advice = {
      std::ranges::any_of(cycle, isLoneMessage)
          ? "Put sends and receives that need each other between ncclGroupStart and ncclGroupEnd."
      : cycle.front()->call != nullptr
          ? "Check that each of these calls has its counterpart, at the same point of the other rank."
          : "Let one of the processes make its write before it waits."};
  return cause;
}

}  // namespace hsareplay::diagnosis
