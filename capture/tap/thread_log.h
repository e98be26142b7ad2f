// A thread's part of the recording: its ring, who its calls belong to, and what the sampler may see of it.
#pragma once

#include <list>

#include "capture/ring_producer.h"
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

constexpr bool queriesSymbol(FunctionId id) {
  return id == FunctionId::hsa_executable_symbol_get_info || id == FunctionId::hsa_code_symbol_get_info;
}

inline constexpr Word kSeveralSignals = ~Word{0};

struct ThreadLog {
  RingProducer ring;
  trace::ThreadId id{};
  Buffer scratch;

  // Whether a call made now comes from inside another one, and if not, whose code is running.
  bool insideCall = false;
  Origin origin = Origin::Program;

  bool insideRuntime = false;  // Beneath the lower tap.
  bool probing = false;
  Forward forward;

  bool unloadedRuntime = false;

  Word symbolCallbacks = 0;  // Those that were recorded.
  FoldedIteration* folded = nullptr;

  // Whether a query of a symbol that arrives at this tap now is only counted.
  bool foldsQuery(trace::Tap tap) const {
    if (folded != nullptr && folded->tap == tap) ++folded->queries;
    return folded != nullptr;
  }

  Gauge openCalls;
  Gauge actions;
  Gauge polls;
  Gauge awaitedSignal;  // Or kSeveralSignals.

  [[gnu::always_inline]] void write(Kind kind, Origin from, FunctionId function, std::span<const Word> words,
                                    Bytes data = {}, trace::Tap tap = trace::Tap::Upper) {
    ring.append(trace::RecordHeader::of(kind, from, tap, function, id, words.size(), data.size()), words,
                data, kind == Kind::Return && describe(function).role == Role::LoadReadIndex);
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

// The logs of one process's threads, and the ring file under them.
class ThreadLogs {
 public:
  // Throws Error.
  explicit ThreadLogs(File ringFile);

  // The calling thread's. Its first use claims a ring, which goes back when the thread ends. Never throws.
  ThreadLog& current() { return tCurrent != nullptr ? *tCurrent : attach(); }

  template <class Visitor>
  void forEach(Visitor visit) {
    const std::lock_guard lock(mutex_);
    for (const Attached& attached : logs_) visit(attached.log);
  }

  // In the child of a fork, where the rings are not mapped. Whatever it logs from now on is dropped.
  void abandonAfterFork();
  // Whether the recorder wants sweeps even while no thread is in the runtime.
  bool sweepsAreWanted() const;
  bool abandoned() const { return abandoned_; }
  void stop(const std::exception& error) { pool_.stop(error); }

 private:
  struct Attached {
    ThreadLog log;
    ThreadLogs* owner = nullptr;
    int destructorRounds = 0;
  };

  ThreadLog& attach();
  ThreadLog& claimLog();
  static void detach(void* attached);

  static inline thread_local ThreadLog* tCurrent = nullptr;

  File file_;
  ino_t inode_;
  Mapping mapping_;
  RingPool pool_;
  pthread_key_t exitKey_{};
  bool abandoned_ = false;
  std::mutex mutex_;
  std::list<Attached> logs_;
  std::uint32_t nextId_ = 0;
};

}  // namespace hsareplay::capture
