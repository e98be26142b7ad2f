#include "diagnosis/recorded/recorded_state.h"

#include "trace/format/recorded_call.h"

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
    objects.observe(*nested);
    const Event& event = nested->event;
    if (isOneOf<Kind::Enter, Kind::Return, Kind::Packet>(event.kind)) continue;
    observeThread(*nested);
    if (const auto* module = factOf<fb::Module>(event);
        module != nullptr && module->origin() == fb::Origin::Tool)
      toolCode.emplace_back(module->start(), module->end() - module->start());
    if (const auto* error = factOf<fb::DeviceError>(event); error != nullptr && onError)
      onError(*this, nested->id, *error);
  }
  listHiddenSlots();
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

void RecordedState::listHiddenSlots() {
  using State = protocol::HangSnapshot::Work::State;
  for (const auto& [handle, queue] : objects.queues()) {
    for (const auto& slots : queue.unseenSlots) {
      State ifFilled = State::NotRung;
      for (const auto& [index, slot] : slots) {
        const bool isFilled = slot.aql.type() != PacketType::Invalid;
        unseen.push_back({slot.event,
                          handle,
                          {.index = index, .origin = slot.origin},
                          slot.aql,
                          isFilled ? ifFilled : State::Unpublished});
        if (!isFilled) ifFilled = State::Behind;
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

// The hardware's ring beneath an intercept queue cannot be sampled, but signals show how far it got.
Word RecordedState::readIndexOf(const TracedQueue& queue) const {
  if (!queue.isRewritten) return queue.readIndex;
  const auto lastComplete =
      std::ranges::find_if(queue.packets.rbegin(), queue.packets.rend(), &TracedPacket::isComplete);
  bool kernelRuns = false;
  for (auto packet = queue.packets.begin(); packet != queue.packets.end(); ++packet) {
    const bool isPending = static_cast<bool>(packet->completion);
    const bool isLaunched = packet < lastComplete.base() || packet->position < queue.started;
    if (!isLaunched && (!blockersOf(*packet).empty() || (kernelRuns && packet->aql.hasBarrierBit()) ||
                        (isPending && !packet->aql.isDispatch())))
      return packet->position;
    kernelRuns = kernelRuns || isPending;
  }
  return queue.nextPosition;
}

std::vector<protocol::HangSnapshot::Awaited> RecordedState::awaitedBy(const OpenCall& call) const {
  const Role role = describe(call.function).role;
  if (role == Role::Load) return {{call.args[0], Condition::Less, 1}};
  std::vector<protocol::HangSnapshot::Awaited> awaited;
  if (!isWait(role)) return awaited;
  for (const auto& [handle, condition, operand] : objects.awaitedBy(call)) {
    const TracedSignal* signal = objects.signal(handle);
    if (role != Role::WaitAll || signal == nullptr || !holds(condition, signal->sampled(), operand))
      awaited.push_back({handle, condition, operand});
  }
  return awaited;
}

}  // namespace hsareplay::diagnosis
