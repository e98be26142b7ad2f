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

  // Not for an actor.
  void ensureStarted();
  void addHandler(const Expectation& expectation, hsa_amd_signal_handler handler, void* argument);

  // The function runs outside the runtime, once the thread has been started.
  void addFunction(const CallSite& registration, std::function<void()> function);
  // Likewise, for news from the driver. ROCr does not ask for any while it polls a signal without an event.
  void addDriverEvent(const CallSite& registration, std::function<void()> function);

  // Until the thread has got round to something new, which it cannot if the calling thread is it.
  void awaitTurn();

  // Waits for the handler that is running, if any. Must be called before destruction.
  void stop();

  void describe(protocol::HangSnapshot& snapshot) const;

 private:
  struct Handler final : SignalWatcher {
    Handler(HandlerThread& thread, const Expectation& expectation, hsa_amd_signal_handler function,
            void* argument)
        : thread(thread),
          expectation(expectation),
          serial(expectation.signal->serial),
          lacksEvent(expectation.signal->lacksEvent),
          function(function),
          argument(argument) {}
    void signalChanged() override { thread.nominate(*this); }

    HandlerThread& thread;
    Expectation expectation;
    Word serial;
    bool lacksEvent;
    hsa_amd_signal_handler function;
    void* argument;
    CallSite registration;
    Watch watch{*this};
    bool nominated = false;
    std::list<Handler>::iterator place;
  };
  struct Job {
    CallSite registration;
    std::function<void()> function;
  };

  void watch(Handler& handler);
  void nominate(Handler& handler);
  void wake();
  void run();
  void sleep();
  void delay();
  void runJob(std::deque<Job>& jobs);
  void consider(Handler& handler);
  void describeUndeliveredFault(protocol::HangSnapshot& snapshot) const;

  Context& context_;
  std::list<Handler> handlers_;
  const Handler* current_ = nullptr;
  std::vector<Handler*> nominees_;
  std::deque<Job> functions_;
  std::deque<Job> driverEvents_;
  Word withoutEvent_ = 0;
  pid_t startedIn_ = 0;
  bool stopping_ = false;
  Task* sleeper_ = nullptr;
  // For RocrBug::LateSleep: the thread has seen that there is nothing to do, and these came after that.
  bool fallingAsleep_ = false;
  std::vector<Handler*> unseen_;
  std::thread thread_;
};

}  // namespace hsareplay::mock
