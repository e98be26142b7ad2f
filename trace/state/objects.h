// What TraceState knows of each kind of object.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "rocm/api/decoding.h"
#include "trace/format/header_sample.h"
#include "trace/format/nested_events.h"
#include "trace/state/ids.h"

namespace hsareplay::trace {

// Anything that has a handle or an address. Memory has the type Address.
struct TracedObject {
  ObjectId id{};
  Type type = Type::Void;
  Word handle = 0;
  Word size = 0;     // Of memory.
  Word ordinal = 0;  // The 3 of "signal#3".
  EventId created{};
  Word doorbellOf = 0;  // The queue, if this signal is a doorbell.
  bool isAlive = true;
  bool isCooperative = false;  // Every request for an agent's cooperative queue returns the same one.
  // A tool or the runtime made it, and no work of the program's is known to need it.
  bool isPrivate = false;
  std::uint16_t users = 0;  // Of a cooperative queue, which ends with the last of them.
};

// The memory of an allocation, of a symbol, or of one side of a lock.
struct TracedMemory {
  ObjectId id{};
  Word base = 0;
  Word size = 0;
};

// A signal, or memory, that the process has exported or imported.
struct TracedShare {
  Word key = 0;     // Equal in all of a host's processes that share the object, and never 0.
  Word signal = 0;  // 0 for memory.
  Word address = 0;
  Word size = 0;
  bool isOwner = false;  // This process made the object.
  Word offset = 0;       // Of `address` in the shared buffer.
};

struct TracedSymbol {
  TracedMemory memory;
  Word handle = 0;
  std::string kernel;  // The name, if the symbol is a kernel's descriptor.
  bool isKernel = false;
};

// A packet or a copy.
struct TracedWork {
  EventId event{};
  SignalId completion{};  // The signal that still waits for this work to decrement it.
  bool isComplete = false;
};

// A packet as the device gets it.
struct TracedPacket : TracedWork {
  Word position = 0;  // In the hardware's ring. Beneath an intercept queue, it counts the rewrites from 0.
  AqlPacket aql;
  PacketLabel label;
  std::optional<EventId> original;  // The submission's event, if a tool passed the packet on.
  Origin origin{};                  // Of its event.
  bool isBeyondDoorbell = false;    // The doorbell at which it was recorded had a lower value.
};

// A packet on its way through a tool or through an intercept queue's handlers.
struct Submission : TracedWork {
  Word index = 0;
  AqlPacket aql;
  Origin origin{};
  Tap tap{};
  std::optional<TracedPacket> forwarded;  // What the device got in its place.
  std::uint32_t completedParts = 0;       // The packets that were written for it, and are no longer kept.
};

// A slot whose packet the device cannot see, or an unfilled slot that hides later packets. Only samples show
// such slots: a Packet event is written when its packet becomes visible, and then replaces the sample.
struct UnseenSlot {
  EventId event{};
  Origin origin{};
  AqlPacket aql;
};

// The arrays have an element for each tap.
struct TracedQueue {
  QueueId id;
  Word handle = 0;
  Word agent = 0;
  Word size = 0;
  Word start = 0;  // The write index with which the program got it. The packets before that are a tool's.
  std::array<std::optional<Origin>, 2> owners{};  // Set for each tap that sees the queue.
  bool isRewritten = false;                       // An intercept queue whose handlers' output is recorded.

  bool followsDoorbell = false;  // The device was told of no packet beyond the program's highest doorbell.

  // The rest is known from Tracking::Packets on.
  std::deque<Submission> submissions;  // In order, without gaps.
  Word nextIndex = 0;                  // After the last packet that was submitted.
  Word handled = 0;                    // Submissions below this index have reached the lower tap.
  Word nextPosition = 0;
  std::uint32_t addedParts = 0;  // The packets that tools have added to the latest submission.

  // The rest is known with Tracking::Completion.
  std::deque<TracedPacket> packets;  // From the oldest that is not known to be complete, without gaps.
  Word started = 0;                  // The device has launched the packets below this position.
  Word rung = 0;                     // One more than the highest doorbell value.
  Word writeIndex = 0;
  Word readIndex = 0;  // Of an intercept queue, it tells only what the handlers have been given.
  std::array<std::optional<std::array<Word, 2>>, 2> samples{};  // The last read index and write index.
  std::array<std::map<Word, UnseenSlot>, 2> unseenSlots{};      // By index.
  std::optional<HeaderSample> headers{};  // The last ones of the ring that the device reads.

  // Null for what is not kept.
  const TracedPacket* packetAt(Word position) const {
    const Word offset = packets.empty() ? 0 : position - packets.front().position;
    return offset < packets.size() ? &packets[offset] : nullptr;
  }
  const Submission* submissionAt(Word index) const {
    const Word offset = submissions.empty() ? 0 : index - submissions.front().index;
    return offset < submissions.size() ? &submissions[offset] : nullptr;
  }
  TracedPacket* packetAt(Word position) {
    return const_cast<TracedPacket*>(std::as_const(*this).packetAt(position));
  }
  Submission* submissionAt(Word index) {
    return const_cast<Submission*>(std::as_const(*this).submissionAt(index));
  }

  // The position from which packets wait for a doorbell that has not come. Beyond all packets if none does.
  Word firstUnrung() const {
    const bool mayWait =
        followsDoorbell && !isRewritten && !packets.empty() && packets.back().isBeyondDoorbell;
    return mayWait ? std::max({rung, readIndex, started}) : ~Word{0};
  }

  const std::optional<Origin>& owner(Tap tap) const { return owners.at(static_cast<std::size_t>(tap)); }
  // The tap whose samples are of the ring that the device reads.
  Tap deviceTap() const { return owner(Tap::Lower) ? Tap::Lower : Tap::Upper; }
  // Whether packets are recorded both before and after a tool could change them.
  bool passesThroughTool() const { return isRewritten || (owner(Tap::Upper) && owner(Tap::Lower)); }
};

// A wrapped call is recorded on both taps, and is then two copies that share a producer.
struct TracedCopy : TracedWork {
  OpenCall call;
  bool reachesRuntime = true;
  std::optional<Word> ordinal;  // The 3 of "copy#3". Set once the runtime has accepted the copy.
  bool hasReturned = false;

  Word completionHandle() const { return describe(call.function).argument(call.args, Usage::Completion); }
};

// The work behind one decrement of a signal. With a submission alone, a tool owes the decrement: it has not
// passed the work on, or has put a signal of its own in this one's place.
struct Producer {
  Word queue = 0;                   // 0 for a copy.
  std::optional<Word> submitted{};  // A submission's index, or the CopyId above the tool.
  std::optional<Word> device{};     // A packet's position, or the CopyId that reached the runtime.
  // The packet's event, if it is a gate: a barrier that waits for the very signal which it decrements. A gate
  // can pass only while that signal is 0, and leaves it at -1, which shuts the next gate.
  std::optional<EventId> gate{};
};

// A call, in the few words that a report needs.
struct CallMark {
  EventId event{};
  ThreadId thread{};
  FunctionId function = FunctionId::None;
  Origin origin = Origin::Program;
};

inline CallMark markOf(const OpenCall& call) { return {call.id, call.thread, call.function, call.origin}; }

struct TracedSignal {
  SignalId id;
  std::int64_t initial = 0;
  std::int64_t value = initial;  // Before any of the producers has decremented it.
  std::optional<std::int64_t> sample{};
  std::deque<Producer> producers{};  // Oldest first.
  // So many of the producers have completed, and nothing has shown yet which ones. `value` still counts them.
  Word unattributed = 0;
  Word gates = 0;                // Among the producers.
  bool completesInOrder = true;  // No producer can pass an older one.
  Origin owner = Origin::Program;
  CallMark creation{};  // Without a function if only samples show the signal.
  CallMark lastWrite{};
  bool isExposed = false;       // The program has the value's address, so plain stores can change it.
  bool isShared = false;        // So can another process. An attached signal's initial value is not known.
  bool completedSince = false;  // Work has decremented it since the host last replaced its value.
  bool awaitsSweep = false;

  EventId created{};
  EventId produced = created;     // The latest work that names it as its completion.
  EventId written = created;      // The host's latest write.
  EventId overwritten = created;  // The latest write that replaced the value.
  EventId reused = created;       // The latest write that replaced a value which may have been 0.
  EventId gatePassed = created;   // The latest event that showed a gate complete.

  // The sampler writes only changes, so this is the value at the last sweep.
  std::int64_t sampled() const { return sample.value_or(initial); }
};

// A signal handler or an asynchronous function.
struct TracedHandler {
  OpenCall registration;
  SignalId signal;
  AwaitedSignal awaited;
  bool reachesRuntime = true;
  bool hasReturned = false;
  bool isRunning = false;
};

}  // namespace hsareplay::trace
