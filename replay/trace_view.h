// Which of a trace's events a replay plays.
//
// The program's view is what it asked for, as the upper tap saw it. The runtime's view is what arrived
// beneath the recorded tools, their own calls and packets included. That needs no tool to be played again: an
// intercept queue becomes a plain one, into which go the packets that its handlers wrote.
#pragma once

#include <bitset>
#include <deque>
#include <unordered_map>

#include "trace/call_stacks.h"
#include "trace/scene.h"

namespace hsareplay::replay {

class TraceView {
 public:
  enum class Of : std::uint8_t { Program, Runtime };

  // One of the program's, on an intercept queue.
  struct Submitted {
    trace::EventId event{};
    trace::Word index = 0;
    trace::AqlPacket packet{};
  };

  struct Queue {
    bool hasLowerTap = false;
    bool isRewritten = false;
    trace::Word written = 0;
    std::deque<Submitted> unhandled;  // The handlers have written nothing for these yet.
    std::optional<Submitted> current;
    bool currentWasWritten = false;
    std::uint32_t parts = 0;
  };

  explicit TraceView(Of of) : of_(of) {}

  // Takes every event in order, and gives it as it is in this view, if it is. Valid until the next one.
  [[gnu::always_inline]] std::optional<trace::NestedEvent> see(const trace::NestedEvent& nested) {
    if (of_ == Of::Runtime) return seeAsRuntime(nested);
    return isProgramsOwn(nested) ? std::optional(nested) : std::nullopt;
  }
  // A return belongs with its entry, whatever a damaged trace says of its origin.
  static bool isProgramsOwn(const trace::NestedEvent& nested) {
    const trace::Origin origin = nested.entry != nullptr ? nested.entry->origin : nested.event.origin;
    const trace::Tap tap = nested.entry != nullptr ? nested.entry->tap : nested.event.tap;
    return origin == trace::Origin::Program && tap == trace::Tap::Upper;
  }

  // Of the packet that was given last, if a handler wrote it.
  const std::optional<trace::PacketLabel>& label() const { return label_; }
  // If that is the program's: its own Packet event.
  std::optional<trace::EventId> original() const { return original_; }

  // These are known in the runtime's view only.
  bool wraps(trace::FunctionId function) const { return wrapped_[indexOf(function)]; }
  // The intercept queue whose indices or doorbell the call uses, or 0.
  trace::Word rewrittenQueueOf(const trace::OpenCall& call) const;
  const std::unordered_map<trace::Word, Queue>& queues() const { return queues_; }

 private:
  struct Frame {
    bool isSeen = false;
    trace::OpenCall call;
  };

  std::optional<trace::NestedEvent> seeAsRuntime(const trace::NestedEvent& nested);
  bool includes(const trace::OpenCall& call) const;
  bool enter(trace::EventId id, std::vector<Frame>& frames);
  bool includesOther(trace::EventId id);
  void learn(const trace::Event& event);
  void turnIntoPacket(Queue& queue);

  const Of of_;
  std::bitset<trace::kFunctionIdLimit> wrapped_;
  std::unordered_map<trace::Word, Queue> queues_;
  std::unordered_map<trace::Word, trace::Word> doorbells_;  // Of intercept queues.
  trace::PerThread<std::vector<Frame>> frames_;

  trace::Event event_;
  std::array<trace::Word, trace::kMaxWords> words_{};
  Frame left_;
  std::optional<trace::PacketLabel> label_;
  std::optional<trace::EventId> original_;
};

}  // namespace hsareplay::replay
