// What every part of the mock shares, and how a part refuses a call.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <xxhash.h>

#include <deque>
#include <optional>

#include "mock_hsa/runtime/debugger_hold.h"
#include "mock_hsa/runtime/injector.h"
#include "mock_hsa/runtime/shared_buffer.h"
#include "mock_hsa/runtime/test_hold.h"
#include "mock_hsa/runtime/thread_record.h"
#include "protocol/process_result.h"

namespace hsareplay::mock {

class Playback;

// Thrown from anywhere below an API function, whose result it becomes.
struct Refusal {
  hsa_status_t status;
};

inline constexpr auto kInvalidPool = static_cast<hsa_status_t>(HSA_STATUS_ERROR_INVALID_MEMORY_POOL);

inline void require(bool condition, hsa_status_t otherwise = HSA_STATUS_ERROR_INVALID_ARGUMENT) {
  if (!condition) throw Refusal{otherwise};
}

// The kinds of event that go into the run's digest. Objects go in by serial number, never by address.
enum class DigestEvent : std::uint8_t {
  Call,
  SignalWrite,
  Doorbell,
  Launch,
  Completion,
  ReadIndex,
  Copy,
  Handler
};

// The protocol checker's rules, as reports name them.
namespace rule {
inline constexpr const char* kUseAfterDestroy = "use-after-destroy";
inline constexpr const char* kSignalInUse = "signal-in-use";
inline constexpr const char* kMalformedPacket = "malformed-packet";
inline constexpr const char* kRingOverrun = "ring-overrun";
inline constexpr const char* kDoorbellAhead = "doorbell-ahead";
inline constexpr const char* kInvalidCall = "invalid-call";
}  // namespace rule

// Outlives hsa_shut_down.
class Context {
 public:
  explicit Context(Scheduler& scheduler) : scheduler_(&scheduler) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  Scheduler& scheduler() const { return *scheduler_; }

  const protocol::Script& script() const { return script_; }
  void setScript(protocol::Script script);
  Injector& faults() { return faults_; }
  DebuggerHold& debugger() { return debugger_; }
  TestHold& test() { return test_; }
  SharedBuffers& sharedBuffers() { return sharedBuffers_; }

  protocol::RunCounters& counters() { return *counters_; }
  // Those of the whole command, once there is a supervisor.
  protocol::JobCounters& jobCounters() { return *jobCounters_; }
  void countJobInto(protocol::JobCounters& counters) { jobCounters_ = &counters; }
  // Counts into `counters` from now on. Earlier counts are not carried over.
  void countInto(protocol::RunCounters& counters);

  void note(DigestEvent what, Word a, Word b = 0, Word c = 0) {
    const std::array<Word, 4> words{static_cast<Word>(what), a, b, c};
    counters_->digest = XXH3_64bits_withSeed(words.data(), sizeof words, counters_->digest);
  }
  Word nextSerial() { return serials_++; }

  // The system's timestamp, at 1 GHz. It does not start at 0, which programs take for "not set".
  Word timestamp() const { return kFirstTimestamp + scheduler_->now(); }

  // The end is at least the start + 1, so a duration is never 0.
  Word endTimeAfter(Word start) const { return std::max(timestamp(), start + 1); }

  // An actor must not call this, because it runs on whichever thread steps it.
  ThreadRecord& thread() { return threadNumbered(scheduler_->currentThreadNumber()); }
  ThreadRecord& threadNumbered(std::uint32_t number) {
    if (lastThread_ == nullptr || lastNumber_ != number) [[unlikely]] {
      if (number >= threads_.size()) threads_.resize(number + 1);
      lastThread_ = &threads_[lastNumber_ = number];
    }
    return *lastThread_;
  }
  const std::deque<ThreadRecord>& threads() const { return threads_; }
  const CallSite& site() { return thread().call; }
  // The call that the thread is in has only looked at something.
  void poll() { scheduler_->poll(site().caller); }

  // False if checks are off or a violation is already known, so that callers can skip their checks.
  bool checksProtocol() const { return script_.checksProtocol && !violation_; }
  void reportViolation(protocol::Violation violation);
  const std::optional<protocol::Violation>& violation() const { return violation_; }

  // A tool or the runtime can keep the device busy for ever while the program gets nowhere. The scheduler
  // takes that for progress, so it is counted here.
  void noteProgramProgress() { idleActivity_ = 0; }
  void noteIdleActivity();
  bool isLivelocked() const { return livelocked_; }
  Nanoseconds idleSince() const { return idleSince_; }
  // The program's kernels that are running and will end by themselves.
  Word finiteKernels = 0;

  Playback* playback = nullptr;  // Null unless the run has --from.
  bool runsInRealTime = false;

  // For a process without a supervising thread. These are called with the runtime lock held, and never
  // return.
  std::function<void(const protocol::Violation&)> onViolation;
  std::function<void()> onLivelock;
  std::function<void(protocol::ProcessResult)> onDivergence;

  void awaitStall(bool hasNoRemedy);
  void interrupt();

 private:
  Scheduler* scheduler_;
  protocol::Script script_;
  Injector faults_;
  DebuggerHold debugger_{*scheduler_};
  TestHold test_{*scheduler_};
  SharedBuffers sharedBuffers_;
  protocol::RunCounters ownCounters_;
  protocol::RunCounters* counters_ = &ownCounters_;
  protocol::JobCounters ownJobCounters_;
  protocol::JobCounters* jobCounters_ = &ownJobCounters_;
  Word serials_ = 0;
  std::deque<ThreadRecord> threads_;
  ThreadRecord* lastThread_ = nullptr;
  std::uint32_t lastNumber_ = 0;
  std::optional<protocol::Violation> violation_;
  Word idleActivity_ = 0;
  Nanoseconds idleSince_ = 0;
  bool livelocked_ = false;
  Task* supervisor_ = nullptr;
  bool interrupted_ = false;
};

// While this exists, the thread runs a callback without the runtime lock. Its calls belong to whoever
// registered it.
struct InCallback {
  InCallback(Context& context, const CallSite& registration)
      : origin(context.thread().origin, registration.origin),
        handler(context.thread().handler, registration),
        unlocked(context.scheduler()) {}

  ScopedValue<Origin> origin;
  ScopedValue<CallSite> handler;
  RuntimeUnlock unlocked;
};

}  // namespace hsareplay::mock
