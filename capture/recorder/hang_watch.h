// Watches a process while it is being recorded. It tells for how long the process has been stuck, and adds
// what only an outsider can see to the trace: the places of the spans, and the stacks of a silent process.
//
// The capture library samples only while a thread waits in the runtime. A deadlock on host locks has no such
// thread, so this also asks for samples when all of the program sleeps.
#pragma once

#include <unordered_set>

#include "capture/recorder/inspector.h"
#include "trace/state/progress.h"

namespace hsareplay::capture {

class HangWatch {
 public:
  struct Options {
    pid_t pid = 0;  // 0 if the process has no id in our namespace.
    bool takesStacks = true;
    Nanoseconds timeout = 0;  // After which a stuck process will be ended. 0 is never.
  };

  explicit HangWatch(const Options& options) : options_(options), inspector_(options.pid) {}

  void observe(const trace::Event& event);

  // Call it after each drain. Returns details for the trace.
  std::vector<Buffer> look();
  // The process is about to be ended, so its stacks are taken once more.
  void prepareEnding();
  // Waits briefly for what is still being found out.
  std::vector<Buffer> finish();

  bool wantsSweeps() const;
  Nanoseconds stuckFor() const;
  Nanoseconds silence() const { return silence_; }

 private:
  struct Thread {
    std::int32_t tid = 0;
    bool isProgram = false;
    bool runsHandlers = false;
    bool isInHandler = false;
    bool shutsDown = false;
    Span span;                 // The HIP call that it is in.
    Word polledInSilence = 0;  // The number of the last one.
  };

  void observeSpan(const trace::Event& event);
  void beginSilence();
  KnownThreads knownThreads() const;
  bool programSleeps();
  void judgeBy(const fb::StacksT& stacks);
  std::vector<Buffer> collect();
  Buffer packStacks(fb::StacksT stacks) const;

  const Options options_;
  Inspector inspector_;
  trace::Nesting nesting_;
  std::uint64_t events_ = 0;
  trace::TraceState state_;
  trace::ProgressMeter meter_;
  trace::PerThread<Thread> threads_;
  std::unordered_set<Word> sites_;
  Word lastSite_ = 0;
  std::unordered_set<Word> queuedCallbacks_;  // The registrations of streams' callbacks that have not run.

  bool progressed_ = true;
  Nanoseconds lastLook_ = 0;
  Word silences_ = 0;
  Word silencesWithStacks_ = 0;
  // The rest describes the present silence.
  Nanoseconds silence_ = 0;
  Nanoseconds nextCheck_ = 0;
  Nanoseconds nextStacks_ = 0;
  bool hasSweep_ = false;
  bool hasStacks_ = false;
  bool sleeps_ = false;
  Nanoseconds asleepFor_ = 0;
  bool isDeadEnd_ = false;
  Nanoseconds deadEndSince_ = 0;
  bool mayGoOn_ = false;         // The stacks show a thread that could end the silence.
  Nanoseconds sweptInVain_ = 0;  // The time that sweeps covered only because the program seemed stuck.
  bool isEnding_ = false;
  std::set<std::int32_t> running_;  // The threads that were running at the last check.
};

}  // namespace hsareplay::capture
