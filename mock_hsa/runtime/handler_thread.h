// The one thread that runs every asynchronous handler, as ROCr's does. A handler that blocks holds up all
// the others, and each runs some time after its condition came true, if that is still so.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <thread>

#include "mock_hsa/runtime/signal.h"

namespace hsareplay::mock {

class HandlerThread {
 public:
  explicit HandlerThread(Context& context) : context_(context) {}

  // An actor must not call this, because it cannot start a thread.
  void ensureStarted();
  void addHandler(const Expectation& expectation, hsa_amd_signal_handler handler, void* argument);

  // The function runs on the handler thread, without the runtime lock.
  void addFunction(const CallSite& registration, std::function<void()> function);
  // Queues the delivery of a GPU fault or queue error. ROCr does not ask the driver for these while it polls
  // a signal that has no interrupt event.
  void addDriverEvent(const CallSite& registration, std::function<void()> function);

  // Blocks until the handler thread has run a job that is queued now. On the handler thread itself, this
  // deadlocks, as in ROCr.
  void awaitTurn();
  // Whether the thread is running a handler or a function of the program's or a tool's.
  bool isInCallback() const { return record_ != nullptr && record_->handler; }

  // Waits for the handler that is running, if any. Must be called before destruction.
  void stop();

  void describe(protocol::HangSnapshot& snapshot) const;

 private:
  struct Handler final : SignalWatcher {
    Handler(HandlerThread& thread, const Expectation& expectation, hsa_amd_signal_handler function,
            void* argument)
        : thread(thread), expectation(expectation), function(function), argument(argument) {}
    void signalChanged() override { thread.markForCheck(*this); }

    HandlerThread& thread;
    Expectation expectation;
    Word serial = expectation.signal->serial;
    bool lacksEvent = expectation.signal->lacksEvent;
    bool canBeShared = expectation.signal->canBeShared;
    hsa_amd_signal_handler function;
    void* argument;
    CallSite registration;
    Watch watch{*this};
    bool needsCheck = false;
    std::list<Handler>::iterator place;
  };
  struct Job {
    CallSite registration;
    std::function<void()> function;
  };

  void watch(Handler& handler);
  void markForCheck(Handler& handler);
  void wake();
  void run();
  void sleep();
  void lookAtSharedSignals();
  void delay();
  void runJob(std::deque<Job>& jobs);
  void runIfSatisfied(Handler& handler);
  void describeUndeliveredFault(protocol::HangSnapshot& snapshot) const;

  Context& context_;
  std::list<Handler> handlers_;
  const Handler* current_ = nullptr;
  std::vector<Handler*> toCheck_;
  std::deque<Job> functions_;
  std::deque<Job> driverEvents_;
  Word withoutEvent_ = 0;
  Word onShareable_ = 0;  // Handlers whose signals another process may come to write.
  Backoff backoff_;
  pid_t startedIn_ = 0;
  const ThreadRecord* record_ = nullptr;
  bool stopping_ = false;
  Task* sleeper_ = nullptr;
  // For RocrBug::LateSleep: the thread has seen that there is nothing to do, and these came after that.
  bool fallingAsleep_ = false;
  std::vector<Handler*> unseen_;
  std::thread thread_;
};

}  // namespace hsareplay::mock
