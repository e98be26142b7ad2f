// What the planner makes of a trace and the players carry out.
#pragma once

#include <atomic>
#include <memory>

#include "protocol/hang_snapshot.h"
#include "replay/plan/burst.h"
#include "replay/plan/survey.h"

namespace hsareplay::replay {

using trace::ThreadId;
using Value = std::int64_t;

class StepBoard;
struct Step;
struct Registration;
struct Object;
using ObjectPtr = std::shared_ptr<Object>;
inline const ObjectPtr kNoObject;

// The function that replay calls when it waits for a signal on its own account.
inline constexpr FunctionId kPlainWait = FunctionId::hsa_signal_wait_scacquire;

// The planner's model of a signal's value or a queue's write index; see plan/turn_order.h.
struct ValueModel {
  Value value = 0;
  Value lastWritten = 0;       // By the host. Below it, a completion has been seen.
  std::uint64_t unseen = 0;    // Completions that were submitted and not yet seen: at most this many,
  std::uint64_t expected = 0;  // and probably only those since the last store.
  std::uint64_t turns = 0;
  std::uint64_t turnAfterLastWrite = 0;
  std::vector<Step*> unplaced;
  std::vector<std::shared_ptr<Registration>> armed;
};

// One recorded object or range of memory. Handles and addresses are reused, so steps are tied to objects
// when they are planned, and learn the live handle only when they run.
struct Object {
  Type type = Type::Void;
  Word recorded = 0;

  // Set by the step that creates it.
  Word live = 0;
  bool bound = false;

  // Steps that refer to it; one that destroys it waits for the earlier ones.
  std::uint64_t uses = 0;
  std::uint64_t usesDone = 0;

  ValueModel model;
  std::uint64_t turnsDone = 0;

  Word size = 0;  // Of memory, of a queue's ring, or of an image's element.
  // Of a queue: the index that counts as 0 in steps, in the trace and in the replay; see
  // plan/queue_indices.h.
  Word recordedStart = 0;
  Word liveStart = 0;
  Word cutAt = 0;  // Of a queue: the trace has none of its packets below this index.
  // Of a queue: the last live read index that replay has loaded, and the highest in a step.
  std::atomic<Word> knownReadIndex{0};
  std::atomic<Word> seenReadIndex{0};
  // Of a queue whose read index the recording ends in polling: that index has got further in the replay, and
  // the device has run out of packets.
  std::atomic<bool> hasMovedOn{false};
  std::atomic<bool> hasDrained{false};

  protocol::CallSite created;
  protocol::CallSite destroyed;
  bool isBeingDestroyed = false;  // Replay may make no call of its own on it any more.
  std::optional<Word> ordinal;
  // Of a signal: the last barrier that depended on it.
  std::weak_ptr<Object> barrierQueue;
  Word barrierIndex = 0;

  bool exposed = false;            // A signal that the program may store to without a call.
  bool isRestated = false;         // A signal from before the trace's front, whose value is inferred.
  bool hasLatePackets = false;     // A queue whose packets may have completed before they were recorded.
  bool hasCode = false;            // A reader whose symbols are known.
  ObjectPtr hostView;              // Of locked memory as the GPU knows it.
  ObjectPtr queue;                 // Of a doorbell.
  std::vector<ObjectPtr> members;  // Of a group.

  // Of an object that the rank has exported or imported; see plan/shared_objects.h.
  Word shareKey = 0;
  bool isImported = false;
  bool isStandIn = false;  // Set by the step that imports it.
  bool isPaired = false;
  bool mayBeWrittenUnseen = false;  // A paired signal that something which is not replayed could write too.

  bool isGoing() const { return isBeingDestroyed || destroyed; }
};

// A handler or function that the program gave to the runtime's handler thread.
struct Registration {
  ObjectPtr signal;  // Null for a function.
  Condition condition{};
  Value operand = 0;

  protocol::CallSite registered{};
  std::uint64_t recordedFirings = 0;
  bool overtaken = false;   // Its signal was overwritten before its next callback began.
  bool wasRunning = false;  // Its next callback had begun where the trace's front was cut off.

  StepBoard* board = nullptr;
  std::uint64_t firings = 0;
};

// A place in a step's arguments that takes a live handle or address.
struct Patch {
  static constexpr std::uint32_t kTheArgument = ~0U;

  std::uint8_t param = 0;
  std::uint32_t offsetInPointee = kTheArgument;
  ObjectPtr object{};  // If null, `amount` bytes of scratch memory serve.
  Word amount = 0;     // The offset into the object.
};

// An object that a step's output, or its fact, gives a live value to.
struct Binding {
  std::uint8_t param = 0;
  ObjectPtr object;
};

// How a step reads and writes one signal or write index.
struct Access {
  ObjectPtr object;
  Role role = Role::Load;
  Value operand = 0;
  Value expected = 0;  // Of a compare-and-swap.
  std::optional<Value> seen;
  std::optional<std::pair<Condition, Value>> awaited;

  // Decided when it is placed.
  bool placed = false;
  std::uint64_t turn = 0;
  bool awaitsCompletion = false;  // Only the device's work leads to the value seen.
  bool suppliesValue = false;     // Nothing in the trace wrote the value seen.
  Word missingCompletions = 0;    // If so, and recorded completions lead only part of the way: the rest.
  bool racesWithDevice = false;
};

// A read or write of a signal in memory, which the program is inferred to have made; see
// plan/exposed_signals.h.
struct PlainAccess {
  // Await waits, for a limited time, until the signal has come down to the operand.
  enum class Kind : std::uint8_t { Await, Add, Store };

  Kind kind = Kind::Await;
  ObjectPtr signal;
  Value operand = 0;
};

// A packet's place among a Packet step's arguments.
inline constexpr std::size_t kPacketAt = 2;

enum class StepKind : std::uint8_t {
  Call,
  IterationEnd,
  Callback,
  CallbackEnd,
  Packet,  // Its arguments are the event's words.
  Fact,    // Its inputs are the detail.
  StuckPolls,
  ThreadEnd,
  Linger,  // The rank stays, with what it has exported, until its peers have got as far.
  Burst,   // Its function, arguments and outcome are those of the call that it has got to.
};

struct Step {
  StepKind kind = StepKind::Call;
  ThreadId thread{};
  trace::Origin origin = trace::Origin::Program;
  EventId event{};
  FunctionId function = FunctionId::None;
  Args args{};
  Buffer inputs;
  Outcome outcome;

  std::vector<Patch> patches;
  std::vector<Binding> bindings;
  Access access;
  std::vector<PlainAccess> plainAccesses;  // They come before the step itself.
  std::shared_ptr<Registration> registration;
  std::uint64_t firing = 0;  // A callback's number among its registration's firings. 0 waits for none.
  bool skipped = false;
  bool stuck = false;                       // The recording never got past it.
  bool rings = false;                       // A packet that no doorbell call will ring for.
  std::optional<trace::PacketLabel> label;  // Of a packet that a recorded tool wrote.
  ObjectPtr originalCompletion;
  Word lastPacket = 0;  // Of a doorbell's group.
  std::vector<ObjectPtr> endsQueues;
  // The program saw this queue's read index get so far, which is what let it destroy a barrier's dependency.
  ObjectPtr passedQueue;
  Word passedIndex = 0;
  std::vector<Step> polls;  // Of StuckPolls, each with its unchanging result.
  std::string impossible;   // Why it cannot be replayed, if so.
  std::shared_ptr<const protocol::Violation>
      violation;  // The recording shows it, whatever the mock would make of it.

  // The order. It starts once this many steps, in the order of their recorded ends, are done.
  std::uint64_t after = 0;
  // These are inferred, so they give way if the run stalls on them.
  ObjectPtr destroys;
  std::uint64_t usesBefore = 0;
  ObjectPtr outlives;  // All the steps that refer to this object come first, its destruction included.
  std::vector<std::pair<std::shared_ptr<Registration>, std::uint64_t>> firingsBefore;
  bool relaxed = false;

  // The order among ranks, by the trace's times; see play/peers.h.
  Nanoseconds began = 0;
  Nanoseconds ended = 0;
  bool followsPeers = false;
  bool watchesPairedSignal = false;
  ObjectPtr changesPairedSignal;
  Word shareKey = 0;  // Of an export or an import.

  Burst burst;

  bool resolved = false;
  bool done = false;
  bool counted = false;  // In the order: what never ended in the recording is not waited for.
};

// A Packet step's packet, with its recorded handles.
inline AqlPacket packetOf(const Step& step) {
  AqlPacket packet;
  std::copy_n(step.args.begin() + kPacketAt, kPacketWords, packet.words.begin());
  return packet;
}

// A Fact step's detail.
template <class Table>
const Table* factOf(const Step& step) {
  return trace::factOf<Table>({.kind = trace::Kind::Detail, .data = step.inputs});
}

// A thread number that is the trace's, in a finding that comes from the trace.
inline protocol::CallSite callSiteOf(const Step& step, FunctionId function) {
  return {.event = number(step.event),
          .thread = number(step.thread),
          .function = function,
          .origin = step.origin};
}

// For how many single steps it stands, roughly.
inline std::size_t weightOf(const Step& step) { return 1 + step.burst.calls.size() / 2; }

// Steps are recycled with their buffers.
class StepPool {
 public:
  Step& take() {
    if (free_.empty()) return *all_.emplace_back(std::make_unique<Step>());
    Step& step = *free_.back();
    free_.pop_back();
    std::vector<Patch> patches = std::move(step.patches);
    Burst burst = std::move(step.burst);
    patches.clear();
    burst.calls.clear();
    burst.dispatches.clear();
    std::destroy_at(&step);
    ::new (&step) Step;
    step.patches = std::move(patches);
    // Were every step to keep such buffers, memory would grow with the trace.
    if (burst.calls.capacity() > 0) spareBursts_.push_back(std::move(burst));
    return step;
  }

  void giveBack(Step& step) { free_.push_back(&step); }
  Burst takeBurst() {
    if (spareBursts_.empty()) return {};
    Burst burst = std::move(spareBursts_.back());
    spareBursts_.pop_back();
    return burst;
  }

 private:
  std::vector<Burst> spareBursts_;
  std::vector<std::unique_ptr<Step>> all_;
  std::vector<Step*> free_;
};

}  // namespace hsareplay::replay
