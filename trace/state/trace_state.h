// Follows a trace's events, and knows which objects exist after each. No other code deals with reused
// handles, with doorbells, with a call or packet that both taps record, or with what proves work complete.
//
// identity.cpp gives out the ids, packets.cpp follows packets through tools, signals.cpp follows values,
// copies and handlers, completion.cpp has the rules of completion, and shares.cpp follows exports and
// imports.
#pragma once

#include <bitset>
#include <unordered_map>

#include "trace/format/detail.h"
#include "trace/state/objects.h"

namespace hsareplay::trace {

// Each level includes the ones before it.
enum class Tracking : std::uint8_t {
  Objects,     // Ids, names and memory. A launch's calls and packets cost next to nothing.
  Packets,     // Also which submission each packet beneath a tool belongs to.
  Completion,  // Also signals' values, handlers, and the work that may not have completed.
};

constexpr bool changesMappings(FunctionId function) {
  return isOneOf<FunctionId::hsa_amd_vmem_map, FunctionId::hsa_amd_vmem_unmap>(function);
}

class TraceState {
 public:
  explicit TraceState(Tracking tracking = Tracking::Objects) : tracking_(tracking) {}

  // Takes the events in order.
  [[gnu::always_inline]] void observe(const NestedEvent& nested) {
    if (changesObjects(nested.event)) observeObjects(nested);
    if (tracking_ != Tracking::Objects) observeWork(nested);
  }

  // Tracking::Objects can do without all other events, and without their nesting.
  [[gnu::always_inline]] static bool changesObjects(const Event& event) {
    return kChangesObjects[indexOf(event.function)] || event.kind == Kind::Detail ||
           event.kind == Kind::Rewrite;
  }

  // ---- Objects. Pointers are valid until the next event.

  // The object that the handle named last, which may have been destroyed. Null if it has named none.
  const TracedObject* lastNamed(Type type, Word handle) const;
  // Null unless the handle names a live object. Of memory, the handle is the first address.
  const TracedObject* find(Type type, Word handle) const;
  template <Type type>
  TypedId<type> idOf(Word handle) const {
    const TracedObject* object = find(type, handle);
    return {object != nullptr ? object->id : ObjectId::None};
  }
  // The live memory that holds all of [address, address + bytes), or null.
  const TracedMemory* findMemory(Word address, Word bytes = 1) const;

  // The objects that the event returned or described, if it is the one observed last. An object comes again,
  // with the same id, when the other tap sees its creation or a cooperative queue is asked for again.
  std::span<const TracedObject> introducedBy(EventId event) const { return changesOf(event, introduced_); }
  // The objects whose life the event ended, if it is the one observed last. An executable takes its code
  // objects and symbols with it, and a queue its doorbell. A new runtime's first entity ends everything, and
  // lists nothing.
  std::span<const TracedObject> destroyedBy(EventId event) const { return changesOf(event, destroyed_); }

  // "signal#3" or "queue#0.doorbell". A handle that has named nothing is given in hexadecimal.
  std::string nameOf(Type type, Word handle) const;
  // Null if no kernel has had its descriptor at this address.
  const std::string* kernelAt(Word kernelObject) const;
  const std::string* kernelOf(const AqlPacket& packet) const {
    return packet.isDispatch() ? kernelAt(packet.words[AqlPacket::kKernelObject]) : nullptr;
  }
  bool isPrivate(Type type, Word handle) const {
    const TracedObject* object = hasPrivateObjects_ ? lastNamed(type, handle) : nullptr;
    return object != nullptr && object->isPrivate;
  }

  // The live objects that other processes may have too. One that is exported in two ways comes twice.
  std::vector<TracedShare> shares() const;

  // ---- Queues

  const std::map<Word, TracedQueue>& queues() const { return queues_; }
  const TracedQueue* queue(Word handle) const;
  // The queue whose doorbell this signal is, or 0.
  Word queueOfDoorbell(Word signal) const;
  // The rewritten queue whose indices or doorbell the call uses, or 0.
  Word rewrittenQueueOf(const OpenCall& call) const;
  // Of a Packet, Rewrite or SlotSample event.
  PacketId packetIdOf(const Event& event) const {
    return {idOf<Type::Queue>(event.words[0]), event.words[1]};
  }
  // What the device gets by the Packet or Rewrite event that was observed last. Null if that event only
  // handed a packet to a tool, or its queue is unknown. It needs Tracking::Packets.
  const TracedPacket* packetOf(EventId event) const {
    return packet_ && packet_->event == event ? &*packet_ : nullptr;
  }

  // ---- The two taps

  bool wraps(FunctionId function) const { return wrapped_[indexOf(function)]; }
  // False for the runtime's own calls, and for a call that a tool receives in the runtime's place.
  bool reachesRuntime(const OpenCall& call) const {
    return reachesRuntime(call.function, call.origin, call.tap);
  }
  bool reachesRuntime(FunctionId function, Origin origin, Tap tap) const {
    return origin != Origin::Runtime && (tap == Tap::Lower || !wraps(function));
  }
  // Whether an entry is its parent call or callback again, on the other side of a tool.
  static bool isTwin(const NestedEvent& entry);

  // ---- With Tracking::Completion

  const std::unordered_map<Word, TracedSignal>& signals() const { return signals_; }
  // Null unless the signal is alive, and was already when the event happened.
  const TracedSignal* signal(Word handle, EventId asOf = kNow) const;
  const std::map<CopyId, TracedCopy>& copies() const { return copies_; }
  // By the numbers that the trace gives their registrations.
  const std::map<Word, TracedHandler>& handlers() const { return handlers_; }
  // The signals of a wait or of a handler's registration.
  std::vector<AwaitedSignal> awaitedBy(const OpenCall& call) const;
  // The submission whose signal a tool has yet to decrement, or null.
  const Submission* submissionOwedBy(const Producer& producer) const;

  // Whether a dependency of the barrier or copy of that event can still hold it back. It cannot once the
  // signal has been destroyed, or put to a new use with no sweep to show that the work is stuck.
  bool stillDependsOn(Word signal, EventId work, bool waitsForZero = true) const;

  // For the end of a trace: gives one of the signal's unattributed decrements to its producer at that place.
  // That is a guess, so nothing more is concluded from it.
  void attribute(Word signal, std::size_t producer);

 private:
  static constexpr EventId kNow{~Word{0}};
  // So many packets before the read index may still be running.
  static constexpr Word kMayStillRun = 64;
  static constexpr auto kChangesObjects = [] {
    std::array<bool, kFunctionIdLimit> changes{};
    for (const Function& function : kFunctions)
      changes[indexOf(function.id)] = function.has(Usage::Created) || function.has(Usage::Destroyed) ||
                                      function.role == Role::Unlock || function.exports() ||
                                      changesMappings(function.id);
    return changes;
  }();

  struct Lock {
    TracedObject object;
    Word agentAddress = 0;
  };

  // Of virtual memory.
  struct MappedRange {
    ObjectId handle{};
    Word size = 0;
    Word offset = 0;
  };

  std::span<const TracedObject> changesOf(EventId event, const std::vector<TracedObject>& objects) const {
    return event == lastChange_ ? std::span(objects) : std::span<const TracedObject>();
  }
  TracedObject* lookUp(Type type, Word handle) { return const_cast<TracedObject*>(find(type, handle)); }
  TracedQueue* queueAt(Word handle) { return const_cast<TracedQueue*>(queue(handle)); }
  TracedSignal* signalAt(Word handle, EventId asOf = kNow) {
    return const_cast<TracedSignal*>(signal(handle, asOf));
  }

  // identity.cpp
  bool isLoaded(const TracedSymbol& symbol) const;
  const TracedMemory* findSymbol(Word address, Word bytes) const;
  void observeObjects(const NestedEvent& nested);
  void observeDescription(const Event& event);
  TracedObject& introduce(Type type, Word handle);
  void setOwner(TracedObject& object, Origin origin);
  void create(const OpenCall& call, Bytes outputs);
  void allocate(const TracedObject& memory);
  void lock(const OpenCall& call, Word agentAddress);
  void unlock(const OpenCall& call);
  void destroy(const OpenCall& call);
  void end(TracedObject& object);
  void describeQueue(const fb::QueueInfo& info, const Event& event);
  void describeCode(const fb::CodeObject& code);
  void startRuntime();

  // shares.cpp
  void share(const NestedEvent& returned);
  void observeMapping(const OpenCall& call);

  // packets.cpp
  void observeWork(const NestedEvent& nested);
  void observePacket(const NestedEvent& nested);
  void submit(TracedQueue& queue, const NestedEvent& nested);
  void deliver(TracedQueue& queue, const NestedEvent& nested);
  void observeMissed(const Event& event);
  void observeDeviceTime(const Event& event);
  void observeIndex(const OpenCall& call, Word result);
  void observeQueueSample(const NestedEvent& nested);
  void skipTo(TracedQueue& queue, Word index);
  void forgetQueue(Word handle);
  void dropSubmission(TracedQueue& queue);
  void dropSubmissions(TracedQueue& queue);

  // signals.cpp
  std::span<const Word> membersAwaitedBy(const ApiCall& call) const;
  void observeEntry(const NestedEvent& nested);
  void observeReturn(const NestedEvent& nested);
  void observeWrite(const OpenCall& call, const NestedEvent& returned);
  void observeAction(const OpenCall& call, const NestedEvent& returned);
  void observeCopyReturn(const OpenCall& call, bool succeeded);
  void observeCallback(const NestedEvent& nested);
  void observeSample(const NestedEvent& nested);
  void observeSweep(EventId sweep);
  void awaitSweep(Word handle, TracedSignal& signal);
  void forgetSignal(const TracedObject& object);

  // completion.cpp
  bool cannotPass(const Producer& later, const Producer& earlier) const;
  void addProducer(TracedWork& work, Word handle, const Producer& producer);
  void release(TracedSignal& signal, const std::deque<Producer>::iterator& position);
  void releaseAll(TracedSignal& signal);
  void releaseOverwritten(TracedSignal& signal);
  void decrement(Word handle, const TracedWork& work, const Producer& which);
  void decrement(TracedSignal& signal, const std::deque<Producer>::iterator& producer);
  void see(Word handle, std::int64_t value, EventId asOf);
  void prove(TracedSignal& signal, std::size_t index, bool isCertain);
  void proveOldest(TracedSignal& signal, bool isCertain) { prove(signal, 0, isCertain); }
  void proveDependency(Word handle, EventId work);
  void proveDependencies(const TracedCopy& copy);
  void finishCopy(CopyId id);
  void finish(TracedQueue& queue, TracedPacket& packet);
  void finishBefore(TracedQueue& queue, Word position);
  void start(TracedQueue& queue, Word position);
  void proveRead(TracedQueue& queue, Word readIndex);
  void presumeOldComplete(TracedQueue& queue);
  void proveUnloaded(const AddressRange& code);
  void drawConclusions();
  void settle() {
    if (!toProve_.empty() || !reachedZero_.empty()) drawConclusions();
  }

  Tracking tracking_;

  std::uint64_t lastId_ = 0;
  std::array<std::unordered_map<Word, TracedObject>, kTypeCount> objects_;  // Memory leaves when it is freed.
  std::array<Word, kTypeCount> ordinals_{};
  std::map<Word, TracedMemory> allocations_;
  std::map<Word, TracedSymbol> symbols_;
  std::multimap<Word, Lock> locks_;  // By the host's address. Locked ranges may overlap.
  std::multimap<Word, TracedMemory> lockedMemory_;
  Word longestLock_ = 0;
  std::multimap<ObjectId, TracedObject> parts_;  // The objects that end with a queue or an executable.
  std::multimap<ObjectId, AddressRange> code_;   // By executable.
  std::map<ObjectId, std::vector<TracedShare>> shares_;
  std::map<Word, MappedRange> mappings_;
  std::bitset<kFunctionIdLimit> wrapped_;
  bool hasPrivateObjects_ = false;
  EventId lastChange_ = kNow;
  std::vector<TracedObject> introduced_;
  std::vector<TracedObject> destroyed_;

  std::map<Word, TracedQueue> queues_;
  std::optional<TracedPacket> packet_;

  std::unordered_map<Word, TracedSignal> signals_;
  std::unordered_map<Word, std::vector<Word>> groups_;
  std::map<CopyId, TracedCopy> copies_;
  Word acceptedCopies_ = 0;
  std::map<Word, TracedHandler> handlers_;
  std::vector<Word> awaitingSweep_;
  EventId current_{};
  EventId lastSweep_{};
  std::vector<std::pair<Word, Word>> toProve_;  // Packets, by queue and position.
  std::vector<Word> reachedZero_;
};

// Without a state, handles are in hexadecimal.
std::string valueText(Type type, Word value, const TraceState* state);
std::string arrayText(Type type, Bytes elements, const TraceState* state = nullptr);

}  // namespace hsareplay::trace
