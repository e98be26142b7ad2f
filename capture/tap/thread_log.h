// A thread's part of the recording: its ring, who its calls belong to, and what the sampler may see of it.
//
// A POSIX signal handler may make a call in the middle of another. Such calls get a log of their own, and
// stand in the trace as those of a further thread, which is also how they relate to the interrupted call.
#pragma once

#include <list>

#include "capture/ring_producer.h"
#include "rocm/api/symbol_iteration.h"
#include "trace/format/detail.h"

namespace hsareplay::capture {

using trace::Kind;
using trace::Origin;

// Written by its thread alone, so it needs no atomic update.
class Gauge {
 public:
  Word get() const { return value_.load(std::memory_order_relaxed); }
  void set(Word value) { value_.store(value, std::memory_order_relaxed); }
  void add(Word amount) { set(get() + amount); }

 private:
  std::atomic<Word> value_{0};
};

// Gives a variable a value for as long as it lives.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), outer_(std::exchange(variable, std::move(value))) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = outer_; }

 private:
  T& variable_;
  T outer_;
};

// The call that the upper tap has handed to the tools, by which the lower tap knows it again.
struct Forward {
  const Function* function = nullptr;
  Args args{};
  Origin origin = Origin::Program;
  Word queue = 0;  // If it is a doorbell or an index of one.
};

// An iteration over symbols whose callbacks and queries are not recorded one by one.
struct FoldedIteration {
  trace::Tap tap;
  Word queries = 0;
};

inline constexpr Word kSeveralSignals = ~Word{0};

struct ThreadLog;

// The part of a log that only its own thread uses, and that the next thread does not inherit.
struct ThreadState {
  Buffer scratch;

  // Whether a call made now comes from inside another one, and if not, whose code is running.
  bool insideCall = false;
  Origin origin = Origin::Program;

  bool insideRuntime = false;  // Beneath the lower tap.
  bool probing = false;
  Forward forward;

  // The thread is changing this log, and calls nothing meanwhile. Any call that arrives is a signal
  // handler's.
  bool isWriting = false;
  bool ringsDoorbell = false;
  // The log whose call was interrupted, if this one is for signal handlers.
  const ThreadLog* interrupted = nullptr;

  bool unloadedRuntime = false;

  Word symbolCallbacks = 0;  // Those that were recorded.
  FoldedIteration* folded = nullptr;
};

struct ThreadLog : ThreadState {
  RingProducer ring;
  std::atomic<trace::ThreadId> id{};

  // Whether a query of a symbol that arrives at this tap now is only counted.
  bool foldsQuery(trace::Tap tap) const {
    if (folded != nullptr && folded->tap == tap) ++folded->queries;
    return folded != nullptr;
  }

  Gauge openCalls;
  Gauge actions;
  Gauge polls;
  Gauge awaitedSignal;  // Or kSeveralSignals.

  [[gnu::always_inline]] void setWriting(bool value) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    isWriting = value;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  // Needs `isWriting`.
  [[gnu::always_inline]] void append(Kind kind, Origin from, FunctionId function, std::span<const Word> words,
                                     Bytes data, trace::Tap tap) {
    ring.append(
        trace::RecordHeader::of(kind, from, tap, function, id.load(std::memory_order_relaxed), words.size(),
                                data.size()),
        words, data,
        trace::isSpan(kind) || (kind == Kind::Return && describe(function).role == Role::LoadReadIndex));
  }

  [[gnu::always_inline]] void write(Kind kind, Origin from, FunctionId function, std::span<const Word> words,
                                    Bytes data = {}, trace::Tap tap = trace::Tap::Upper) {
    setWriting(true);
    append(kind, from, function, words, data, tap);
    setWriting(false);
  }

  // Whether a call that this log's signal handler has interrupted may hold a queue's lock.
  bool mayInterruptDoorbell() const {
    for (const ThreadLog* outer = interrupted; outer != nullptr; outer = outer->interrupted) {
      if (outer->ringsDoorbell || outer->probing) return true;
    }
    return false;
  }

  // Runs work of the capture library's own that may throw. If it throws, recording stops and the caller goes
  // on, so that no exception reaches the program or the runtime. `work` must not make the program's call or
  // run its callback: that way each runs exactly once, and the program's own exceptions pass untouched.
  template <class Work>
  void guard(Work work) const {
    try {
      work();
    } catch (const std::exception& error) {
      if (ring.pool() != nullptr) ring.pool()->stop(error);
    }
  }

  bool isRecording() const { return ring.pool() != nullptr && !ring.pool()->stopped(); }

  template <class Fact>
  void writeDetail(Origin from, const Fact& fact, trace::Tap tap = trace::Tap::Upper) {
    guard([&] { write(Kind::Detail, from, FunctionId::None, {}, trace::packDetail(fact), tap); });
  }
};

// The logs of one process's threads, and the ring file under them. A thread's first call may be a signal
// handler's, so getting a log takes no lock and no allocation.
class ThreadLogs {
  struct Attached;

 public:
  // While this exists, the calling thread's log is the one for signal handlers that interrupt `interrupted`.
  class InSignalHandler;

  // Throws Error.
  explicit ThreadLogs(File ringFile);

  // The calling thread's. Its first use claims a ring, which is reused after the thread ends. Never throws.
  ThreadLog& current() {
    // A thread_local variable of a library that was loaded with dlopen is allocated at its first use.
    auto* attached = static_cast<Attached*>(pthread_getspecific(key_));
    return attached != nullptr ? *attached : attach();
  }

  // Of another thread's log, the visitor may read only the id and the gauges.
  template <class Visitor>
  void forEach(Visitor visit) {
    for (std::size_t slot = 0; slot < kSlots && states_[slot] != SlotState::Unused; ++slot) {
      if (states_[slot] == SlotState::Attached) visit(slots()[slot]);
    }
  }

  // In the child of a fork, where the rings are not mapped. Whatever it logs from now on is dropped.
  void abandonAfterFork();
  // Whether the recorder wants sweeps even while no thread is in the runtime.
  bool sweepsAreWanted() const;
  bool awaitsWriter() const { return pool_.hasWaitingThreads(); }
  bool abandoned() const { return abandoned_; }
  void stop(const std::exception& error) { pool_.stop(error); }

 private:
  static constexpr std::size_t kSlots = trace::RingFileHeader::kMaxRings;
  enum class SlotState : std::uint8_t { Unused, Changing, Attached, Free };

  struct Attached : ThreadLog {
    ThreadLogs* owner = nullptr;  // Null if the log is in no slot.
    Attached* forHandlers = nullptr;
    int destructorRounds = 0;
  };

  Attached* slots() const { return reinterpret_cast<Attached*>(slots_.start()); }
  ThreadLog& attach();
  // Null if there is none to be had. POSIX signals must be blocked.
  Attached* takeSlot(const char* threadName);
  void release(Attached& attached);
  static void detach(void* attached);

  File file_;
  ino_t inode_;
  Mapping mapping_;
  RingPool pool_;
  // A slot keeps its log and its ring from one thread to the next.
  Mapping slots_;
  std::array<std::atomic<SlotState>, kSlots> states_{};
  pthread_key_t key_{};
  bool abandoned_ = false;
  std::atomic<std::uint32_t> nextId_ = 0;
};

class ThreadLogs::InSignalHandler {
 public:
  InSignalHandler(ThreadLogs& logs, ThreadLog& interrupted);
  InSignalHandler(const InSignalHandler&) = delete;
  InSignalHandler& operator=(const InSignalHandler&) = delete;
  ~InSignalHandler() { pthread_setspecific(logs_.key_, &interrupted_); }

 private:
  ThreadLogs& logs_;
  Attached& interrupted_;
  Attached withoutRing_;
};

}  // namespace hsareplay::capture
