// A recorded process where its trace ends: its objects and threads, and what the last samples say of them.
// Signals' values are those samples', so they are to be trusted only if the trace ends with sweeps.
#pragma once

#include <functional>
#include <set>

#include "diagnosis/recorded/queue_front.h"
#include "diagnosis/recorded/shared_signals.h"
#include "diagnosis/recorded/stream_arguments.h"
#include "protocol/hang_snapshot.h"
#include "trace/state/summary.h"

namespace hsareplay::diagnosis {

class RecordedState {
 public:
  struct Thread {
    std::int32_t tid = 0;
    bool runsHandlers = false;
    bool samples = false;          // The thread is the capture library's own.
    protocol::CallSite handler{};  // The registration of the callback that the thread is in.
  };

  // Gets the state as it was at each device error.
  using ErrorObserver = std::function<void(const RecordedState&, trace::EventId, const fb::DeviceError&)>;

  // Throws Error.
  explicit RecordedState(const trace::TraceSource& source, const ErrorObserver& onError = {});
  // For a caller that reads the trace itself. It gives every event to observe(), and then calls finish().
  RecordedState() = default;
  void observe(const trace::NestedEvent& nested);
  void finish();

  // The dependencies that keep a barrier or a copy from starting.
  std::vector<Word> blockersOf(const trace::TracedPacket& packet) const;
  std::vector<Word> blockersOf(const trace::TracedCopy& copy) const;
  // An earlier copy between the same two agents that waits for a signal, or null. An engine takes its copies
  // in turn, and ROCr gives such copies to one engine.
  const trace::TracedCopy* blockedCopyBefore(const trace::TracedCopy& copy) const;
  // The signals that keep a wait from ending, or that a load looks at.
  std::vector<protocol::HangSnapshot::Awaited> awaitedBy(const trace::OpenCall& call) const;
  // The threads that are inside a call or a callback, or that keep polling. The one that got stuck first is
  // first.
  std::vector<protocol::HangSnapshot::Thread> stuckThreads(const trace::Summary& summary) const;

  trace::TraceState objects{trace::Tracking::Completion};
  std::map<trace::ThreadId, Thread> threads;
  std::vector<std::pair<Word, Word>> toolCode;  // The start and size of each module.
  // The slots whose packets the device cannot see, or that keep it from seeing one, with their samples'
  // events. Each queue's are in order, and are Unpublished, Behind such a slot, or NotRung.
  std::vector<std::pair<trace::EventId, protocol::HangSnapshot::Work>> unseen;
  // By the entry of each wait for all that has not returned: the signals that have met their conditions
  // during it. The runtime does not look at those again.
  std::map<trace::EventId, std::set<Word>> metInWaits;
  DoubtfulCompletions doubtfulCompletions;
  RecordedStreamArguments streamArguments;

 private:
  void observeWaitsForAll(const trace::NestedEvent& nested);
  void observeThread(const trace::NestedEvent& nested);
  void describeCalls(protocol::HangSnapshot::Thread& thread, std::span<const trace::CallInFlight> open) const;
  void listHiddenSlots();

  std::map<trace::EventId, std::vector<AwaitedSignal>> waitsForAll_;
};

// Leaves out the signals that a wait for all has seen met. If that would be all of them, the runtime has
// missed a value that did not last, and the list stays as it is.
void dropMetSignals(std::vector<protocol::HangSnapshot::Awaited>& awaited, const std::set<Word>& met);

protocol::CallSite callSiteOf(const trace::CallMark& call);
inline protocol::CallSite callSiteOf(const trace::OpenCall& call) { return callSiteOf(markOf(call)); }

}  // namespace hsareplay::diagnosis
