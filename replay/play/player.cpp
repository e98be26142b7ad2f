#include "replay/play/player.h"

#include <fmt/core.h>
#include <hsa/hsa.h>

#include <exception>
#include <thread>

#include "replay/plan/call_plan.h"
#include "replay/play/live_call.h"
#include "rocm/api/queue_error.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

constexpr Word kStopIterating = 1;  // HSA_STATUS_INFO_BREAK
constexpr Word kNoTimeout = ~Word{0};
constexpr Word kBlocked = 0;  // HSA_WAIT_STATE_BLOCKED

void onFunction(Registration* registration) { registration->board->fire(*registration); }

// A handler that asked to be kept is registered again when its recorded calls are over. Kept at once, it
// would fire again before they had reset its signal.
bool onSignal(Value /*value*/, Registration* registration) {
  onFunction(registration);
  return false;
}

Word onAnythingElse() { return 0; }

// As the program's own callbacks did.
Word declineSystemEvent() { return HSA_STATUS_ERROR; }
void dieOfQueueError(std::uint32_t status, Word queue) { abortForQueueError(queue, status); }

void occupyHandlerThread(void* /*data*/) {
  std::mutex mutex;
  std::condition_variable never;
  std::unique_lock lock(mutex);
  never.wait(lock, [] { return false; });
}

bool endsSomething(const Step& step) { return step.destroys || step.function == FunctionId::hsa_shut_down; }

// Before a step: stores the value that it saw, if nothing in the trace did.
void supplyValue(ReplaySession& session, const Step& step) {
  if (step.followsPeers) awaitPeersValue(session, step);
  if (!step.access.suppliesValue || !step.access.seen) return;
  if (step.access.object->shareKey != 0 && step.access.missingCompletions == 0)
    return storeUnseen(session, *step.access.object, *step.access.seen);
  const Word signal = step.access.object->live;
  if (step.access.missingCompletions > 0) {
    session.backend.api.call<FunctionId::hsa_signal_subtract_screlease>(signal,
                                                                        step.access.missingCompletions);
  } else {
    session.backend.api.call<FunctionId::hsa_signal_store_screlease>(signal, *step.access.seen);
  }
  ++session.suppliedValues;
}

// Before an update, or after a load: waits for the completions that the step saw.
void awaitCompletions(ReplaySession& session, const Step& step) {
  if (step.access.awaitsCompletion && step.access.seen)
    waitUntil(session.backend.api, step.access.object->live, Condition::Less, *step.access.seen + 1);
}

void setTimeout(const Function& function, LiveCall& call, Word timeout) {
  if (function.has(Usage::Timeout)) call.args()[function.indexOf(Usage::Timeout)] = timeout;
}

// A wait that succeeded is repeated until it does, and one that timed out does not wait.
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
  } else if (access.awaited && (!access.object->isPaired || function.resultUsage != Usage::SatisfyingIndex ||
                                result != step.outcome.result)) {
    waitUntil(session.backend.api, access.object->live, access.awaited->first, access.awaited->second);
  }
  return result;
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
  if (function.role == Role::Load) return asSigned(result) < asSigned(poll.outcome.result);
  if (!isPoll(function.role)) return !wasPoll(function, poll.args, result);
  if (result <= poll.outcome.result) return false;
  const ObjectPtr& queue = objectAt(poll, 0);
  if (!queue || function.role != Role::LoadReadIndex) return true;
  // An intercept queue's read index runs ahead of the device. The program would only have filled that room
  // too, so its wait is over only if the engine finds that the device is not stuck.
  queue->hasMovedOn = true;
  return queue->hasDrained;
}

// Returns when any of the thread's last polls gives something new.
void playStuckPolls(ReplaySession& session, const Step& step) {
  while (std::ranges::none_of(step.polls, [&](const Step& poll) { return givesSomethingNew(session, poll); }))
    std::this_thread::yield();
}

class Player {
 public:
  Player(ReplaySession& session, StepBoard::Lane& lane) : session_(session), lane_(lane) {}

  void run() {
    {
      const std::uint32_t live = session_.backend.control->threadNumber();
      const std::lock_guard lock(session_.mutex);
      session_.players[live] = lane_.thread;
    }
    for (Step* step = session_.board.next(lane_, nullptr); step != nullptr;
         step = session_.board.next(lane_, step))
      play(*step);
  }

 private:
  void play(Step& step) {
    // Out of order, freeing something would pull it from under the threads that are being watched.
    if (step.skipped || (session_.board.orderIsLifted() && endsSomething(step))) return;
    session_.backend.control->actFor(step.event, step.origin);
    if (step.followsPeers) session_.peers.awaitTurn(step);
    if (!step.plainAccesses.empty()) playPlainAccesses(session_, step);
    switch (step.kind) {
      case StepKind::Call: playCall(step); break;
      case StepKind::Callback: playCallback(step); break;
      case StepKind::CallbackEnd:
        if (Registration* handler = step.registration.get()) {
          handler->board = &session_.board;
          session_.backend.api.call<FunctionId::hsa_amd_signal_async_handler>(
              handler->signal->live, handler->condition, handler->operand, onSignal, handler);
        }
        break;
      case StepKind::Packet: playPacket(session_, step); break;
      case StepKind::Burst: playBurst(session_, step); break;
      case StepKind::Fact: playFact(session_, step); break;
      case StepKind::StuckPolls: playStuckPolls(session_, step); break;
      default: break;
    }
    if (step.stuck && step.kind != StepKind::Callback) session_.escaped = &step;
  }

  void setCallback(const Step& step, LiveCall& call) {
    const Function& function = describe(step.function);
    if (step.args[function.callbackParam] == 0) return;
    const CallbackKind kind = function.callback()->callback;
    Entry callback = toEntry(onAnythingElse);
    Word data = 0;
    if (isIterator(kind) && !session_.real) {
      callback = iterationCallback(kind);
      data = toWord(this);
    } else if (kind == CallbackKind::SystemEvent && session_.survey.declinedFaults) {
      callback = toEntry(declineSystemEvent);
    } else if (kind == CallbackKind::QueueError && session_.survey.diedOfQueueError) {
      callback = toEntry(dieOfQueueError);
    } else if (step.registration) {
      callback = kind == CallbackKind::SignalHandler ? toEntry(onSignal) : toEntry(onFunction);
      step.registration->board = &session_.board;
      data = toWord(step.registration.get());
    }
    call.args()[function.callbackParam] = toWord(callback);
    call.args().at(function.callbackParam + 1) = data;
  }

  void playCall(const Step& step) {
    const Function& function = describe(step.function);
    LiveCall call(session_, step);
    if (function.callback() != nullptr) setCallback(step, call);
    for (const ObjectPtr& queue : step.endsQueues) awaitReadIndex(session_, *queue, queue->seenReadIndex);
    if (step.passedQueue) awaitReadIndex(session_, *step.passedQueue, step.passedIndex);
    supplyValue(session_, step);
    if (writesSignal(function.role)) awaitCompletions(session_, step);
    if (function.role == Role::Copy && session_.survey.holds.byEvent.contains(step.event))
      session_.backend.control->holdCopy(call.args()[function.indexOf(Usage::Completion)]);
    if (const Nanoseconds duration = function.role == Role::Copy ? session_.survey.durationOf(step.event) : 0)
      session_.backend.control->timeCopy(call.args()[function.indexOf(Usage::Completion)], duration);
    if (function.role == Role::Copy && session_.survey.overlappedCopies.contains(step.event))
      session_.backend.control->overlapCopy(step.event, session_.survey.overlappedCopies.at(step.event));

    Word result = 0;
    if (isWait(function.role)) {
      result = playWait(session_, step, call);
    } else if (function.callback() != nullptr && isIterator(function.callback()->callback)) {
      result = playIterator(step, call);
    } else if (const std::optional<Word> shared =
                   session_.survey.shares.empty() ? std::nullopt : playSharing(session_, step, call)) {
      result = *shared;
    } else {
      result = call.invoke();
    }
    if (function.role == Role::Load && asSigned(result) > step.access.seen) awaitCompletions(session_, step);
    if (step.function == FunctionId::hsa_init) fetchLoaderExtension(session_.backend.api);
    if (!session_.board.orderIsLifted()) call.compare(result);
    call.bind();
    noteShares(session_, step);
  }

  Word playIterator(const Step& step, LiveCall& call) {
    const Iteration outer = std::exchange(iteration_, {&step, 0, false, nullptr});
    const Word result = call.invoke();
    // Another machine has other things to iterate over, so the recorded callbacks follow the call.
    while (session_.real && !iteration_.failure && session_.board.nextIs(lane_, StepKind::Callback))
      playIteration();
    const Iteration finished = std::exchange(iteration_, outer);
    if (finished.failure) std::rethrow_exception(finished.failure);
    if (finished.ended) return result;
    Step* marker = session_.board.next(lane_, nullptr);
    if (marker == nullptr || marker->kind != StepKind::IterationEnd) {
      call.compare(result);
      throw mismatchAt(step, "number of callbacks", fmt::format("more than {}", finished.callbacks),
                       std::to_string(finished.callbacks));
    }
    session_.board.finish(lane_, *marker);
    return result;
  }

  // From inside an iterator: plays the next recorded callback, and returns what that did.
  Word playIteration() {
    try {
      return playOneCallback();
    } catch (...) {
      iteration_.failure = std::current_exception();
      return kStopIterating;
    }
  }

  template <class... Handles>
  static Word onIteration(Handles... /*handles*/, Player* player) {
    return player->playIteration();
  }

  static Entry iterationCallback(CallbackKind kind) {
    switch (signatureOf(kind).arity) {
      case 1: return toEntry<Word(Word, Player*)>(onIteration<Word>);
      case 2: return toEntry<Word(Word, Word, Player*)>(onIteration<Word, Word>);
      default: return toEntry<Word(Word, Word, Word, Player*)>(onIteration<Word, Word, Word>);
    }
  }

  Word playOneCallback() {
    Step* step = session_.board.next(lane_, nullptr);
    if (step != nullptr && step->kind == StepKind::IterationEnd && !step->outcome.returned) {
      iteration_.ended = true;
      session_.board.finish(lane_, *step);
      return kStopIterating;
    }
    if (step == nullptr || step->kind != StepKind::Callback) {
      throw mismatchAt(*iteration_.call, "number of callbacks", std::to_string(iteration_.callbacks),
                       fmt::format("more than {}", iteration_.callbacks));
    }
    ++iteration_.callbacks;
    // Other callbacks can be nested in this one, as a deallocation's is in the call that frees.
    for (std::size_t depth = 0; step != nullptr; step = session_.board.next(lane_, step)) {
      play(*step);
      if (step->kind == StepKind::Callback) ++depth;
      if (step->kind != StepKind::CallbackEnd || --depth > 0) continue;
      const Word result = step->outcome.returned ? step->outcome.result : kStopIterating;
      session_.board.finish(lane_, *step);
      return result;
    }
    return kStopIterating;
  }

  void playCallback(const Step& step) {
    if (!step.registration) return;
    supplyValue(session_, step);
    session_.board.awaitFiring(step);
    if (!step.stuck) return;
    session_.backend.api.call<FunctionId::hsa_amd_async_function>(occupyHandlerThread, nullptr);
    const std::lock_guard lock(session_.mutex);
    session_.stuckCallback = callSiteOf(step, step.function);
    if (const Registration& handler = *step.registration; handler.signal)
      session_.stuckHandler = {{handler.signal->live, handler.condition, handler.operand},
                               handler.registered};
  }

  // The innermost iterator's progress.
  struct Iteration {
    const Step* call = nullptr;
    std::uint64_t callbacks = 0;
    bool ended = false;
    std::exception_ptr failure;  // Kept here, as it must not unwind through the runtime.
  };

  ReplaySession& session_;
  StepBoard::Lane& lane_;
  Iteration iteration_;
};

}  // namespace

void waitUntil(const ApiEntries& api, Word signal, Condition condition, Value operand) {
  while (!holds(condition, asSigned(api.call<kPlainWait>(signal, condition, operand, kNoTimeout, kBlocked)),
                operand)) {
  }
}

void playThread(ReplaySession& session, StepBoard::Lane& lane) { Player(session, lane).run(); }

}  // namespace hsareplay::replay
