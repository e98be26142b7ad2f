#include <thread>

#include "replay/plan/call_plan.h"
#include "replay/play/player.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

constexpr Word kNoTimeout = ~Word{0};
constexpr Word kBlocked = 0;  // HSA_WAIT_STATE_BLOCKED

void setTimeout(const Function& function, LiveCall& call, Word timeout) {
  if (function.has(Usage::Timeout)) call.args()[function.indexOf(Usage::Timeout)] = timeout;
}

bool givesSomethingNew(ReplaySession& session, const Step& poll) {
  const Function& function = describe(poll.function);
  LiveCall call(session, poll);
  const bool waits = isWait(function.role);
  if (waits && !timedOut(poll)) return false;
  if (waits) setTimeout(function, call, 0);
  const Word result = call.invoke();
  if (waits) return waitWasSatisfied(function, poll.args, result);
  // Signals count down and indices count up. Replay may not have got as far as the recording yet.
  return function.role == Role::Load ? asSigned(result) < asSigned(poll.outcome.result)
                                     : result > poll.outcome.result;
}

}  // namespace

void waitUntil(const ApiEntries& api, Word signal, Condition condition, Value operand) {
  while (!holds(condition, asSigned(api.call<kPlainWait>(signal, condition, operand, kNoTimeout, kBlocked)),
                operand)) {
  }
}

void supplyValue(ReplaySession& session, const Step& step) {
  if (!step.access.suppliesValue || !step.access.seen) return;
  const Word signal = step.access.object->live;
  if (step.access.missingCompletions > 0) {
    session.backend.api.call<FunctionId::hsa_signal_subtract_screlease>(signal,
                                                                        step.access.missingCompletions);
  } else {
    session.backend.api.call<FunctionId::hsa_signal_store_screlease>(signal, *step.access.seen);
  }
  ++session.suppliedValues;
}

void awaitCompletions(ReplaySession& session, const Step& step) {
  if (step.access.awaitsCompletion && step.access.seen)
    waitUntil(session.backend.api, step.access.object->live, Condition::Less, *step.access.seen + 1);
}

Word playWait(ReplaySession& session, const Step& step, LiveCall& call) {
  const Function& function = describe(step.function);
  const Access& access = step.access;
  if (!access.object && !step.stuck) {
    setTimeout(function, call, 0);
    return call.invoke();
  }
  setTimeout(function, call, kNoTimeout);
  Word result = call.invoke();
  // Without a timeout, or with a condition that the runtime does not know, a second call would end the same
  // way.
  const bool canEnd = function.has(Usage::Timeout) &&
                      (function.role != Role::Wait ||
                       isValidCondition(asCondition(function.argument(step.args, Usage::Condition))));
  while (canEnd && !waitWasSatisfied(function, step.args, result)) result = call.invoke();

  // The program went on from what it saw, which may be more than it asked for.
  if (function.role == Role::Wait) {
    if (asSigned(result) > access.seen) awaitCompletions(session, step);
  } else if (access.awaited) {
    waitUntil(session.backend.api, access.object->live, access.awaited->first, access.awaited->second);
  }
  return result;
}

void playStuckPolls(ReplaySession& session, const Step& step) {
  while (std::ranges::none_of(step.polls, [&](const Step& poll) { return givesSomethingNew(session, poll); }))
    std::this_thread::yield();
}

}  // namespace hsareplay::replay
