// A first pass over the trace, for what replay has to know before it gets there. It also finds any damage
// before anything has run.
#pragma once

#include <set>

#include "diagnosis/recorded/stuck_device.h"
#include "replay/options.h"
#include "trace/format/contents.h"
#include "trace/state/summary.h"
#include "trace/state/trace_view.h"

namespace hsareplay::replay {

using trace::EventId;

// How a call ended.
struct Outcome {
  bool returned = false;
  EventId event{};
  Word result = 0;
  Buffer outputs;
  std::uint32_t packets = 0;      // The packets that were captured inside the call.
  std::optional<Word> ordinal{};  // Of the signal or queue that it created.
};

struct Survey {
  // Replay looks this many events ahead for a call's return. The survey has those that lie further.
  static constexpr std::uint64_t kLookAhead = std::uint64_t{1} << 14;

  trace::Summary summary;
  // By entry: long calls, and those that never returned.
  std::map<EventId, Outcome> longCalls;
  // By the entry that made its reader: a program hands over its code before anyone has seen its symbols.
  std::map<EventId, fb::CodeObjectT> code;
  // The code objects' bytes, where the trace has them, by the entry that made the reader.
  std::map<EventId, trace::ContentStore::Blob> images;
  trace::ContentStore contents{fb::Contents::Code};
  // Measured times, by the event of each packet or copy, in order.
  std::vector<std::pair<EventId, Nanoseconds>> durations;
  // By the entry of each copy whose place in its engine is uncertain: the event by which it had got there.
  std::map<EventId, EventId> overlappedCopies;
  bool endsInMachine = false;  // While that was being described, so there is nothing to replay it on.
  // What a real machine has to offer.
  std::bitset<kFunctionIdLimit> functions;
  std::set<Word> gpusInUse;
  diagnosis::Holds holds;
  // By the event of each device error whose dispatch is known. The dispatch is among the holds.
  std::map<EventId, diagnosis::FaultedDispatch> faultedDispatches;
  // What the program's own callbacks made of device errors.
  bool diedOfQueueError = false;
  bool declinedFaults = false;
  // Of a recording that ends stuck, in the runtime's view.
  std::set<Word> rewrittenQueues;
  std::map<EventId, bool> unseenPackets;  // By their last samples: whether the doorbell had been rung.
  std::set<EventId> unrungPackets;        // Those that lay beyond their queue's highest doorbell to the end.
  std::vector<protocol::HangSnapshot::Thread> threadsInTool;
  std::map<Word, std::int64_t> exposedSamples;   // The last values of exposed and shared signals.
  std::map<EventId, std::set<Word>> metInWaits;  // As RecordedState has them.

  // What the trace exports and imports.
  struct ShareUse {
    bool isExported = false;
    bool isSignal = false;
    bool isExposed = false;      // The program has the signal's address.
    bool endsAboveZero = false;  // In a recording that ends stuck.
    // The last packet or copy that would decrement the signal, and its time, unless a wait came after it.
    std::optional<std::pair<EventId, Nanoseconds>> lastWork{};
    // These two are known once the peers have met.
    bool isPaired = false;
    bool mayBeWrittenUnseen = false;
  };
  std::map<Word, ShareUse> shares;        // By key.
  std::map<EventId, Word> shareKeys;      // By the entry of each export and import.
  std::map<EventId, Word> importedBytes;  // How much of each imported handle of virtual memory is mapped.
  std::set<EventId> blockedCopies;        // Of a recording that ends stuck.
  Nanoseconds endOfLastWait = 0;  // Of the last that was satisfied since the trace first shared a signal.
  bool hasPeers = false;
  bool hasPairedSignals = false;
  bool lacksRanks = false;  // Some rank of the job is not among the peers, and may share their signals.

  ReplayOptions options;

  // The code that the call of that entry handed over. It has no symbols if the program never loaded it.
  fb::CodeObjectT codeOf(EventId entry) const {
    return code.contains(entry) ? code.at(entry) : fb::CodeObjectT{};
  }

  // 0 if it was not measured.
  Nanoseconds durationOf(EventId event) const {
    const auto found =
        std::ranges::lower_bound(durations, event, {}, &decltype(durations)::value_type::first);
    return found != durations.end() && found->first == event ? found->second : 0;
  }

  // Whether the recording had a tool whose part is not played.
  bool leavesToolOut() const { return summary.hasLowerTap && !options.recordedTool; }

  // A burst's packets get no treatment of their own.
  bool allowsBursts() const {
    return options.foldsBursts && !options.recordedTool && holds.byEvent.empty() && durations.empty();
  }

  trace::TraceView view() const {
    return trace::TraceView(options.recordedTool ? trace::TraceView::Of::Runtime
                                                 : trace::TraceView::Of::Program);
  }
};

// An attribute of 32 bits, or 0 if the entity lacks it.
inline Word numberIn(const fb::EntityT& entity, Word attribute) {
  return elementOf(trace::attributeOf(entity, attribute).value_or(Bytes{}), Type::U32);
}

// Throws Error.
Survey survey(const trace::TraceSource& source, const ReplayOptions& options);

}  // namespace hsareplay::replay
