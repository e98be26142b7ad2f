// Which of a trace's events a replay plays.
//
// The program's view is what it asked for, as the upper tap saw it. The runtime's view is what arrived
// beneath the recorded tools, their own calls and packets included. That needs no tool to be played again: an
// intercept queue becomes a plain one, into which go the packets that its handlers wrote.
#pragma once

#include "trace/state/trace_state.h"

namespace hsareplay::trace {

class TraceView {
 public:
  enum class Of : std::uint8_t { Program, Runtime };

  explicit TraceView(Of of) : of_(of) {}

  // The least that the state given to see() must track.
  Tracking tracking() const { return of_ == Of::Runtime ? Tracking::Packets : Tracking::Objects; }

  // Takes every event in order, after the state has observed it. Returns the event as this view shows it, if
  // it does; the result is valid until the next event.
  [[gnu::always_inline]] std::optional<NestedEvent> see(const NestedEvent& nested, const TraceState& state) {
    if (of_ == Of::Runtime) return seeAsRuntime(nested, state);
    return isProgramsOwn(nested) ? std::optional(nested) : std::nullopt;
  }

  // A return belongs with its entry, whatever a damaged trace says of its origin.
  static bool isProgramsOwn(const NestedEvent& nested) {
    const Origin origin = nested.entry != nullptr ? nested.entry->origin : nested.event.origin;
    const Tap tap = nested.entry != nullptr ? nested.entry->tap : nested.event.tap;
    return origin == Origin::Program && tap == Tap::Upper;
  }

  // The label of the packet that see() gave last, if an intercept queue's handler wrote it.
  const std::optional<PacketLabel>& label() const { return label_; }

 private:
  struct Frame {
    bool isSeen = false;
    OpenCall call;
  };

  std::optional<NestedEvent> seeAsRuntime(const NestedEvent& nested, const TraceState& state);
  bool enter(EventId id, std::vector<Frame>& frames, const TraceState& state);
  bool includesOther(EventId id, const TraceState& state);

  const Of of_;
  PerThread<std::vector<Frame>> frames_;

  Event event_;
  std::array<Word, 2 + kPacketWords> words_{};
  Frame left_;
  std::optional<PacketLabel> label_;
};

}  // namespace hsareplay::trace
