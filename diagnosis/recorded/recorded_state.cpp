#include "diagnosis/recorded/recorded_state.h"

#include "trace/format/recorded_call.h"
#include "trace/text/event_text.h"

namespace hsareplay::diagnosis {

using namespace trace;

protocol::CallSite callSiteOf(const CallMark& call) {
  if (call.function == FunctionId::None) return {};
  return {.event = number(call.event),
          .thread = number(call.thread),
          .function = call.function,
          .origin = call.origin};
}

RecordedState::RecordedState(const TraceSource& source, const ErrorObserver& onError) {
  TraceReader reader(source);
  NestedEventReader events(reader);
  while (const std::optional<NestedEvent> nested = events.next()) {
    observe(*nested);
    if (const auto* error = factOf<fb::DeviceError>(nested->event); error != nullptr && onError)
      onError(*this, nested->id, *error);
  }
  finish();
}

void RecordedState::observe(const NestedEvent& nested) {
  const Event& event = nested.event;
  objects.observe(nested);
  if (!waitsForAll_.empty() || (event.kind == Kind::Enter && describe(event.function).role == Role::WaitAll))
    observeWaitsForAll(nested);
  streamArguments.observe(event, objects);
  if (isOneOf<Kind::Enter, Kind::Return, Kind::Packet>(event.kind)) return;
  observeThread(nested);
  if (const auto* module = factOf<fb::Module>(event);
      module != nullptr && module->origin() == fb::Origin::Tool)
    toolCode.emplace_back(module->start(), module->end() - module->start());
}

void RecordedState::finish() {
  listHiddenSlots();
  doubtfulCompletions = attributeDecrements(*this);
}

void RecordedState::observeThread(const NestedEvent& nested) {
  const Event& event = nested.event;
  if (factOf<fb::ThreadEnd>(event) != nullptr) return static_cast<void>(threads.erase(event.thread));
  Thread& thread = threads[event.thread];
  if (const auto* start = factOf<fb::ThreadStart>(event))
    thread.tid = static_cast<std::int32_t>(start->tid());
  if (event.kind == Kind::Sweep) thread.samples = true;
  if (!isOneOf<Kind::CallbackEnter, Kind::CallbackReturn>(event.kind) ||
      !describe(event.function).registersHandler())
    return;
  thread.runsHandlers = true;
  if (!objects.reachesRuntime(event.function, event.origin, event.tap)) return;
  const auto handler =
      nested.entry == nullptr ? objects.handlers().find(event.words[0]) : objects.handlers().end();
  thread.handler =
      handler != objects.handlers().end() ? callSiteOf(handler->second.registration) : protocol::CallSite{};
}

void RecordedState::observeWaitsForAll(const NestedEvent& nested) {
  const Event& event = nested.event;
  const Role role =
      isOneOf<Kind::Enter, Kind::Return>(event.kind) ? describe(event.function).role : Role::Action;
  const auto see = [&](Word handle, std::int64_t value) {
    for (const auto& [entry, awaited] : waitsForAll_) {
      for (const auto& [signal, condition, operand] : awaited) {
        if (signal == handle && holds(condition, value, operand)) metInWaits[entry].insert(handle);
      }
    }
  };
  const auto seeIfKnown = [&](Word handle) {
    if (const TracedSignal* signal = objects.signal(handle); signal != nullptr && signal->producers.empty())
      see(handle, signal->value);
  };
  if (event.kind == Kind::SignalSample) {
    see(event.words[0], asSigned(event.words[1]));
  } else if (event.kind == Kind::Return && writesSignal(role)) {
    seeIfKnown(nested.entry->args[0]);
  } else if (event.kind == Kind::Return && role == Role::WaitAll) {
    waitsForAll_.erase(nested.entry->id);
    metInWaits.erase(nested.entry->id);
  } else if (role == Role::WaitAll) {
    OpenCall call;
    call.begin(event, nested.id);
    for (const AwaitedSignal& awaited : waitsForAll_[nested.id] = objects.awaitedBy(call))
      seeIfKnown(awaited.signal);
  }
}

void dropMetSignals(std::vector<protocol::HangSnapshot::Awaited>& awaited, const std::set<Word>& met) {
  const auto isMet = [&](const protocol::HangSnapshot::Awaited& one) { return met.contains(one.signal); };
  if (!std::ranges::all_of(awaited, isMet)) std::erase_if(awaited, isMet);
}

void RecordedState::listHiddenSlots() {
  using Work = protocol::HangSnapshot::Work;
  for (const auto& [handle, queue] : objects.queues()) {
    for (const auto& slots : queue.unseenSlots) {
      Work::State ifFilled = Work::State::NotRung;
      for (const auto& [index, slot] : slots) {
        const bool isFilled = slot.aql.type() != PacketType::Invalid;
        unseen.emplace_back(slot.event, Work{.state = isFilled ? ifFilled : Work::State::Unpublished,
                                             .queue = handle,
                                             .label = {.index = index, .origin = slot.origin},
                                             .packet = slot.aql});
        if (!isFilled) ifFilled = Work::State::Behind;
      }
    }
  }
}

std::vector<Word> RecordedState::blockersOf(const TracedPacket& packet) const {
  std::vector<Word> blockers;
  for (const Word handle : packet.aql.dependencies()) {
    if (handle == 0) continue;
    if (objects.stillDependsOn(handle, packet.event, !packet.aql.isBarrierValue()) &&
        !packet.aql.accepts(objects.signal(handle)->sampled())) {
      blockers.push_back(handle);
    } else if (packet.aql.type() == PacketType::BarrierOr) {
      return {};
    }
  }
  return blockers;
}

std::vector<Word> RecordedState::blockersOf(const TracedCopy& copy) const {
  std::vector<Word> blockers = recordedCall(describe(copy.call.function), copy.call.args, copy.call.inputs)
                                   .values(Usage::Dependencies);
  std::erase_if(blockers, [&](Word handle) {
    return !objects.stillDependsOn(handle, copy.event) || objects.signal(handle)->sampled() == 0;
  });
  return blockers;
}

const TracedCopy* RecordedState::blockedCopyBefore(const TracedCopy& copy) const {
  const auto routeOf = [](const TracedCopy& one) {
    const Function& function = describe(one.call.function);
    return std::array{function.argument(one.call.args, Usage::DestinationAgent),
                      function.argument(one.call.args, Usage::SourceAgent),
                      function.argument(one.call.args, Usage::Engine)};
  };
  const std::array route = routeOf(copy);
  // Each copy between host buffers has a thread of its own.
  if (route[0] == route[1] || !copy.ordinal) return nullptr;
  for (const auto& [id, earlier] : objects.copies()) {
    if (earlier.event >= copy.event) break;
    if (earlier.ordinal && earlier.ordinal < copy.ordinal && earlier.completion &&
        routeOf(earlier) == route && !blockersOf(earlier).empty())
      return &earlier;
  }
  return nullptr;
}

std::vector<protocol::HangSnapshot::Awaited> RecordedState::awaitedBy(const OpenCall& call) const {
  const Role role = describe(call.function).role;
  if (role == Role::Load) return {{call.args[0], Condition::Less, 1}};
  if (role == Role::Cas) return {{call.args[0], Condition::Equal, asSigned(expectedByWrite(call.args))}};
  if (role == Role::Exchange) return {{call.args[0], Condition::NotEqual, asSigned(call.args[1])}};
  std::vector<protocol::HangSnapshot::Awaited> awaited;
  if (!isWait(role)) return awaited;
  for (const auto& [handle, condition, operand] : objects.awaitedBy(call)) {
    const TracedSignal* signal = objects.signal(handle);
    if (role != Role::WaitAll || signal == nullptr || !holds(condition, signal->sampled(), operand))
      awaited.push_back({handle, condition, operand});
  }
  if (const auto met = metInWaits.find(call.id); met != metInWaits.end())
    dropMetSignals(awaited, met->second);
  return awaited;
}

// `open` is outermost first, and ends with the polls.
void RecordedState::describeCalls(protocol::HangSnapshot::Thread& thread,
                                  std::span<const CallInFlight> open) const {
  const CallInFlight* innermost = nullptr;
  for (const CallInFlight& one : open) {
    const OpenCall& call = one.call;
    // A poll that ended before a call began is not what the thread is doing.
    if (call.origin == Origin::Runtime ||
        (innermost != nullptr && !innermost->pollResult && call.id < innermost->call.id))
      continue;
    if (call.origin == Origin::Program && !one.pollResult && !thread.outer) thread.outer = callSiteOf(call);
    if (!thread.polls) thread.signals.clear();
    thread.polls = one.pollResult.has_value();
    std::ranges::copy(awaitedBy(call), std::back_inserter(thread.signals));
    if (describe(call.function).role == Role::LoadReadIndex) thread.queue = call.args[0];
    if (innermost == nullptr || !innermost->pollResult) innermost = &one;
  }
  if (innermost == nullptr || (thread.handler && number(innermost->call.id) < thread.handler.event)) return;
  const OpenCall& call = innermost->call;
  thread.call = callSiteOf(call);
  thread.callText = callText(call, objects);
  thread.inTool = !thread.polls && !isPoll(describe(call.function).role) && call.tap == Tap::Upper &&
                  (objects.wraps(call.function) || objects.rewrittenQueueOf(call) != 0);
  thread.origin = thread.inTool ? Origin::Tool : call.origin;
  if (thread.outer.origin == call.origin) thread.outer = {};
}

std::vector<protocol::HangSnapshot::Thread> RecordedState::stuckThreads(const Summary& summary) const {
  std::vector<protocol::HangSnapshot::Thread> stuck;
  std::map<ThreadId, Thread> all = threads;
  for (const CallInFlight& open : summary.inFlight) all.try_emplace(open.call.thread);
  for (const auto& [id, recorded] : all) {
    protocol::HangSnapshot::Thread thread{.host = {.number = number(id), .tid = recorded.tid},
                                          .runsHandlers = recorded.runsHandlers,
                                          .handler = recorded.handler};
    const auto open = std::ranges::equal_range(summary.inFlight, id, {},
                                               [](const CallInFlight& one) { return one.call.thread; });
    describeCalls(thread, {open.begin(), open.end()});
    if (!thread.call) {
      thread.host.wait = HostWait::Unseen;
      thread.origin = thread.handler.origin;
    }
    if (thread.call || thread.handler) stuck.push_back(std::move(thread));
  }
  std::ranges::stable_sort(stuck, {},
                           [](const protocol::HangSnapshot::Thread& thread) { return thread.call.event; });
  return stuck;
}

}  // namespace hsareplay::diagnosis
