// Lets a trace start in the middle. It follows a recording's events, and can then write ordinary events that
// bring the same state about, so that no reader has to know of more than an index that does not start at 0.
//
// Those events are thread 0's, with one exception: a handler whose callback is running is registered by the
// thread that runs it. That tells replay that the handler has fired already.
#pragma once

#include <tuple>

#include "trace/cut/live_objects.h"
#include "trace/format/trace_writer.h"
#include "trace/state/host_state.h"

namespace hsareplay::trace {

class Checkpointer {
 public:
  // Repeats may be left out. Throws Error, with the cause alone.
  void observe(const Event& event);

  // False inside the few brief calls that cannot be half restated, and inside a call whose effect may be part
  // of the state already, unless such a call has lasted very long.
  bool allowsCut() const;

  // The writer must have written nothing but its header.
  void write(TraceWriter& writer) const;

 private:
  // Changes with whatever could show that a call on the signal has taken effect.
  using SignalMark = std::tuple<SignalId, std::int64_t, EventId, EventId>;

  // A write, a copy or a handler's registration in flight. A trace that starts inside it makes it again.
  struct Effect {
    EventId entry{};
    Word signal = 0;
    SignalMark before{};
    std::optional<Word> registration{};
  };

  SignalMark markOfSignal(Word handle) const;
  void followEffects(const NestedEvent& nested);
  bool hasShown(const Effect& effect) const;

  Nesting nesting_;
  TraceState state_{Tracking::Completion};
  LiveObjects objects_;
  HostState host_;
  std::uint64_t events_ = 0;
  std::size_t briefCalls_ = 0;
  std::vector<Effect> effects_;
  std::uint64_t lastQuiet_ = 0;
};

}  // namespace hsareplay::trace
