#include "trace/cut/live_work.h"

#include <algorithm>

#include "trace/format/pointees.h"

namespace hsareplay::trace {
namespace {

// So many packets before the read index may still be running.
constexpr Word kStillRunning = 64;
// Far more than engines hold.
constexpr std::size_t kMostPendingCopies = 4096;

std::vector<Word> wordsOf(const OpenCall& call, std::string_view parameter) {
  const Function& function = describe(call.function);
  const Param& param = function.storage[function.indexOf(parameter)];
  const Bytes array = Pointees::inputs(function, call.inputs)[function.indexOf(parameter)];
  std::vector<Word> words(array.size() / sizeOf(param.type));
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = elementOf(array, param.type, i);
  return words;
}

bool armsHandler(FunctionId function) {
  return function == FunctionId::hsa_amd_signal_async_handler ||
         function == FunctionId::hsa_amd_async_function;
}

}  // namespace

void LiveWork::observe(const NestedEvent& nested) {
  const Event& event = nested.event;
  if (event.origin == Origin::Runtime) return;
  switch (event.kind) {
    case Kind::Enter:
      // A handler can run before the call that registers it has returned.
      if (armsHandler(event.function)) {
        OpenCall& call = handlers_[event.words[describe(event.function).callbackParam]].entry;
        call = {nested.id, event.kind, event.origin, event.tap, event.function, {}, event.time, {}, {}};
        std::ranges::copy(event.words, call.args.begin());
      }
      return;
    case Kind::Return: return observeReturn(*nested.entry, nested);
    case Kind::Packet:
    case Kind::Rewrite: return observePacket(nested);
    case Kind::Detail: return observeDetail(nested);
    case Kind::CallbackEnter:
    case Kind::CallbackReturn: return observeCallback(nested);
    case Kind::Sweep: lastSweep_ = nested.id; return;
    case Kind::SignalSample:
      if (Signal* signal = signalAt(event.words[0], nested.id)) signal->sample = event.words[1];
      return see(event.words[0], asSigned(event.words[1]), nested.id);
    case Kind::QueueSample:
      if (const auto queue = queues_.find(event.words[0]); queue != queues_.end()) {
        queue->second.samples.at(static_cast<int>(event.tap)).emplace(event);
        queue->second.read = std::max(queue->second.read, event.words[1]);
      }
      return;
    case Kind::SlotSample:
      if (const auto queue = queues_.find(event.words[0]); queue != queues_.end())
        queue->second.slotSamples.at(static_cast<int>(event.tap))
            .insert_or_assign(event.words[1], KeptEvent(event));
      return;
    case Kind::Repeat: return;
  }
}

LiveWork::Signal* LiveWork::signalAt(Word handle, EventId asOf) {
  const auto found = signals_.find(handle);
  return found != signals_.end() && found->second.created <= asOf ? &found->second : nullptr;
}

void LiveWork::observeReturn(const OpenCall& call, const NestedEvent& nested) {
  const Role role = describe(call.function).role;
  const Word result = resultOf(nested.event);
  // What a tool passes on has been seen above it.
  const bool isEcho = call.tap == Tap::Lower && call.origin == Origin::Program;
  if (role == Role::Load || role == Role::Wait) return see(call.args[0], asSigned(result), call.id);
  if (role == Role::WaitAny) return observeWaitAny(call, nested.event);
  if (writesSignal(role)) return isEcho ? void() : observeWrite(call, nested);
  if (role != Role::LoadReadIndex && !writesIndex(role)) return observeAction(call, nested);
  const auto found = queues_.find(call.args[0]);
  if (found == queues_.end() || isEcho) return;
  Queue& queue = found->second;
  if (role == Role::LoadReadIndex) queue.read = std::max(queue.read, result);
  if (role == Role::AddWriteIndex) queue.reserved = std::max(queue.reserved, result + call.args[1]);
  if (role == Role::CasWriteIndex && result == call.args[1])
    queue.reserved = std::max(queue.reserved, call.args[2]);
  if (role == Role::StoreWriteIndex) queue.reserved = call.args[1];
}

void LiveWork::observeWrite(const OpenCall& call, const NestedEvent& nested) {
  Signal* signal = signalAt(call.args[0], call.id);
  if (signal == nullptr) return;
  const Role role = describe(call.function).role;
  const Word operand = call.args[describe(call.function).arity - 1];
  if (role == Role::Cas && resultOf(nested.event) != call.args[1]) return;
  const bool overwrites = role == Role::Store || role == Role::Exchange || role == Role::Cas;
  // A tool that has taken the program's signal out of a packet counts it down itself.
  if (call.origin == Origin::Tool && role == Role::Subtract && !signal->producers.empty())
    return see(call.args[0], asSigned(asWord(signal->value) - operand), nested.id);
  while (overwrites && !signal->producers.empty()) proveOldest(*signal);
  const Word before = asWord(signal->value);
  signal->value = asSigned(overwrites               ? operand
                           : role == Role::Add      ? before + operand
                           : role == Role::Subtract ? before - operand
                           : role == Role::And      ? before & operand
                           : role == Role::Or       ? before | operand
                                                    : before ^ operand);
  signal->written = nested.id;
  if (overwrites) signal->overwritten = nested.id;
}

void LiveWork::observeWaitAny(const OpenCall& call, const Event& returned) {
  const Function& function = describe(call.function);
  const Pointees outputs = Pointees::outputs(function, returned.data);
  const Bytes value = outputs[function.arity - 1];
  if (value.empty()) return;
  const bool onGroup = function.storage[0].type == Type::SignalGroup;
  const Word signal =
      onGroup ? elementOf(outputs[function.indexOf("signal")], Type::Signal)
              : elementOf(Pointees::inputs(function, call.inputs)[1], Type::Signal, resultOf(returned));
  see(signal, asSigned(elementOf(value, Type::I64)), call.id);
}

void LiveWork::observeAction(const OpenCall& call, const NestedEvent& nested) {
  const Function& function = describe(call.function);
  const bool succeeded = function.succeeded(resultOf(nested.event));
  if (const auto handler =
          armsHandler(function.id) ? handlers_.find(call.args[function.callbackParam]) : handlers_.end();
      handler != handlers_.end()) {
    handler->second.hasReturned = true;
    if (!succeeded) handlers_.erase(handler);
  }
  if (!succeeded) return;
  if (function.role == Role::Copy && (call.tap == Tap::Upper || call.origin == Origin::Tool)) {
    copies_[number(call.id)] = call;
    addProducer(call.args[function.indexOf("completion_signal")], {0, number(call.id)});
    if (copies_.size() > kMostPendingCopies) prove({0, copies_.begin()->first});
  } else if (function.id == FunctionId::hsa_signal_create ||
             function.id == FunctionId::hsa_amd_signal_create) {
    const Word handle =
        elementOf(Pointees::outputs(function, nested.event.data)[function.arity - 1], Type::Signal);
    signals_[handle] = {.initial = asSigned(call.args[0]), .origin = call.origin, .created = nested.id};
  } else if (Signal* signal =
                 function.id == FunctionId::hsa_signal_destroy ? signalAt(call.args[0], call.id) : nullptr) {
    while (!signal->producers.empty()) proveOldest(*signal);
    signals_.erase(call.args[0]);
    std::erase_if(handlers_,
                  [&](const auto& handler) { return handler.second.entry.args[0] == call.args[0]; });
  } else if (const auto queue =
                 function.id == FunctionId::hsa_queue_destroy ? queues_.find(call.args[0]) : queues_.end();
             queue != queues_.end() && queue->second.created < call.id) {
    prove({queue->first, ~Word{0}});
    // A cooperative queue goes on from there when it is asked for again.
    queue->second.taps = {};
  } else if (function.id == FunctionId::hsa_executable_destroy) {
    unloadCode(call.args[0]);
  }
}

void LiveWork::unloadCode(Word executable) {
  for (auto [range, end] = code_.equal_range(executable); range != end; ++range) {
    const auto [start, size] = range->second;
    for (const auto& [handle, queue] : queues_) {
      const auto last = std::find_if(queue.packets.rbegin(), queue.packets.rend(), [&](const Packet& packet) {
        return packet.upper && packet.upper->isDispatch() &&
               packet.upper->words[AqlPacket::kKernelObject] - start < size;
      });
      if (last != queue.packets.rend()) prove({handle, last->index});
    }
  }
  code_.erase(executable);
}

void LiveWork::observePacket(const NestedEvent& nested) {
  const Event& event = nested.event;
  const auto found = queues_.find(event.words[0]);
  if (found == queues_.end()) return;
  Queue& queue = found->second;
  const Word index = event.words[1];
  const AqlPacket aql = packetOf(event);
  if (auto& samples = queue.slotSamples.at(static_cast<int>(event.tap));
      event.kind == Kind::Packet && !samples.empty())
    samples.erase(samples.begin(), samples.upper_bound(index));
  if (event.tap == Tap::Upper || !queue.taps[0]) {
    if (index != queue.copied && (event.kind == Kind::Packet || index + 1 != queue.copied))
      prove({found->first, ~Word{0}});
    if (queue.packets.empty() || queue.packets.back().index != index)
      queue.packets.push_back({index, nested.id});
    queue.copied = index + 1;
    queue.reserved = std::max(queue.reserved, queue.copied);
  }
  if (queue.packets.empty() || index - queue.packets.front().index >= queue.packets.size()) return;
  Packet& packet = queue.packets[index - queue.packets.front().index];
  if (!packet.upper || packet.upper->completion() != aql.completion())
    addProducer(aql.completion(), {found->first, index});
  if (event.tap == Tap::Upper) {
    packet.upper = aql;
  } else {
    packet.lower.emplace_back(event);
  }
  // An intercept queue's read index says only what its handlers have been given.
  const Word passed =
      std::max(queue.isRewritten ? 0 : queue.read, queue.copied - std::min(queue.copied, queue.size));
  if (passed > queue.packets.front().index + kStillRunning) prove({found->first, passed - kStillRunning - 1});
}

void LiveWork::observeDetail(const NestedEvent& nested) {
  const Event& event = nested.event;
  if (const auto* info = factOf<fb::QueueInfo>(event)) {
    Queue& queue = queues_[info->queue()];
    // The upper tap hears of it after the lower one.
    const bool isKnown = event.tap == Tap::Upper && queue.taps[1] && !queue.taps[0];
    if (!isKnown && (info->write_index() == 0 || queue.size == 0)) {
      prove({info->queue(), ~Word{0}});
      queue = {};
      queue.reserved = queue.copied = queue.read = info->write_index();
    }
    queue.size = info->size();
    queue.created = nested.id;
    queue.taps.at(static_cast<int>(event.tap)) = event.origin;
    queue.isRewritten = queue.isRewritten || (event.tap == Tap::Lower && info->intercept());
  } else if (const auto* missed = factOf<fb::MissedPackets>(event);
             missed != nullptr && queues_.contains(missed->queue())) {
    prove({missed->queue(), ~Word{0}});
    Queue& queue = queues_[missed->queue()];
    queue.copied = missed->first() + missed->count();
    queue.reserved = std::max(queue.reserved, queue.copied);
  } else if (const auto* code = factOf<fb::CodeObject>(event); code != nullptr && code->part() == 0) {
    code_.insert({code->executable(), {code->load_base(), code->load_size()}});
  } else if (const auto* wrapped = factOf<fb::Wrapped>(event)) {
    storesAreWrapped_ = functionsOf(*wrapped)[indexOf(FunctionId::hsa_signal_store_screlease)];
  } else if (const auto* entity = factOf<fb::Entity>(event); entity != nullptr && entity->domain() == 0) {
    *this = {};
  }
}

void LiveWork::observeCallback(const NestedEvent& nested) {
  const Event& event = nested.event;
  const auto found = handlers_.find(nested.entry != nullptr ? nested.entry->args[0] : event.words[0]);
  if (!armsHandler(event.function) || found == handlers_.end()) return;
  const bool hasSignal = event.function == FunctionId::hsa_amd_signal_async_handler;
  if (nested.entry == nullptr && hasSignal)
    see(found->second.entry.args[0], asSigned(event.words[1]), nested.id);
  if (nested.entry != nullptr && (!hasSignal || event.words[0] == 0)) handlers_.erase(found);
}

void LiveWork::addProducer(Word signal, Place place) {
  if (const auto found = signals_.find(signal); found != signals_.end())
    found->second.producers.push_back(place);
}

// A reading that began before a write may be older than that.
void LiveWork::see(Word handle, std::int64_t value, EventId asOf) {
  Signal* signal = signalAt(handle, asOf);
  if (signal == nullptr || signal->written > asOf) return;
  while (signal->value > value && !signal->producers.empty()) proveOldest(*signal);
  signal->value = std::min(signal->value, value);
}

void LiveWork::noteCompletion(Word signal, std::span<const Word> dependencies, Place place, EventId id) {
  if (Signal* done = signalAt(signal, EventId{~Word{0}})) {
    if (const auto producer = std::ranges::find(done->producers, place); producer != done->producers.end()) {
      done->producers.erase(producer);
      done->value = asSigned(asWord(done->value) - 1);
    }
  }
  for (const Word handle : dependencies) {
    const Signal* dependency = signalAt(handle, id);
    if (dependency != nullptr && dependency->overwritten < id &&
        dependency->value == std::ssize(dependency->producers))
      toProve_.insert(toProve_.end(), dependency->producers.begin(), dependency->producers.end());
  }
}

void LiveWork::noteCompletion(const AqlPacket& packet, Place place, EventId id) {
  noteCompletion(packet.completion(),
                 packet.type() == PacketType::BarrierAnd ? packet.dependencies() : std::span<const Word>(),
                 place, id);
}

void LiveWork::proveOldest(Signal& signal) {
  const std::size_t before = signal.producers.size();
  prove(signal.producers.front());
  // A damaged trace can name work that is not kept.
  if (signal.producers.size() == before) signal.producers.pop_front();
}

// With all that precedes it on its queue, and all that it waited for.
void LiveWork::prove(Place place) {
  for (toProve_.push_back(place); !toProve_.empty();) {
    const auto [handle, last] = toProve_.back();
    toProve_.pop_back();
    if (handle == 0) {
      if (const auto copy = copies_.extract(last)) {
        const OpenCall& call = copy.mapped();
        noteCompletion(call.args[describe(call.function).indexOf("completion_signal")],
                       wordsOf(call, "dep_signals"), {0, last}, call.id);
      }
      continue;
    }
    for (std::deque<Packet>& packets = queues_[handle].packets;
         !packets.empty() && packets.front().index <= last; packets.pop_front()) {
      const Packet& packet = packets.front();
      if (packet.upper) noteCompletion(*packet.upper, {handle, packet.index}, packet.id);
      for (const KeptEvent& lower : packet.lower)
        noteCompletion(packetOf(lower.view()), {handle, packet.index}, packet.id);
    }
  }
}

}  // namespace hsareplay::trace
