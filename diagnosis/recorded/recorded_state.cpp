#include "diagnosis/recorded/recorded_state.h"

#include "trace/format/pointees.h"

namespace hsareplay::diagnosis {
namespace {

using namespace trace;

// Of one signal. Far more than a queue's worth of packets that count it down.
constexpr std::size_t kMaxProducers = std::size_t{1} << 18;

// Packets kept beyond a ring's size, for those that are still running after their slot has been reused.
constexpr std::size_t kRunningPackets = 64;

// An intercept queue parks what its ring has no room for.
constexpr std::size_t kParkedPackets = std::size_t{1} << 17;

std::vector<Word> arrayIn(const OpenCall& call, std::string_view parameter) {
  const Function& function = describe(call.function);
  const std::size_t index = function.indexOf(parameter);
  const Type type = function.storage[index].type;
  const Bytes array = Pointees::inputs(function, call.inputs)[index];
  std::vector<Word> elements(array.size() / sizeOf(type));
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = elementOf(array, type, i);
  return elements;
}

bool registersHandler(FunctionId function) {
  return function == FunctionId::hsa_amd_signal_async_handler ||
         function == FunctionId::hsa_amd_async_function;
}

}  // namespace

protocol::CallSite callSiteOf(const OpenCall& call) {
  return {.event = number(call.id),
          .thread = number(call.thread),
          .function = call.function,
          .origin = call.origin};
}

RecordedState::RecordedState(const TraceSource& source, const ErrorObserver& onError) {
  TraceReader reader(source);
  NestedEventReader events(reader);
  UnseenSlots slots;
  while (const std::optional<NestedEvent> nested = events.next()) {
    const Event& event = nested->event;
    if (event.kind == Kind::CallbackEnter && registersHandler(event.function))
      threads[event.thread].runsHandlers = true;
    slots.observe(*nested);
    if (const std::optional<NestedEvent> seen = view.see(*nested)) observe(*seen);
    if (const auto* error = factOf<fb::DeviceError>(event); error != nullptr && onError) {
      deriveReadIndices();
      onError(*this, nested->id, *error);
    }
  }
  unseen = slots.slots();
  for (const UnseenSlots::Slot& slot : unseen)
    addProducer(slot.packet.completion(),
                {.event = EventId{~Word{0}}, .queue = slot.queue, .position = slot.index, .isUnseen = true});
  deriveReadIndices();
}

void RecordedState::deriveReadIndices() {
  for (auto& [handle, queue] : queues) {
    if (queue.isRewritten) queue.read = deriveReadIndex(queue);
  }
}

void RecordedState::observe(const NestedEvent& nested) {
  const Event& event = nested.event;
  switch (event.kind) {
    case Kind::Packet: return observePacket(nested);
    case Kind::Detail: return observeDetail(event);
    case Kind::Enter: return observeEntry(nested);
    case Kind::CallbackEnter:
    case Kind::CallbackReturn: return observeCallback(nested);
    case Kind::SignalSample: signals[event.words[0]].value = asSigned(event.words[1]); return;
    case Kind::QueueSample: queues[event.words[0]].read = event.words[1]; return;
    case Kind::Sweep: threads[event.thread].samples = true; return;
    case Kind::Return:
      if (const Function& function = describe(event.function); function.succeeded(resultOf(event))) {
        observeSuccess(*nested.entry, event.data);
      } else if (registersHandler(event.function)) {
        handlers.erase(nested.entry->args[function.callbackParam]);
      }
      return;
    default: return;
  }
}

void RecordedState::observeDetail(const Event& event) {
  if (const auto* info = factOf<fb::QueueInfo>(event)) {
    Queue& queue = queues[info->queue()];
    queue.size = info->size();
    queue.agent = info->agent();
    queue.isRewritten = queue.isRewritten || (event.tap == Tap::Lower && info->intercept());
  } else if (const auto* start = factOf<fb::ThreadStart>(event)) {
    threads[event.thread].tid = static_cast<std::int32_t>(start->tid());
  } else if (factOf<fb::ThreadEnd>(event) != nullptr) {
    threads.erase(event.thread);
  } else if (const auto* module = factOf<fb::Module>(event);
             module != nullptr && module->origin() == fb::Origin::Tool) {
    toolCode.emplace_back(module->start(), module->end() - module->start());
  } else if (const auto* entity = factOf<fb::Entity>(event); entity != nullptr && entity->domain() == 0) {
    signals.clear();
    queues.clear();
    handlers.clear();
  }
}

void RecordedState::addProducer(Word signal, Producer producer) {
  const auto found = signals.find(signal);
  if (found == signals.end()) return;
  std::deque<Producer>& producers = found->second.producers;
  producers.push_back(std::move(producer));
  if (producers.size() > kMaxProducers) producers.pop_front();
}

void RecordedState::observePacket(const NestedEvent& nested) {
  const Event& event = nested.event;
  Queue& queue = queues[event.words[0]];
  const PacketLabel label =
      view.label().value_or(PacketLabel{.index = event.words[1], .origin = event.origin});
  queue.packets.push_back({nested.id, event.words[1], packetOf(event), label, view.original()});
  const Producer producer{nested.id, event.words[0], event.words[1]};
  addProducer(queue.packets.back().aql.completion(), producer);
  if (const auto replaced = signals.find(label.originalCompletion);
      label.rewritten && replaced != signals.end())
    replaced->second.replacedIn = {event.words[0], queue.packets.back()};
  if (queue.packets.size() > queue.size + (queue.isRewritten ? kParkedPackets : kRunningPackets))
    queue.packets.pop_front();
}

// A handler can run before the call that registers it has returned.
void RecordedState::observeEntry(const NestedEvent& nested) {
  const Event& event = nested.event;
  threads[event.thread].called = true;
  if (!registersHandler(event.function)) return;
  protocol::HangSnapshot::Handler& handler =
      handlers[event.words[describe(event.function).callbackParam]].handler;
  handler.registered = {.event = number(nested.id),
                        .thread = number(event.thread),
                        .function = event.function,
                        .origin = event.origin};
  if (event.function == FunctionId::hsa_amd_signal_async_handler)
    handler.awaited = {event.words[0], asCondition(event.words[1]), asSigned(event.words[2])};
}

void RecordedState::observeCallback(const NestedEvent& nested) {
  const Event& event = nested.event;
  const auto found = handlers.find(nested.entry != nullptr ? nested.entry->args[0] : event.words[0]);
  if (!registersHandler(event.function) || found == handlers.end()) return;
  const bool running = found->second.running = nested.entry == nullptr;
  threads[event.thread].handler = running ? found->second.handler.registered : protocol::CallSite{};
  if (!running && (event.words[0] == 0 || event.function == FunctionId::hsa_amd_async_function))
    handlers.erase(found);
}

void RecordedState::observeSuccess(const OpenCall& call, Bytes outputs) {
  const Function& function = describe(call.function);
  const auto created = [&] {
    return elementOf(Pointees::outputs(function, outputs)[function.arity - 1], Type::U64);
  };
  const auto target = function.arity > 0 ? signals.find(call.args[0]) : signals.end();
  if (function.role == Role::Copy) {
    addProducer(call.args[function.indexOf("completion_signal")],
                {.event = call.id,
                 .position = copies_++,
                 .dependencies = arrayIn(call, "dep_signals"),
                 .submitted = callSiteOf(call)});
  } else if (writesSignal(function.role) && target != signals.end()) {
    target->second.written = callSiteOf(call);
    if (function.role == Role::Store) target->second.producers.clear();
  } else if (call.function == FunctionId::hsa_signal_create ||
             call.function == FunctionId::hsa_amd_signal_create) {
    signals[created()] = {.value = asSigned(call.args[0]), .created = callSiteOf(call)};
  } else if (call.function == FunctionId::hsa_amd_signal_value_pointer && target != signals.end()) {
    target->second.exposed = true;
  } else if (call.function == FunctionId::hsa_signal_group_create) {
    groups_[created()] = arrayIn(call, "signals");
  } else if (call.function == FunctionId::hsa_signal_destroy) {
    // Another thread may have been given the handle since.
    if (target != signals.end() &&
        (!target->second.created || target->second.created.event < number(call.id)))
      signals.erase(target);
  } else if (call.function == FunctionId::hsa_queue_destroy) {
    queues.erase(call.args[0]);
  }
}

const RecordedState::Signal* RecordedState::signal(Word handle) const {
  const auto found = signals.find(handle);
  return found != signals.end() ? &found->second : nullptr;
}

const RecordedState::Signal* RecordedState::signalOf(const Packet& packet, Word handle) const {
  const Signal* found = signal(handle);
  return found != nullptr && (!found->created || found->created.event < number(packet.event)) ? found
                                                                                              : nullptr;
}

bool RecordedState::isProvedComplete(const Packet& packet) const {
  if (packet.aql.completion() == 0) return false;
  const Signal* done = signalOf(packet, packet.aql.completion());
  return done == nullptr || done->unfinished() == 0 ||
         packet.event < (done->producers.end() - done->unfinished())->event;
}

std::vector<Word> RecordedState::blockersOf(const Packet& packet) const {
  std::vector<Word> blockers;
  for (const Word handle : packet.aql.dependencies()) {
    if (handle == 0) continue;
    const Signal* dependency = signalOf(packet, handle);
    if (dependency != nullptr && !packet.aql.accepts(dependency->value)) {
      blockers.push_back(handle);
    } else if (packet.aql.type() == PacketType::BarrierOr) {
      return {};
    }
  }
  return blockers;
}

std::vector<Word> RecordedState::blockersOf(const Producer& copy) const {
  std::vector<Word> blockers;
  std::ranges::copy_if(copy.dependencies, std::back_inserter(blockers),
                       [&](Word handle) { return signal(handle) != nullptr && signal(handle)->value != 0; });
  return blockers;
}

// The hardware's ring beneath an intercept queue cannot be sampled, but signals show how far it got.
Word RecordedState::deriveReadIndex(const Queue& queue) const {
  const auto lastComplete = std::find_if(queue.packets.rbegin(), queue.packets.rend(),
                                         [&](const Packet& packet) { return isProvedComplete(packet); });
  bool kernelRuns = false;
  for (auto packet = lastComplete.base(); packet != queue.packets.end(); ++packet) {
    const bool isPending = packet->aql.completion() != 0;
    if (!blockersOf(*packet).empty() || (kernelRuns && packet->aql.hasBarrierBit()) ||
        (isPending && !packet->aql.isDispatch()))
      return packet->position;
    kernelRuns = kernelRuns || isPending;
  }
  return queue.packets.empty() ? 0 : queue.packets.back().position + 1;
}

std::vector<protocol::HangSnapshot::Awaited> RecordedState::awaitedBy(const OpenCall& call) const {
  const Function& function = describe(call.function);
  if (function.role == Role::Load) return {{call.args[0], Condition::Less, 1}};
  if (function.role == Role::Wait) return {{call.args[0], asCondition(call.args[1]), asSigned(call.args[2])}};
  if (function.role != Role::WaitAny) return {};
  const bool onGroup = function.storage[0].type == Type::SignalGroup;
  const auto group = groups_.find(call.args[0]);
  const std::vector<Word> members = !onGroup                 ? arrayIn(call, "signals")
                                    : group != groups_.end() ? group->second
                                                             : std::vector<Word>{};
  const std::vector<Word> conditions = arrayIn(call, "conditions");
  const std::vector<Word> operands = arrayIn(call, onGroup ? "compare_values" : "values");
  std::vector<protocol::HangSnapshot::Awaited> awaited;
  for (std::size_t i = 0; i < std::min({members.size(), conditions.size(), operands.size()}); ++i)
    awaited.push_back({members[i], asCondition(conditions[i]), asSigned(operands[i])});
  return awaited;
}

}  // namespace hsareplay::diagnosis
