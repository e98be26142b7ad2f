// Tells, while a process is being recorded, for how long it has been stuck.
//
// The capture library samples only while a thread waits in the runtime. A deadlock on host locks has no such
// thread, so this looks at the process from outside, and asks for samples when all of the program sleeps.
#pragma once

#include <chrono>
#include <set>

#include "trace/state/progress.h"

namespace hsareplay::capture {

class HangWatch {
 public:
  using Clock = std::chrono::steady_clock;

  explicit HangWatch(pid_t pid) : pid_(pid) {}

  void observe(const trace::Event& event);

  // Call it often. Returns whether the program's threads all sleep until another wakes them.
  bool look();

  Nanoseconds stuckFor() const { return meter_.withoutProgress(); }
  Clock::time_point lastProgress() const { return lastProgress_; }

 private:
  struct Thread {
    std::int32_t tid = 0;
    bool isProgram = false;
    bool runsHandlers = false;
  };

  pid_t pid_;
  trace::Nesting nesting_;
  std::uint64_t events_ = 0;
  trace::TraceState state_;
  trace::ProgressMeter meter_;
  trace::PerThread<Thread> threads_;
  bool progressed_ = false;
  bool sleeps_ = false;
  Clock::time_point lastProgress_ = Clock::now();
  Clock::time_point nextLook_;
  std::set<std::int32_t> running_;  // The threads that were running at the last look.
};

}  // namespace hsareplay::capture
