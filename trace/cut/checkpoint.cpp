#include "trace/cut/checkpoint.h"

#include <algorithm>
#include <array>
#include <vector>

#include "trace/format/recorded_call.h"

namespace hsareplay::trace {
namespace {

// In events: more than other threads make while one is descheduled.
constexpr std::uint64_t kLongestBriefCall = 1 << 18;

constexpr auto kIsBrief = [] {
  std::array<bool, kFunctionIdLimit> isBrief{};
  for (const Function& function : kFunctions) {
    const bool iterates = function.callbackParam != Param::kNone &&
                          isIterator(function.storage[function.callbackParam].callback);
    isBrief[indexOf(function.id)] = writesIndex(function.role) || iterates ||
                                    function.id == FunctionId::hsa_shut_down ||
                                    (function.arity > 0 && function.storage[0].usage == Usage::Destroyed);
  }
  return isBrief;
}();

// It takes the place of a complete packet, so that the indices of the others stay as they are.
constexpr AqlPacket kEmptyBarrier{{static_cast<Word>(PacketType::BarrierAnd)}};

// Whether packets that a tool put into the queue before the program got it may be unfinished.
bool hasEarlyPackets(const TracedQueue& queue) {
  return queue.passesThroughTool() && !queue.packets.empty() &&
         queue.packets.front().label.index < queue.start;
}

// The index of the first packet that is restated. A queue that has been used always gets one, so that a
// doorbell for an earlier packet can be taken as the doorbell for that one.
Word firstRestatedIndex(const TracedQueue& queue) {
  if (hasEarlyPackets(queue)) return queue.packets.front().label.index;
  if (!queue.submissions.empty()) return queue.submissions.front().index;
  if (!queue.passesThroughTool() && !queue.packets.empty()) return queue.packets.front().position;
  return std::max<Word>(queue.nextIndex, 1) - 1;
}

// Writes events that bring about a state's signal values, handlers, queue indices and unfinished work, for
// objects that have just been created again.
class WorkRestater {
 public:
  WorkRestater(const TraceState& state, std::span<const OpenCall> open, TraceWriter& writer)
      : state_(state), open_(open), writer_(writer) {}

  void restateAll() const {
    std::map<EventId, Word> byCreation;
    for (const auto& [handle, signal] : state_.signals()) {
      if (isRestated(handle)) byCreation[signal.created] = handle;
    }
    for (const auto& [created, handle] : byCreation) restateSignal(handle, *state_.signal(handle));
    for (const auto& [number, handler] : state_.handlers()) {
      if (handler.hasReturned) restateCall(handler.registration, threadRunning(number));
    }
    for (const auto& [handle, queue] : state_.queues()) {
      if (queue.writeIndex != 0) restateQueue(queue);
    }
    for (const auto& [id, copy] : state_.copies()) {
      if (copy.hasReturned) restateCopy(copy.call);
    }
  }

 private:
  // A signal that only samples show has no call that could create it again.
  bool isRestated(Word handle) const {
    const TracedSignal* signal = state_.signal(handle);
    return signal != nullptr && signal->creation.function != FunctionId::None;
  }

  // Thread 0 unless the handler is running.
  ThreadId threadRunning(Word registration) const {
    const auto callback = std::ranges::find_if(open_, [&](const OpenCall& call) {
      return call.kind == Kind::CallbackEnter && describe(call.function).registersHandler() &&
             call.args[0] == registration;
    });
    return callback != open_.end() ? callback->thread : ThreadId{};
  }

  void restateCall(OpenCall call, ThreadId thread = {}) const {
    call.thread = thread;
    writer_.append(call.entry());
    const Word success = 0;
    const bool isVoid = describe(call.function).result == Type::Void;
    writer_.append(
        {Kind::Return, call.origin, call.tap, call.function, thread, 0, std::span(&success, isVoid ? 0 : 1)});
  }

  void restateStore(FunctionId function, Origin origin, Tap tap, Word target, Word value) const {
    restateCall({.origin = origin, .tap = tap, .function = function, .args = {target, value}, .inputs = {}});
  }

  void restateSignal(Word handle, const TracedSignal& signal) const {
    constexpr FunctionId kStore = FunctionId::hsa_signal_store_screlease;
    const bool isProgram = signal.owner == Origin::Program;
    if (signal.value != signal.initial && isProgram)
      restateStore(kStore, signal.owner, Tap::Upper, handle, asWord(signal.value));
    if (signal.value != signal.initial && (!isProgram || state_.wraps(kStore)))
      restateStore(kStore, signal.owner, Tap::Lower, handle, asWord(signal.value));
    if (signal.sample)
      writer_.append({.kind = Kind::SignalSample, .words = std::array{handle, asWord(*signal.sample)}});
  }

  void write(Event event, std::vector<Word> words, const AqlPacket& packet) const {
    words.insert(words.end(), packet.words.begin(), packet.words.end());
    event.words = words;
    writer_.append(event);
  }

  // `part` counts the packets that the device has got for this index.
  void writeForDevice(const TracedQueue& queue, Origin origin, Word index, Word part,
                      const AqlPacket& packet) const {
    if (queue.isRewritten)
      return write({Kind::Rewrite, origin, Tap::Lower}, {queue.handle, index, part}, packet);
    write({Kind::Packet, origin, queue.owner(Tap::Lower) ? Tap::Lower : Tap::Upper}, {queue.handle, index},
          packet);
  }

  // The packet without the signals that no longer have anything to do with it.
  AqlPacket remainderOf(AqlPacket packet, const TracedWork& work, bool isPassed) const {
    if (!work.completion || !isRestated(packet.completion())) packet.words[AqlPacket::kCompletion] = 0;
    for (std::size_t i = 0; i < packet.dependencies().size(); ++i) {
      Word& handle = packet.words[packet.firstDependency() + i];
      if (handle == 0 || (!isPassed && isRestated(handle) &&
                          state_.stillDependsOn(handle, work.event, !packet.isBarrierValue())))
        continue;
      if (packet.type() != PacketType::BarrierAnd && !packet.isDispatch())
        return {{(packet.header() & ~Word{0xff}) | kEmptyBarrier.header(), 0, 0, 0, 0, 0, 0,
                 packet.completion()}};
      handle = 0;
    }
    return packet;
  }

  // A device may advance its read index past a barrier that it is still waiting at, but no further.
  static bool isPassed(const TracedQueue& queue, Word index) {
    return !queue.isRewritten && index + 1 < queue.readIndex;
  }

  AqlPacket remainderOf(const TracedQueue& queue, const TracedPacket& packet) const {
    return packet.isComplete ? kEmptyBarrier
                             : remainderOf(packet.aql, packet, isPassed(queue, packet.position));
  }

  using PacketIterator = std::deque<TracedPacket>::const_iterator;

  void restateSubmission(const TracedQueue& queue, const Submission& submission, PacketIterator& next) const {
    const TracedPacket* forwarded =
        submission.forwarded ? queue.packetAt(submission.forwarded->position) : nullptr;
    const bool hasRun = submission.isComplete || (forwarded != nullptr && forwarded->isComplete);
    // A packet that has run stays if the tool has yet to pass its completion on.
    const AqlPacket submitted =
        hasRun && !submission.completion
            ? kEmptyBarrier
            : remainderOf(submission.aql, submission, hasRun || isPassed(queue, submission.index));
    AqlPacket finished = submitted;
    finished.words[AqlPacket::kCompletion] = 0;
    write({Kind::Packet, submission.origin, submission.tap}, {queue.handle, submission.index}, submitted);

    Word part = 0;
    for (; part < submission.completedParts; ++part) {
      const bool isOriginal = part == 0 && submission.forwarded && forwarded == nullptr;
      writeForDevice(queue, isOriginal ? submission.forwarded->origin : Origin::Tool, submission.index, part,
                     isOriginal ? finished : kEmptyBarrier);
    }
    for (; next != queue.packets.end() && next->label.index <= submission.index; ++next) {
      if (next->label.index == submission.index)
        writeForDevice(queue, next->origin, submission.index, part++,
                       next->original && next->isComplete ? finished : remainderOf(queue, *next));
    }
  }

  void restatePackets(const TracedQueue& queue) const {
    const std::optional<Origin>& upper = queue.owner(Tap::Upper);
    const Word first = firstRestatedIndex(queue);
    auto next = queue.packets.begin();
    const bool hasEarly = hasEarlyPackets(queue);
    for (Word part = 0; hasEarly && next != queue.packets.end() && next->label.index < queue.start; ++next) {
      if (next != queue.packets.begin())
        part = std::prev(next)->label.index == next->label.index ? part + 1 : 0;
      writeForDevice(queue, next->origin, next->label.index, part, remainderOf(queue, *next));
    }
    if (hasEarly || (queue.passesThroughTool() && !queue.submissions.empty())) {
      for (const Submission& submission : queue.submissions) restateSubmission(queue, submission, next);
    } else if (queue.passesThroughTool()) {
      if (first >= queue.start)
        write({Kind::Packet, upper.value_or(Origin::Tool), upper ? Tap::Upper : Tap::Lower},
              {queue.handle, first}, kEmptyBarrier);
      writeForDevice(queue, Origin::Tool, first, 0, kEmptyBarrier);
    } else if (queue.packets.empty()) {
      writeForDevice(queue, upper.value_or(Origin::Tool), first, 0, kEmptyBarrier);
    } else {
      for (const TracedPacket& packet : queue.packets)
        writeForDevice(queue, packet.origin, packet.position, 0, remainderOf(queue, packet));
    }
  }

  void restateQueue(const TracedQueue& queue) const {
    constexpr FunctionId kStore = FunctionId::hsa_queue_store_write_index_screlease;
    const auto& [upper, lower] = queue.owners;
    if (upper) restateStore(kStore, *upper, Tap::Upper, queue.handle, queue.writeIndex);
    // A call that no tool wraps reaches the runtime as the upper tap has it.
    if (lower && !queue.isRewritten && (!upper || state_.wraps(kStore)))
      restateStore(kStore, *lower, Tap::Lower, queue.handle, upper ? queue.nextIndex : queue.writeIndex);
    if (queue.nextIndex > 0) restatePackets(queue);
    for (const Tap tap : {Tap::Upper, Tap::Lower}) {
      const auto slot = static_cast<std::size_t>(tap);
      const std::vector<Word> headers =
          queue.headers && tap == queue.deviceTap() ? queue.headers->words() : std::vector<Word>();
      if (const auto& sample = queue.samples.at(slot))
        writer_.append({.kind = Kind::QueueSample,
                        .origin = queue.owner(tap).value_or(Origin::Program),
                        .tap = tap,
                        .words = std::array{queue.handle, sample->front(), sample->back()},
                        .data = bytesOf<Word>(headers)});
      for (const auto& [index, unseen] : queue.unseenSlots.at(slot))
        write({Kind::SlotSample, unseen.origin, tap}, {queue.handle, index}, unseen.aql);
    }
  }

  void restateCopy(OpenCall call) const {
    const Function& function = describe(call.function);
    const std::size_t list = function.indexOf(Usage::Dependencies);
    const ApiCall decoded = recordedCall(function, call.args, call.inputs);
    std::vector<Word> unmet = decoded.values(Usage::Dependencies);
    std::erase_if(
        unmet, [&](Word handle) { return !isRestated(handle) || !state_.stillDependsOn(handle, call.id); });
    Buffer data;
    for (std::size_t i = 0; i < function.arity; ++i) {
      if (function.storage[i].isInput())
        appendPointee(data, i == list ? bytesOf<Word>(unmet) : decoded.pointees[i]);
    }
    call.inputs = std::move(data);
    call.args[list] = unmet.empty() ? 0 : 1;
    call.args[function.storage[list].lengthParam] = unmet.size();
    restateCall(std::move(call));
  }

  const TraceState& state_;
  std::span<const OpenCall> open_;
  TraceWriter& writer_;
};

}  // namespace

void Checkpointer::observe(const Event& event) {
  const NestedEvent nested = nesting_.see(event, EventId{++events_});
  state_.observe(nested);
  objects_.observe(nested, state_);
  host_.observe(event);
  if (kIsBrief[indexOf(event.function)])
    briefCalls_ += event.kind == Kind::Enter ? 1 : event.kind == Kind::Return ? -1 : 0;
  followEffects(nested);
  if (briefCalls_ == 0 && std::ranges::none_of(effects_, [&](const Effect& one) { return hasShown(one); }))
    lastQuiet_ = events_;
}

Checkpointer::SignalMark Checkpointer::markOfSignal(Word handle) const {
  const TracedSignal* signal = state_.signal(handle);
  if (signal == nullptr) return {state_.idOf<Type::Signal>(handle), 0, {}, {}};
  return {signal->id, signal->value, signal->written, signal->produced};
}

void Checkpointer::followEffects(const NestedEvent& nested) {
  const Event& event = nested.event;
  if (event.kind == Kind::Return && nested.entry != nullptr)
    std::erase_if(effects_, [&](const Effect& one) { return one.entry == nested.entry->id; });
  if (event.kind != Kind::Enter || event.origin == Origin::Runtime) return;
  const Function& function = describe(event.function);
  if (function.registersHandler()) {
    effects_.push_back({.entry = nested.id, .registration = event.words[function.callbackParam]});
  } else if (writesSignal(function.role) || function.role == Role::Copy) {
    const Word signal =
        function.role == Role::Copy ? function.argument(event.words, Usage::Completion) : event.words[0];
    effects_.push_back({nested.id, signal, markOfSignal(signal)});
  }
}

// A thread can be descheduled between a call's effect and its return, while others act on that effect.
bool Checkpointer::hasShown(const Effect& effect) const {
  if (!effect.registration) return markOfSignal(effect.signal) != effect.before;
  const auto handler = state_.handlers().find(*effect.registration);
  return handler == state_.handlers().end() || handler->second.isRunning;
}

bool Checkpointer::allowsCut() const {
  return lastQuiet_ == events_ || events_ - lastQuiet_ > kLongestBriefCall;
}

void Checkpointer::write(TraceWriter& writer) const {
  const auto withDetail = [&](Event event, const auto& fact) {
    const Buffer detail = packDetail(fact);
    event.data = detail;
    writer.append(event);
  };
  objects_.restate([&](const Event& event) {
    const auto* info = factOf<fb::QueueInfo>(event);
    if (info == nullptr) return writer.append(event);
    fb::QueueInfoT queue = unpack(*info);
    const TracedQueue* traced = state_.queue(queue.queue);
    queue.first_index = traced != nullptr ? firstRestatedIndex(*traced) : 0;
    withDetail(event, queue);
  });
  std::vector<OpenCall> open = nesting_.open();
  std::ranges::sort(open, {}, &OpenCall::id);
  if (objects_.hasRuntime()) WorkRestater(state_, open, writer).restateAll();
  host_.restate([&](const Event& event) { writer.append(event); });

  fb::CheckpointT checkpoint;
  checkpoint.events = writer.events();
  withDetail({Kind::Detail}, checkpoint);
  for (const OpenCall& call : open) writer.append(call.entry());
}

}  // namespace hsareplay::trace
