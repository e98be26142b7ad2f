// Which of a trace's events a replay plays.
//
// The program's view is what it asked for, as the upper tap saw it. The runtime's view is what arrived
// beneath the recorded tools, their own calls and packets included. That needs no tool to be played again: an
// intercept queue becomes a plain one, into which go the packets that its handlers wrote.
#pragma once

#include <bitset>
#include <deque>
#include <unordered_map>

#include "trace/format/nested_events.h"
#include "trace/state/packet_label.h"

namespace hsareplay::trace {

class TraceView {
 public:
  enum class Of : std::uint8_t { Program, Runtime };

  // One of the program's, on an intercept queue.
  struct Submitted {
    EventId event{};
    Word index = 0;
    AqlPacket packet{};
  };

  struct Queue {
    bool hasLowerTap = false;
    bool isRewritten = false;
    Word written = 0;
    std::deque<Submitted> unhandled;  // The handlers have written nothing for these yet.
    std::optional<Submitted> current;
    bool currentWasWritten = false;
    std::uint32_t parts = 0;
  };

  explicit TraceView(Of of) : of_(of) {}

  // Takes every event in order, and gives it as it is in this view, if it is. Valid until the next one.
  [[gnu::always_inline]] std::optional<NestedEvent> see(const NestedEvent& nested) {
    if (of_ == Of::Runtime) return seeAsRuntime(nested);
    return isProgramsOwn(nested) ? std::optional(nested) : std::nullopt;
  }
  // A return belongs with its entry, whatever a damaged trace says of its origin.
  static bool isProgramsOwn(const NestedEvent& nested) {
    const Origin origin = nested.entry != nullptr ? nested.entry->origin : nested.event.origin;
    const Tap tap = nested.entry != nullptr ? nested.entry->tap : nested.event.tap;
    return origin == Origin::Program && tap == Tap::Upper;
  }

  // Of the packet that was given last, if a handler wrote it.
  const std::optional<PacketLabel>& label() const { return label_; }
  // If that is the program's: its own Packet event.
  std::optional<EventId> original() const { return original_; }

  // These are known in the runtime's view only.
  bool wraps(FunctionId function) const { return wrapped_[indexOf(function)]; }
  // The intercept queue whose indices or doorbell the call uses, or 0.
  Word rewrittenQueueOf(const OpenCall& call) const;
  const std::unordered_map<Word, Queue>& queues() const { return queues_; }

 private:
  struct Frame {
    bool isSeen = false;
    OpenCall call;
  };

  std::optional<NestedEvent> seeAsRuntime(const NestedEvent& nested);
  bool includes(const OpenCall& call) const;
  bool enter(EventId id, std::vector<Frame>& frames);
  bool includesOther(EventId id);
  void learn(const Event& event);
  void turnIntoPacket(Queue& queue);

  const Of of_;
  std::bitset<kFunctionIdLimit> wrapped_;
  std::unordered_map<Word, Queue> queues_;
  std::unordered_map<Word, Word> doorbells_;  // Of intercept queues.
  PerThread<std::vector<Frame>> frames_;

  Event event_;
  std::array<Word, kMaxWords> words_{};
  Frame left_;
  std::optional<PacketLabel> label_;
  std::optional<EventId> original_;
};

}  // namespace hsareplay::trace
