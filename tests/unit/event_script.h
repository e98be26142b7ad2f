// Writes the events of a program that uses signals, queues and copies, with or without a tool.
#pragma once

#include "tests/support/trace_builder.h"
#include "trace/format/pointees.h"

namespace hsareplay::test {

inline AqlPacket kernelPacket(Word completion = 0, bool barrierBit = true) {
  const Word header = static_cast<Word>(PacketType::Dispatch) | (barrierBit ? AqlPacket::kBarrierBit : 0);
  return {{header, 0, 0, 0, 0xc0de, 0, 0, completion}};
}

inline AqlPacket barrierPacket(Word dependency, Word completion = 0) {
  return {{static_cast<Word>(PacketType::BarrierAnd), dependency, 0, 0, 0, 0, 0, completion}};
}

class EventScript {
 public:
  using enum FunctionId;
  static constexpr Word kQueueSize = 256;

  EventScript() {
    call(hsa_init, {});
    detail(fb::EntityT{});
  }

  // Later events are made by `origin`, and seen by `tap`.
  void become(Origin origin, Tap tap) {
    origin_ = origin;
    tap_ = tap;
  }
  void becomeProgram() { become(Origin::Program, Tap::Upper); }
  void becomeTool() { become(Origin::Tool, Tap::Lower); }
  void onThread(std::uint32_t thread) { thread_ = ThreadId{thread}; }

  void add(Kind kind, FunctionId function, std::vector<Word> words, Buffer data = {}) {
    events.push_back(
        {kind, origin_, tap_, function, thread_, time_ += 1000, std::move(words), std::move(data)});
  }
  template <class Fact>
  void detail(const Fact& fact) {
    add(Kind::Detail, FunctionId::None, {}, packDetail(fact));
  }
  void enter(FunctionId function, std::vector<Word> args, Buffer inputs = {}) {
    args.resize(describe(function).arity);
    add(Kind::Enter, function, std::move(args), std::move(inputs));
  }
  void leave(FunctionId function, Word result = 0, std::optional<Word> output = {}) {
    add(Kind::Return, function, std::vector<Word>(describe(function).result == Type::Void ? 0 : 1, result),
        output ? pointee({*output}) : Buffer{});
  }
  void call(FunctionId function, std::vector<Word> args, Word result = 0, std::optional<Word> output = {}) {
    enter(function, std::move(args));
    leave(function, result, output);
  }

  void wrap(std::initializer_list<FunctionId> functions) {
    fb::WrappedT wrapped;
    for (const FunctionId function : functions)
      wrapped.functions.push_back(static_cast<std::uint16_t>(function));
    detail(wrapped);
  }

  void createSignal(Word handle, Word value) { call(hsa_signal_create, {value, 0, 0, 1}, 0, handle); }
  void store(Word signal, Word value) { call(hsa_signal_store_screlease, {signal, value}); }
  void load(Word signal, Word value) { call(hsa_signal_load_scacquire, {signal}, value); }
  void addHandler(Word signal, Word registration) {
    call(hsa_amd_signal_async_handler, {signal, static_cast<Word>(Condition::Equal), 0, registration});
  }
  void copy(Word completion, const std::vector<Word>& dependencies = {}) {
    enter(hsa_amd_memory_async_copy,
          {0, 0, 0, 0, 8, dependencies.size(), dependencies.empty() ? 0U : 1U, completion},
          pointee(dependencies));
    leave(hsa_amd_memory_async_copy);
  }

  static Word doorbellOf(Word queue) { return queue + 1; }
  void createQueue(Word queue, Word type = 0, Word writeIndex = 0) {
    call(hsa_queue_create, {0, kQueueSize, type}, 0, queue);
    describeQueue(queue, false, writeIndex);
  }
  // The tool must wrap hsa_queue_create.
  void createInterceptedQueue(Word queue) {
    enter(hsa_queue_create, {0, kQueueSize});
    becomeTool();
    call(hsa_amd_queue_intercept_create, {0, kQueueSize}, 0, queue);
    describeQueue(queue, true, 0);
    becomeProgram();
    leave(hsa_queue_create, 0, queue);
    describeQueue(queue, false, 0);
  }
  void submit(Word queue, Word index, const AqlPacket& packet) {
    addPacket(Kind::Packet, {queue, index}, packet);
  }
  void rewrite(Word queue, Word index, const std::vector<AqlPacket>& packets) {
    becomeTool();
    for (Word part = 0; part < packets.size(); ++part)
      addPacket(Kind::Rewrite, {queue, index, part}, packets[part]);
    becomeProgram();
  }

  void sample(Word signal, Word value) { add(Kind::SignalSample, None, {signal, value}); }
  void sampleQueue(Word queue, Word read, Word write) { add(Kind::QueueSample, None, {queue, read, write}); }
  void sweep() {
    time_ += kSecond / 10;
    add(Kind::Sweep, None, {});
  }

  std::vector<OwnedEvent> events;

 private:
  static Buffer pointee(const std::vector<Word>& words) {
    Buffer data;
    appendPointee(data, bytesOf<Word>(words));
    return data;
  }

  void describeQueue(Word queue, bool intercept, Word writeIndex) {
    fb::QueueInfoT info;
    info.queue = queue;
    info.doorbell = doorbellOf(queue);
    info.size = kQueueSize;
    info.intercept = intercept;
    info.write_index = writeIndex;
    detail(info);
  }

  void addPacket(Kind kind, std::vector<Word> words, const AqlPacket& packet) {
    words.insert(words.end(), packet.words.begin(), packet.words.end());
    add(kind, None, std::move(words));
  }

  Origin origin_ = Origin::Program;
  Tap tap_ = Tap::Upper;
  ThreadId thread_{};
  Nanoseconds time_ = 0;
};

}  // namespace hsareplay::test
