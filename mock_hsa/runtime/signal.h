// Signals. A handle is the address of an amd_signal_t, as in ROCr, and is reused as soon as it is free.
#pragma once

#include <hsa/amd_hsa_signal.h>

#include <deque>
#include <vector>

#include "mock_hsa/runtime/context.h"
#include "os/file.h"
#include "rocm/aql.h"

namespace hsareplay::mock {

using Value = std::int64_t;

// Told that a signal changed or was destroyed. It must only wake somebody, who looks later; by then the
// value may have changed again.
class SignalWatcher {
 public:
  virtual void signalChanged() = 0;

 protected:
  ~SignalWatcher() = default;
};

class Doorbell {
 public:
  virtual void ring(Word value) = 0;

 protected:
  ~Doorbell() = default;
};

struct Signal {
  amd_signal_t abi{};
  Word serial = 0;
  std::uint32_t generation = 0;  // How many signals have had this handle.
  bool alive = false;
  bool interrupts = true;
  bool lacksEvent = false;  // It wanted an interrupt event, and the driver had none left.
  bool exposed = false;     // The program has the value's address, and may store to it unseen.
  bool copied = false;      // It has been the completion signal of a copy that was profiled.
  bool lastWriteRaised = false;
  bool completedSinceWrite = false;
  std::uint32_t claims = 0;  // By unfinished packets and copies.
  Word ordinal = 0;          // Among the signals that were asked for, or of a doorbell's queue.
  std::optional<Word> recordedOrdinal;
  CallSite created;
  CallSite written;
  CallSite destroyed;
  Doorbell* doorbell = nullptr;
  std::vector<SignalWatcher*>* watchers = nullptr;

  void tellWatchers() const {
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

  // Whether a change could go untold, so that the watcher has to look by itself.
  bool needsPolling() const;

 private:
  SignalWatcher& watcher_;
  std::vector<Signal*> signals_;
};

// When to look again at memory that changes without notice: soon at first, then ever more rarely.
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

  Signal& create(Value value, bool interrupts);
  Signal& createDoorbell(Doorbell& doorbell, Word queueOrdinal);
  void destroy(Signal& signal);

  // Refuses a handle that names no living signal.
  Signal& get(Word handle) const;
  // The signal's memory, which a device goes on using whether or not the signal lives. Null if it is none.
  Signal* memoryOf(Word handle) const;

  static std::string nameOf(const Signal& signal);
  // `use` completes the sentence "... after it was destroyed".
  void reportUseAfterDestroy(const Signal& signal, const std::string& use, const CallSite& site) const;

  // The device will read or write it. A handle that is no signal's is ignored.
  void claim(Word handle) const;
  void release(Word handle) const;

  // By the calling thread.
  void write(Signal& signal, Value value);
  // What a device does when it has finished something.
  void complete(Word handle, Word startTime);

  struct Woken {
    std::optional<std::size_t> index;  // Nothing if the wait timed out.
    Value value;
  };
  // Blocks the calling thread. The timeout is in timestamp ticks.
  Woken waitAny(std::span<const Expectation> expectations, Word timeout);

 private:
  Signal& allocate(Value value);
  void change(Signal& signal, Value value);
  Signal* slots() const { return reinterpret_cast<Signal*>(arena_.start()); }

  Context& context_;
  Mapping arena_;
  std::deque<std::vector<SignalWatcher*>> watchers_;  // For each slot that has been used.
  std::vector<Signal*> free_;
  std::array<Word, 2> created_{};  // By the program, and by tools.
  Word living_ = 0;
  Word withEvent_ = 0;
};

}  // namespace hsareplay::mock
