// Signals. A handle is the address of an amd_signal_t, as in ROCr, and is reused as soon as it is free.
//
// A signal that can be shared lies across the end of a page, which only its amd_signal_t is in. Exporting or
// attaching the signal replaces that page with a shared one, and the rest of the signal stays private.
#pragma once

#include <hsa/amd_hsa_signal.h>

#include <deque>
#include <vector>

#include "mock_hsa/runtime/context.h"
#include "mock_hsa/scheduler/pending_wakes.h"
#include "os/file.h"
#include "rocm/aql.h"

namespace hsareplay::mock {

class Queue;

using Value = std::int64_t;

// Returns the old value of a signal or an index. The runtime lock does not keep a POSIX signal handler out.
template <class T>
T writeAtomically(volatile T& value, Role role, T operand, T expected) {
  T old = __atomic_load_n(&value, __ATOMIC_RELAXED);
  const auto after = [&] {
    return static_cast<T>(valueAfterWrite(role, static_cast<Word>(old), static_cast<Word>(operand),
                                          static_cast<Word>(expected)));
  };
  while (!__atomic_compare_exchange_n(&value, &old, after(), false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
  }
  return old;
}

// Notified when a signal changes or is destroyed. It must only wake a task, which reads the value later; by
// then the value may have changed again.
class SignalWatcher {
 public:
  virtual void signalChanged() = 0;

 protected:
  ~SignalWatcher() = default;
};

struct Signal {
  amd_signal_t abi{};
  Word serial = 0;
  bool alive = false;
  bool interrupts = false;
  bool lacksEvent = false;  // The driver had no interrupt event left for this signal.
  bool exposed = false;     // The program has the value's address, and may store to it unseen.
  bool copied = false;      // It has been the completion signal of a copy that was profiled.
  bool canBeShared = false;
  bool isShared = false;  // Another process may have it, and write it unseen.
  bool isAttached = false;
  bool lastWriteRaised = false;
  bool completedSinceWrite = false;
  std::uint32_t claims = 0;  // How many unfinished packets and copies name the signal.
  Word ordinal = 0;          // Its number among the created signals, or the number of a doorbell's queue.
  std::optional<Word> recordedOrdinal;
  CallSite created;
  CallSite written;
  CallSite destroyed;
  Queue* doorbellOf = nullptr;
  Word leftToRing = 0;  // One more than the highest value that a doorbell got without the runtime lock.
  std::vector<SignalWatcher*>* watchers = nullptr;

  void notifyWatchers() const {
    for (SignalWatcher* watcher : *watchers) watcher->signalChanged();
  }

  Word handle() const { return toWord(this); }
  Value value() const { return __atomic_load_n(&abi.value, __ATOMIC_ACQUIRE); }
};

// Watches some signals for as long as it lives, or until it is cleared.
class Watch {
 public:
  explicit Watch(SignalWatcher& watcher) : watcher_(watcher) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { clear(); }

  void add(Signal& signal);
  void clear();

  // Whether a signal can change without notice, so that the watcher has to poll.
  bool needsPolling() const;

 private:
  SignalWatcher& watcher_;
  std::vector<Signal*> signals_;
};

// The delay before the next poll of memory that changes without notice. It grows with each poll.
class Backoff {
 public:
  Nanoseconds next() { return std::exchange(delay_, std::min(delay_ + delay_ / 2, kLongest)); }
  void reset() { delay_ = kShortest; }

 private:
  static constexpr Nanoseconds kShortest = 1000;
  static constexpr Nanoseconds kLongest = 5'000'000;
  Nanoseconds delay_ = kShortest;
};

struct Expectation {
  Signal* signal;
  Condition condition;
  Value operand;
};

class Signals {
 public:
  explicit Signals(Context& context);
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  Signal& create(Value value, bool interrupts);
  // As create(), with HSA_AMD_SIGNAL_IPC.
  Signal& createShareable(Value value);
  // The signal must be one that can be shared.
  const SharedBuffer& share(Signal& signal, Word ownerNode);
  Signal& attach(std::shared_ptr<SharedBuffer> buffer);
  void listShared(std::vector<protocol::HangSnapshot::Shared>& list) const;
  Signal& createDoorbell(Queue& queue, Word queueOrdinal);
  void destroy(Signal& signal);

  // Refuses a handle that names no living signal.
  Signal& get(Word handle) const;
  // The signal's memory, which a device goes on using after the signal is destroyed. Null if the handle never
  // was a signal's.
  Signal* memoryOf(Word handle) const;

  static std::string nameOf(const Signal& signal);
  // `use` completes the sentence "... after it was destroyed".
  void reportUseAfterDestroy(const Signal& signal, const std::string& use, const CallSite& site) const;

  // Counts a use by a packet or copy. A handle that is no signal's is ignored.
  void claim(Word handle) const;
  void release(Word handle) const;

  // A host store or other atomic operation, made by the calling thread. Returns the old value.
  Value write(Signal& signal, Value operand, Role role = Role::Store, Value expected = 0);
  // The same from a POSIX signal handler, also for a doorbell. Watchers hear of it only in catchUp().
  Value writeWithoutLock(Signal& signal, Value operand, Role role, Value expected);
  void catchUp(const std::function<void(Signal& doorbell, Word value)>& ring);
  // Decrements the signal and writes its timestamps, as a device does when work ends.
  void complete(Word handle, Word startTime);

  struct Woken {
    std::optional<std::size_t> index;  // Nothing if the wait timed out.
    Value value;
  };
  // Blocks the calling thread. The timeout is in timestamp ticks.
  Woken waitAny(std::span<const Expectation> expectations, Word timeout);

 private:
  // Places for signals, at equal distances. A POSIX signal handler may look one up without the runtime lock.
  class Slots {
   public:
    Slots(Word stride, Word offset) : stride_(stride), offset_(offset) {}

    void reserve(std::size_t bytes);
    Signal& take();
    void giveBack(Signal& signal) { free_.push_back(&signal); }
    std::size_t used() const { return used_; }
    Signal& operator[](std::size_t index) const { return *toPointer<Signal>(first_ + index * stride_); }
    // The stride comes again, as a constant, because every signal operation divides by it.
    template <Word Stride>
    bool has(Word handle) const {
      const Word end = used_ * Stride;
      return end != 0 && handle - first_ < end && (handle - first_) % Stride == 0;
    }

   private:
    Word stride_;
    Word offset_;
    Word first_ = 0;
    Mapping arena_;
    std::deque<std::vector<SignalWatcher*>> watchers_;  // For each slot that has been used.
    std::atomic<std::size_t> used_ = 0;
    std::vector<Signal*> free_;
  };
  static constexpr Word kShareableStride = 2 * kPageBytes;
  static constexpr Word kShareableOffset = kPageBytes - sizeof(amd_signal_t);

  Signal& allocate(Slots& slots, Value value);
  Signal& createIn(Slots& slots, Value value, bool interrupts);
  void listenToPeers();
  void unshare(Signal& signal);
  void noteWrite(Signal& signal, Value old, Value value);

  Context& context_;
  std::map<Word, std::shared_ptr<SharedBuffer>> buffers_;  // By handle. They outlive the slots' mappings.
  Slots plain_{sizeof(Signal), 0};
  Slots shareable_{kShareableStride, kShareableOffset};
  PendingWakes writtenWithoutLock_;
  std::array<Word, 2> created_{};  // By the program, and by tools.
  Word living_ = 0;
  Word withEvent_ = 0;
};

}  // namespace hsareplay::mock
