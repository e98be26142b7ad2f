#include "replay/plan/planner.h"

#include "os/address_ranges.h"
#include "replay/plan/call_plan.h"
#include "replay/plan/queue_indices.h"
#include "replay/plan/shared_objects.h"
#include "replay/plan/turn_order.h"
#include "rocm/api/attributes.h"
#include "rocm/api/entries.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

constexpr Word kVariableUndefined = 0x1015;

// No ring holds more barriers than this, so the device has passed any older one.
constexpr std::size_t kMaxReleases = std::size_t{1} << 17;

bool takesCode(const Function& function) {
  return function.role == Role::LoadCode || function.creates(Type::Reader) ||
         function.creates(Type::CodeObject);
}

bool isIteration(const Function& function) {
  return function.callback() != nullptr && isIterator(function.callback()->callback);
}

// Of the calls in flight when a trace ends, only these matter to the rest of it.
bool mayBeSeenBeforeItReturns(const Function& function) {
  return writesSignal(function.role) || writesIndex(function.role) || function.role == Role::Copy ||
         isIteration(function) || function.registersHandler();
}

bool yieldsObject(const Function& function) {
  return std::ranges::any_of(function.params(), [](const Param& param) {
    return param.isOutput() && (isHandle(param.type) || param.type == Type::Address);
  });
}

// Scratch memory can stand for the source or the destination of a copy, but not for an allocation.
bool needsUnknownMemory(const Step& step) {
  const Function& function = describe(step.function);
  return function.role != Role::Copy && !function.movesBytes() &&
         std::ranges::any_of(step.patches, [](const Patch& patch) { return !patch.object; });
}

}  // namespace

bool Planner::advance() {
  const std::optional<Moment> moment = stream_.next();
  if (!moment) {
    if (survey_.summary.isStuck()) planStuckPolls();
    if (survey_.hasPeers) planLingering();
    return false;
  }
  Step& step = *moment->step;
  if (moment->endsCall) {
    endCall(step);
    return true;
  }
  if (hasLateStarts_) countFromQueueStart(step, objects_);
  step.after = ranked_;
  switch (step.kind) {
    case StepKind::Call: beginCall(step); break;
    case StepKind::Callback: planCallback(step); break;
    case StepKind::CallbackEnd: planCallbackEnd(step); break;
    case StepKind::Packet: planPacket(step); break;
    case StepKind::Burst: planBurst(step); break;
    case StepKind::Fact: planFact(step); break;
    default: frames_.erase(step.thread); happen(step);
  }
  return true;
}

void Planner::enqueue(Step& step) {
  orderAmongPeers(step, survey_);
  sink_.enqueue(step);
}

// The step is on a thread of its own, as any recorded one may be stuck.
void Planner::planLingering() {
  Step& step = pool_.take();
  step.kind = StepKind::Linger;
  step.thread = ThreadId{~0U};
  step.event = EventId{~Word{0}};
  step.began = step.ended = survey_.summary.duration;
  step.followsPeers = true;
  step.after = ranked_;
  sink_.enqueue(step);
}

void Planner::rank(Step& step) {
  const bool hasEnd = step.kind == StepKind::Call || step.kind == StepKind::IterationEnd ||
                      step.kind == StepKind::CallbackEnd;
  step.counted = hasEnd ? step.outcome.returned : step.kind != StepKind::StuckPolls;
  if (step.counted) ++ranked_;
  sink_.rank(step);
}

void Planner::happen(Step& step) {
  if (step.access.object) {
    beginAccess(step);
    endAccess(step);
  }
  enqueue(step);
  rank(step);
}

// Some results follow from what a trace leaves out: the code, other processes, or a newer runtime's secrets.
bool Planner::isRepeatable(const Step& step) const {
  const Function& function = describe(step.function);
  if (function.role == Role::LoadCode) {
    const ObjectPtr& source = objectAt(step, Usage::Code);
    // A stand-in refers to no variable of the program's.
    return !source || (source->hasCode && step.outcome.result != kVariableUndefined);
  }
  // Which images a GPU refuses follows from its tiling.
  if (takesCode(function) || function.creates(Type::Image) || function.creates(Type::Sampler))
    return !reallyFailed(step);
  if (step.function == FunctionId::hsa_amd_enable_logging) return false;
  if (function.arity == 0) return true;
  const Param& last = function.params().back();
  if (last.form == Form::Attribute) {
    if (!succeeded(step)) return true;
    const AttributeInfo* info = findAttribute(last.domain, step.args[last.lengthParam]);
    // A recorder that did not know an attribute has neither the answer nor the machine's value for it.
    return info != nullptr &&
           (info->type == Type::Char || !isOneOf<Domain::System, Domain::Agent>(last.domain) ||
            !callOf(step).pointees[function.arity - 1].empty());
  }
  const bool allocates = last.usage == Usage::Created && isOneOf<Type::Address, Type::VmemHandle>(last.type);
  return !allocates || step.outcome.result != kOutOfResources || !reallyFailed(step);
}

void Planner::beginCall(Step& step) {
  const Function& function = describe(step.function);
  const bool known = resolveArguments(step, objects_);
  if (!survey_.options.checksProtocol || lacksObjects_) step.violation.reset();
  if (step.violation) {
    step.skipped = false;
  } else if (isIteration(function) && step.args[function.callbackParam] == kFoldedIteration) {
    step.skipped = true;
  } else if (function.kind == Class::Unsupported) {
    step.skipped = true;
    if (function.id != FunctionId::unknown_function) ++notes_.unsupportedCalls[function.name];
    lacksObjects_ = lacksObjects_ || (succeeded(step) && yieldsObject(function));
  } else if (isSharingLeftOut(step) && (known || !succeeded(step))) {
    step.skipped = true;
    if (step.outcome.returned && !succeeded(step)) ++notes_.unrepeatableCalls;
  } else if (lacksObjects_ ? !known || needsUnknownMemory(step) : !known && function.table == Table::Image) {
    // A later ROCr also makes images and samplers with functions that are in no table, which capture cannot
    // see.
    step.skipped = true;
    ++notes_.callsOnUnknownObjects;
  } else if (!step.outcome.returned) {
    step.stuck = survey_.summary.isStuck() && isWait(function.role);
    step.skipped = !known || (!step.stuck && !mayBeSeenBeforeItReturns(function));
  } else if (!isRepeatable(step) || (!known && (function.role == Role::Query || !succeeded(step)))) {
    step.skipped = true;
    ++notes_.unrepeatableCalls;
  } else if (!known) {
    step.impossible = "it uses a handle that the program did not create, or had destroyed";
  }

  if (!step.skipped && !step.violation) {
    prepareOutputs(step, objects_);
    if (function.shares()) markShared(step, survey_);
    if (takesCode(function) && !step.bindings.empty())
      step.bindings.back().object->hasCode = survey_.code.contains(step.event);
    if (step.destroys) step.destroys->isBeingDestroyed = true;
    describeAccess(step);
    followExposedSignals(step);
    if (step.access.object) beginAccess(step);
    followQueues(step);
    if (function.callback() != nullptr) planRegistration(step);
    if (function.role == Role::Copy && (succeeded(step) || !step.outcome.returned)) planCopy(step);
  }
  // The handler thread's last calls overlap hsa_shut_down, and must not find the runtime gone.
  // A signal gets its last sample's value only when nothing else is left to change it.
  const bool holdBack = step.outcome.packets > 0 || step.function == FunctionId::hsa_shut_down ||
                        (step.stuck && !step.plainAccesses.empty());
  frames_[step.thread].push_back({holdBack ? &step : nullptr, step.outcome.packets});
  if (function.role == Role::WaitAll && !step.skipped && !step.violation)
    frames_[step.thread].back().singleWaits = planSingleWaits(step);
  if (!holdBack) enqueue(step);
}

// A step takes its turn on one signal only. So a wait for all that ended is played as a wait for each of its
// signals, followed by the call itself, which then has nothing to wait for.
std::vector<Step*> Planner::planSingleWaits(const Step& waitForAll) {
  std::vector<Step*> waits;
  for (const Access& read : readsOfWait(waitForAll)) {
    if (!read.awaited) continue;
    Step& wait = *waits.emplace_back(&pool_.take());
    wait.thread = waitForAll.thread;
    wait.origin = waitForAll.origin;
    wait.event = waitForAll.outcome.event;
    wait.after = waitForAll.after;
    wait.began = wait.ended = waitForAll.began;
    wait.function = kPlainWait;
    wait.args = {read.object->recorded, static_cast<Word>(read.awaited->first), asWord(read.awaited->second)};
    wait.outcome = {true, wait.event, asWord(read.seen.value_or(0)), {}};
    wait.access = read;
    refer(wait, 0, read.object);
    beginAccess(wait);
    enqueue(wait);
  }
  return waits;
}

void Planner::endCall(Step& step) {
  std::vector<Frame>& frames = frames_[step.thread];
  if (frames.back().heldBack != nullptr) {
    if (step.function == FunctionId::hsa_shut_down)
      std::erase_if(step.endsQueues, [](const ObjectPtr& queue) { return queue->isGoing(); });
    if (step.stuck && !step.skipped) {
      step.plainAccesses.clear();
      ExposedSignals::restoreLastSamples(step, step, survey_);
    }
    step.after = ranked_;
    enqueue(step);
  }
  if (step.destroys) step.destroys->isBeingDestroyed = false;
  for (Step* wait : frames.back().singleWaits) {
    wait->ended = step.ended;
    endAccess(*wait);
    rank(*wait);
  }
  frames.pop_back();
  if (step.access.object) endAccess(step);
  if (!step.skipped) commitObjects(step, objects_);
  if (!step.skipped && isIteration(describe(step.function))) {
    Step& marker = pool_.take();
    marker.kind = StepKind::IterationEnd;
    marker.thread = step.thread;
    marker.event = step.event;
    marker.outcome.returned = step.outcome.returned;
    happen(marker);
  }
  rank(step);
}

void Planner::planCopy(Step& step) {
  for (const ObjectPtr& signal : dependenciesOfCopy(step)) {
    if (signal->shareKey == 0) continue;
    const auto last = survey_.exposedSamples.find(signal->recorded);
    if (signal->exposed && survey_.blockedCopies.contains(step.event) &&
        last != survey_.exposedSamples.end()) {
      step.plainAccesses.push_back({PlainAccess::Kind::Store, signal, last->second});
    } else {
      noteRelease(step, signal, 0);
    }
  }
  if (const ObjectPtr& signal = objectAt(step, Usage::Completion)) submitWork(step, signal);
}

void Planner::noteRelease(const Step& step, const ObjectPtr& signal, Value value) {
  if (signal->exposed || signal->mayBeWrittenUnseen) releases_.push_back({step.event, signal, value});
  if (releases_.size() > kMaxReleases) releases_.pop_front();
}

void Planner::followQueues(Step& step) {
  const ObjectPtr& queue = objectAt(step, 0);
  if (queue && describe(step.function).role == Role::LoadReadIndex) {
    queue->seenReadIndex = std::max(queue->seenReadIndex.load(), step.outcome.result);
  } else if (queue && (step.function == FunctionId::hsa_queue_destroy ||
                       step.function == FunctionId::hsa_queue_inactivate)) {
    step.endsQueues = {queue};
  } else if (queue && step.function == FunctionId::hsa_signal_destroy) {
    const Object& signal = *queue;
    if (ObjectPtr passed = signal.barrierQueue.lock();
        passed && !passed->destroyed && passed->seenReadIndex > signal.barrierIndex) {
      // The step that destroys the queue lets the device get that far, and then no index can be read.
      if (passed->isBeingDestroyed) {
        step.outlives = std::move(passed);
        return;
      }
      step.passedQueue = std::move(passed);
      step.passedIndex = signal.barrierIndex + 1;
      refer(step, kMaxParams - 1, step.passedQueue);
    }
  } else if (step.function == FunctionId::hsa_init) {
    if (++initializations_ == 1) initializer_ = step.thread;
  } else if (step.function == FunctionId::hsa_shut_down && --initializations_ == 0) {
    step.endsQueues = objects_.all(Type::Queue);
    exposed_.clear();
  }
}

void Planner::followExposedSignals(Step& step) {
  const Access& access = step.access;
  // A store of 0 or less opens a barrier, which unfinished work may be waiting for.
  const bool reusesSignal =
      access.object && isOneOf<Role::Store, Role::Exchange, Role::Cas>(access.role) && access.operand > 0;
  if (step.stuck) {
    ExposedSignals::restoreLastSamples(step, step, survey_);
  } else if (step.destroys || reusesSignal ||
             isOneOf<FunctionId::hsa_queue_inactivate, FunctionId::hsa_shut_down>(step.function)) {
    exposed_.catchUp(step);
  }
}

void Planner::submitWork(Step& step, const ObjectPtr& completion) {
  exposed_.submit(step, completion);
  expectCompletion(*completion);
}

void Planner::planRegistration(Step& step) {
  const Function& function = describe(step.function);
  const Word number = step.args[function.callbackParam];
  if (!function.registersHandler() || number == 0) return;
  step.registration = std::make_shared<Registration>();
  // The runtime may keep the registration, whether or not it did in the recording.
  if (!registrations_.emplace(number, step.registration).second)
    step.impossible = "its registration's number is in use";
  const ObjectPtr& signal = objectAt(step, Usage::Awaited);
  if (signal) {
    const AwaitedSignal awaited = awaitedSignals(callOf(step)).front();
    *step.registration = {.signal = signal, .condition = awaited.condition, .operand = awaited.operand};
  }
  step.registration->registered = callSiteOf(step, step.function);
  // This is how a checkpoint marks a handler that has fired already; see trace/cut/checkpoint.h.
  if (isInCheckpoint_ && step.thread != initializer_) {
    step.skipped = step.registration->wasRunning = true;
  } else if (signal && succeeded(step)) {
    signal->model.armed.push_back(step.registration);
  }
}

void Planner::planCallback(Step& step) {
  const CallbackKind kind = describe(step.function).callback()->callback;
  Frame& frame = frames_[step.thread].emplace_back();
  const auto found = isIterator(kind) ? registrations_.end() : registrations_.find(step.args[0]);
  if (found != registrations_.end()) {
    Registration& registration = *(frame.registration = step.registration = found->second);
    frame.registrationNumber = step.args[0];
    // ROCr keeps a destroyed signal for its handlers, and the mock drops them.
    const bool awaitsFiring = !std::exchange(registration.wasRunning, false) &&
                              !(registration.signal && registration.signal->isGoing());
    if (awaitsFiring) step.firing = ++registration.recordedFirings;
    if (awaitsFiring && registration.signal && !std::exchange(registration.overtaken, false)) {
      std::erase(registration.signal->model.armed, step.registration);
      step.access.object = registration.signal;
      step.access.seen = asSigned(step.args[1]);
      step.access.awaited = {registration.condition, registration.operand};
    }
  }
  // If the trace ends stuck inside this callback, no other handler ran after it.
  step.stuck = describe(step.function).registersHandler() && survey_.summary.isStuck() &&
               std::ranges::count(survey_.summary.openCallbacks, step.event) > 0;
  // A checkpoint does not restate a handler that has destroyed its own signal.
  if (step.stuck && !step.registration) step.registration = std::make_shared<Registration>();
  happen(step);
}

void Planner::planCallbackEnd(Step& step) {
  std::vector<Frame>& frames = frames_[step.thread];
  const Frame frame = std::move(frames.back());
  frames.pop_back();
  if (frame.registration && frame.registration->signal && step.outcome.result != 0) {
    if (frame.registration->signal->isGoing()) return happen(step);
    step.registration = frame.registration;
    refer(step, 0, frame.registration->signal);
    frame.registration->signal->model.armed.push_back(frame.registration);
  } else if (frame.registration && step.outcome.returned) {
    registrations_.erase(frame.registrationNumber);
  }
  happen(step);
}

// A thread that ended in a loop of polls waits for any of them to give something new.
void Planner::planStuckPolls() {
  std::map<ThreadId, Step*> steps;
  for (const CallInFlight& open : survey_.summary.inFlight) {
    const bool isPlayed = open.call.origin == Origin::Program ||
                          (open.call.origin == Origin::Tool && survey_.options.recordedTool);
    if (!open.pollResult || !isPlayed) continue;
    Step poll;
    poll.function = open.call.function;
    poll.args = open.call.args;
    poll.inputs = open.call.inputs;
    if (!resolveArguments(poll, objects_)) continue;
    Step*& step = steps[open.call.thread];
    if (step == nullptr) step = &pool_.take();
    step->kind = StepKind::StuckPolls;
    step->thread = open.call.thread;
    step->event = open.call.id;
    step->origin = open.call.origin;
    step->function = open.call.function;
    step->stuck = true;
    step->after = ranked_;
    poll.outcome.result = *open.pollResult;
    countFromQueueStart(poll, objects_);
    // The plain queue that stands for an intercept queue has other indices.
    if (survey_.rewrittenQueues.contains(poll.args[0])) poll.outcome.result = ~Word{0};
    ExposedSignals::restoreLastSamples(*step, poll, survey_);
    step->polls.push_back(std::move(poll));
  }
  for (const auto& [thread, step] : steps) happen(*step);
}

}  // namespace hsareplay::replay
