// What calls, callbacks and samples tell of signals' values, of copies and of handlers.
#include "trace/format/recorded_call.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {

const TracedSignal* TraceState::signal(Word handle, EventId asOf) const {
  const auto found = signals_.find(handle);
  return found != signals_.end() && found->second.created <= asOf ? &found->second : nullptr;
}

std::span<const Word> TraceState::membersAwaitedBy(const ApiCall& call) const {
  const auto group = call.function.waitsForGroup() ? groups_.find(call.value(Usage::Awaited)) : groups_.end();
  return group != groups_.end() ? std::span(group->second) : std::span<const Word>();
}

std::vector<AwaitedSignal> TraceState::awaitedBy(const OpenCall& call) const {
  const ApiCall decoded = recordedCall(describe(call.function), call.args, call.inputs);
  return awaitedSignals(decoded, membersAwaitedBy(decoded));
}

// A handler can run, and a copy can complete, before its call has returned.
void TraceState::observeEntry(const NestedEvent& nested) {
  const Function& function = describe(nested.event.function);
  if (!function.registersHandler() && function.role != Role::Copy) return;
  OpenCall call;
  call.begin(nested.event, nested.id);
  if (function.registersHandler()) {
    const AwaitedSignal awaited = function.has(Usage::Awaited) ? awaitedBy(call).front() : AwaitedSignal{};
    handlers_[call.args[function.callbackParam]] = {call, idOf<Type::Signal>(awaited.signal), awaited,
                                                    reachesRuntime(call)};
    return;
  }
  const Word id = number(call.id);
  const Word completion = function.argument(call.args, Usage::Completion);
  TracedCopy& copy = copies_[CopyId{id}];
  copy.event = call.id;
  copy.reachesRuntime = reachesRuntime(call);
  copy.call = std::move(call);
  Producer producer;
  (copy.reachesRuntime ? producer.device : producer.submitted) = id;
  // A tool that passes the program's copy on may keep its signal.
  if (const TracedSignal* done = signal(completion);
      done != nullptr && copy.call.tap == Tap::Lower && !done->producers.empty() &&
      done->producers.back().queue == 0 && !done->producers.back().device)
    producer.submitted = done->producers.back().submitted;
  addProducer(copy, completion, producer);
  constexpr std::size_t kMostPendingCopies = 4096;  // Far more than the copy engines hold.
  if (copies_.size() > kMostPendingCopies) finishCopy(copies_.begin()->first);
  settle();
}

void TraceState::observeReturn(const NestedEvent& nested) {
  const OpenCall& call = *nested.entry;
  const Function& function = describe(call.function);
  const Word result = resultOf(nested.event);
  if (writesIndex(function.role) || readsIndex(function.role)) return observeIndex(call, result);
  if (writesSignal(function.role)) return observeWrite(call, nested);
  if (function.role == Role::Load) return see(call.args[0], asSigned(result), call.id);
  if (function.role == Role::Wait)
    return see(function.argument(call.args, Usage::Awaited), asSigned(result), call.id);
  if (!isWait(function.role)) return observeAction(call, nested);
  const ApiCall wait = recordedCall(function, call.args, call.inputs, nested.event.data);
  for (const SeenSignal& seen : seenSignals(wait, result, membersAwaitedBy(wait))) {
    if (seen.value) see(seen.awaited.signal, *seen.value, call.id);
  }
}

void TraceState::observeWrite(const OpenCall& call, const NestedEvent& returned) {
  TracedSignal* signal = signalAt(call.args[0], call.id);
  if (!reachesRuntime(call)) return;
  if (signal == nullptr) {
    if (TracedQueue* queue = queueAt(queueOfDoorbell(call.args[0])))
      queue->rung = std::max(queue->rung, call.args[1] + 1);
    return;
  }
  const Function& function = describe(call.function);
  const Role role = function.role;
  const Word result = resultOf(returned.event);
  if (isOneOf<Role::Exchange, Role::Cas>(role)) see(call.args[0], asSigned(result), call.id);
  if (role == Role::Cas && result != expectedByWrite(call.args)) return;
  const bool overwrites = isOneOf<Role::Store, Role::Exchange, Role::Cas>(role);
  const Word operand = operandOfWrite(function, call.args);
  const std::int64_t after =
      asSigned(overwrites ? operand : valueAfterWrite(role, asWord(signal->value), operand));

  // A tool that has taken the program's signal out of a packet or copy counts it down itself.
  if (call.origin == Origin::Tool) {
    while (signal->value > after && !signal->producers.empty() && !signal->producers.front().device)
      proveOldest(*signal, true);
  }
  if (overwrites) {
    if (signal->value <= std::ssize(signal->producers)) signal->reused = returned.id;
    signal->overwritten = returned.id;
    signal->completedSince = false;
    releaseOverwritten(*signal);
  }
  // The gate that this call opened can be seen to pass before the call returns.
  signal->value = overwrites && after == 0 && signal->gatePassed > call.id ? -1 : after;
  signal->written = returned.id;
  signal->lastWrite = markOf(call);
  awaitSweep(call.args[0], *signal);
  settle();
}

void TraceState::observeAction(const OpenCall& call, const NestedEvent& returned) {
  const Function& function = describe(call.function);
  const bool succeeded = function.succeeded(resultOf(returned.event));
  if (function.registersHandler()) {
    const auto handler = handlers_.find(call.args[function.callbackParam]);
    if (handler == handlers_.end()) return;
    handler->second.hasReturned = true;
    if (!succeeded) handlers_.erase(handler);
  } else if (function.role == Role::Copy) {
    observeCopyReturn(call, succeeded);
  } else if (!succeeded) {
    return;
  } else if (function.id == FunctionId::hsa_amd_signal_value_pointer) {
    if (TracedSignal* signal = signalAt(call.args[0], call.id)) signal->isExposed = true;
  } else if (function.typeOf(Usage::Exported) == Type::Signal) {
    if (TracedSignal* signal = signalAt(call.args[0], call.id)) signal->isShared = true;
  } else if (const std::span created = introducedBy(returned.id); !created.empty()) {
    const ApiCall decoded = recordedCall(function, call.args, call.inputs);
    if (function.creates(Type::SignalGroup)) groups_[created[0].handle] = decoded.values(Usage::Members);
    if (!function.creates(Type::Signal) || !(function.has(Usage::InitialValue) || function.imports())) return;
    const TracedSignal signal{.id = {created[0].id},
                              .initial = asSigned(decoded.value(Usage::InitialValue)),
                              .creation = markOf(call),
                              .isShared = function.imports(),
                              .created = returned.id};
    signals_.try_emplace(created[0].handle, signal).first->second.owner = call.origin;
  }
}

void TraceState::observeCopyReturn(const OpenCall& call, bool succeeded) {
  const std::optional ordinal =
      succeeded && reachesRuntime(call) ? std::optional(acceptedCopies_++) : std::nullopt;
  const auto found = copies_.find(CopyId{number(call.id)});
  if (found == copies_.end()) return;
  TracedCopy& copy = found->second;
  copy.hasReturned = true;
  copy.ordinal = ordinal;
  if (succeeded && (copy.reachesRuntime || copy.completion)) return;
  if (TracedSignal* signal = copy.completion ? signalAt(copy.completionHandle()) : nullptr) {
    const auto producer = std::ranges::find_if(signal->producers, [&](const Producer& one) {
      return one.queue == 0 && (copy.reachesRuntime ? one.device : one.submitted) == number(call.id);
    });
    if (producer != signal->producers.end()) release(*signal, producer);
  }
  copies_.erase(CopyId{number(call.id)});
}

void TraceState::observeCallback(const NestedEvent& nested) {
  const Event& event = nested.event;
  const bool begins = nested.entry == nullptr;
  const auto found = handlers_.find(begins ? event.words[0] : nested.entry->args[0]);
  if (!describe(event.function).registersHandler() || found == handlers_.end()) return;
  TracedHandler& handler = found->second;
  const bool hasSignal = describe(event.function).has(Usage::Awaited);
  handler.isRunning = begins;
  if (begins && hasSignal) see(handler.awaited.signal, asSigned(event.words[1]), nested.id);
  if (!begins && (!hasSignal || event.words[0] == 0)) handlers_.erase(found);
}

void TraceState::observeSample(const NestedEvent& nested) {
  const Word handle = nested.event.words[0];
  const std::int64_t value = asSigned(nested.event.words[1]);
  TracedSignal* signal = signalAt(handle);
  if (signal == nullptr) {
    // The runtime's own signals are known by their samples alone.
    const TracedObject* object = lastNamed(Type::Signal, handle);
    if (object != nullptr && !object->isAlive) return;
    signal = &(signals_[handle] = {.id = idOf<Type::Signal>(handle), .initial = value});
  }
  signal->sample = value;
  awaitSweep(handle, *signal);
  // A checkpoint repeats old samples ahead of its work, so a sample alone does not change the value.
  if (!signal->producers.empty()) see(handle, value, nested.id);
}

void TraceState::awaitSweep(Word handle, TracedSignal& signal) {
  if (std::exchange(signal.awaitsSweep, true)) return;
  awaitingSweep_.push_back(handle);
  // A trace may have no sweeps at all, and then the handles of destroyed signals would pile up.
  if (awaitingSweep_.size() <= 2 * signals_.size() + kMayStillRun) return;
  awaitingSweep_.clear();
  for (const auto& [other, known] : signals_) {
    if (known.awaitsSweep) awaitingSweep_.push_back(other);
  }
}

// A sweep says that each signal had the value of its last sample, at some time since the sweep before.
void TraceState::observeSweep(EventId sweep) {
  const EventId previous = std::exchange(lastSweep_, sweep);
  for (const Word handle : std::exchange(awaitingSweep_, {})) {
    TracedSignal* signal = signalAt(handle);
    if (signal == nullptr || !std::exchange(signal->awaitsSweep, false)) continue;
    if (signal->written > previous) {
      awaitSweep(handle, *signal);
      continue;
    }
    // A plain store may have raised the value for work that has since brought it back to
    // 0.
    const bool mayPrecedeWork = signal->produced > previous;
    if (signal->isExposed && !mayPrecedeWork && signal->sampled() == 0)
      signal->value = std::max<std::int64_t>(signal->value, std::ssize(signal->producers));
    see(handle, signal->sampled(), previous);
    if (mayPrecedeWork) awaitSweep(handle, *signal);
  }
}

void TraceState::forgetSignal(const TracedObject& object) {
  TracedSignal* signal = signalAt(object.handle);
  if (signal == nullptr) return;
  releaseAll(*signal);
  signals_.erase(object.handle);
  std::erase_if(handlers_, [&](const auto& handler) { return handler.second.signal.object == object.id; });
}

}  // namespace hsareplay::trace
