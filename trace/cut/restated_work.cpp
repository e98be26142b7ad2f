// The events that bring LiveWork's state about. They are all thread 0's.
#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "trace/cut/live_work.h"
#include "trace/format/pointees.h"

namespace hsareplay::trace {
namespace {

void restateCall(const EventSink& sink, OpenCall call, Word result = 0) {
  call.thread = {};
  sink(KeptEvent::entryOf(call).view());
  const bool isVoid = describe(call.function).result == Type::Void;
  sink({Kind::Return, call.origin, call.tap, call.function, {}, 0, std::span(&result, isVoid ? 0 : 1)});
}

OpenCall callOf(FunctionId function, Origin origin, Tap tap, const Args& args) {
  return {.origin = origin, .tap = tap, .function = function, .args = args, .inputs = {}};
}

void restatePacket(const EventSink& sink, Event event, std::span<const Word> place, const AqlPacket& packet) {
  std::vector<Word> words(place.begin(), place.end());
  words.insert(words.end(), packet.words.begin(), packet.words.end());
  event.thread = {};
  event.words = words;
  sink(event);
}

}  // namespace

// There is always one, so that a doorbell for an earlier packet can be taken as one for it.
Word LiveWork::firstIndexOf(Word queue) const {
  const auto found = queues_.find(queue);
  if (found == queues_.end()) return 0;
  const Queue& known = found->second;
  return !known.packets.empty() ? known.packets.front().index : std::max<Word>(known.copied, 1) - 1;
}

// A dependency that has been destroyed or reused since was met, unless samples show the queue stuck at it.
AqlPacket LiveWork::stillValid(AqlPacket packet, const Queue& queue, const Packet& kept) const {
  const auto signalOf = [&](Word handle) {
    const auto found = signals_.find(handle);
    return found != signals_.end() && found->second.created < kept.id ? &found->second : nullptr;
  };
  if (!signals_.contains(packet.completion())) packet.words[AqlPacket::kCompletion] = 0;
  for (std::size_t i = 0; i < packet.dependencies().size(); ++i) {
    Word& handle = packet.words[AqlPacket::kFirstDependency + i];
    const Signal* signal = signalOf(handle);
    const bool isPassed = !queue.isRewritten && kept.index + 1 < queue.read;
    if (handle == 0 || (signal != nullptr && !isPassed &&
                        (signal->overwritten < kept.id || signal->overwritten < lastSweep_)))
      continue;
    if (packet.type() != PacketType::BarrierAnd)
      return {{(packet.header() & ~Word{0xff}) | static_cast<Word>(PacketType::BarrierAnd), 0, 0, 0, 0, 0, 0,
               packet.completion()}};
    handle = 0;
  }
  return packet;
}

void LiveWork::restateQueue(const EventSink& sink, Word handle, const Queue& queue) const {
  const auto& [upper, lower] = queue.taps;
  constexpr FunctionId kStore = FunctionId::hsa_queue_store_write_index_screlease;
  if (queue.reserved == 0) return;
  if (upper) restateCall(sink, callOf(kStore, *upper, Tap::Upper, {handle, queue.reserved}));
  if (lower && !queue.isRewritten)
    restateCall(sink, callOf(kStore, *lower, Tap::Lower, {handle, upper ? queue.copied : queue.reserved}));
  if (queue.packets.empty() && queue.copied > 0) {
    const AqlPacket empty{{static_cast<Word>(PacketType::BarrierAnd)}};
    const std::array place{handle, queue.copied - 1, Word{0}};
    if (upper) restatePacket(sink, {Kind::Packet, *upper}, std::span(place).first(2), empty);
    if (lower)
      restatePacket(sink, {queue.isRewritten ? Kind::Rewrite : Kind::Packet, Origin::Tool, Tap::Lower},
                    std::span(place).first(queue.isRewritten ? 3 : 2), empty);
  }
  for (const Packet& packet : queue.packets) {
    if (packet.upper)
      restatePacket(sink, {Kind::Packet, upper.value_or(Origin::Program)}, std::array{handle, packet.index},
                    stillValid(*packet.upper, queue, packet));
    for (const KeptEvent& kept : packet.lower) {
      const Event event = kept.view();
      restatePacket(sink, event, event.words.first(event.words.size() - kPacketWords),
                    stillValid(packetOf(event), queue, packet));
    }
  }
  for (const std::optional<KeptEvent>& sample : queue.samples) {
    if (sample) sink(sample->view());
  }
  for (const auto& samples : queue.slotSamples) {
    for (const auto& [index, sample] : samples) {
      if (index >= queue.copied)
        restatePacket(sink, sample.view(), std::array{handle, index}, packetOf(sample.view()));
    }
  }
}

void LiveWork::restateCopy(const EventSink& sink, OpenCall call) const {
  const Function& function = describe(call.function);
  const std::size_t list = function.indexOf("dep_signals");
  const Pointees inputs = Pointees::inputs(function, call.inputs);
  std::vector<Word> unmet;
  for (std::size_t i = 0; i < inputs[list].size() / sizeof(Word); ++i) {
    const auto signal = signals_.find(elementOf(inputs[list], Type::Signal, i));
    if (signal != signals_.end() && signal->second.overwritten < call.id) unmet.push_back(signal->first);
  }
  Buffer data;
  for (std::size_t i = 0; i < function.arity; ++i) {
    if (function.storage[i].isInput()) appendPointee(data, i == list ? bytesOf<Word>(unmet) : inputs[i]);
  }
  call.inputs = std::move(data);
  call.args[list] = unmet.empty() ? 0 : 1;
  call.args[function.storage[list].lengthParam] = unmet.size();
  restateCall(sink, std::move(call));
}

void LiveWork::restate(const EventSink& sink) const {
  std::map<EventId, Word> byCreation;
  for (const auto& [handle, signal] : signals_) byCreation[signal.created] = handle;
  for (const auto& [created, handle] : byCreation) {
    const Signal& signal = signals_.at(handle);
    for (const Tap tap : {Tap::Upper, Tap::Lower}) {
      const bool isSeenThere =
          signal.origin == Origin::Program ? tap == Tap::Upper || storesAreWrapped_ : tap == Tap::Lower;
      if (isSeenThere && signal.value != signal.initial)
        restateCall(sink, callOf(FunctionId::hsa_signal_store_screlease, signal.origin, tap,
                                 {handle, asWord(signal.value)}));
    }
    if (signal.sample) sink({.kind = Kind::SignalSample, .words = std::array{handle, *signal.sample}});
  }
  for (const auto& [number, handler] : handlers_) {
    if (handler.hasReturned) restateCall(sink, handler.entry);
  }
  for (const auto& [handle, queue] : queues_) {
    if (queue.taps[0] || queue.taps[1]) restateQueue(sink, handle, queue);
  }
  for (const auto& [event, copy] : copies_) restateCopy(sink, copy);
}

}  // namespace hsareplay::trace
