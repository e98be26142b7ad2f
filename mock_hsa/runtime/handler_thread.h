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

  void addHandler(const Expectation& expectation, hsa_amd_signal_handler handler, void* argument);
  // The function runs outside the runtime.
  void addFunction(std::function<void()> function);

  // Waits for the handler that is running, if any. Must be called before destruction.
  void stop();

 private:
  struct Handler final : SignalWatcher {
    Handler(HandlerThread& thread, const Expectation& expectation, hsa_amd_signal_handler function,
            void* argument)
        : thread(thread),
          expectation(expectation),
          serial(expectation.signal->serial),
          function(function),
          argument(argument) {}
    void signalChanged() override { thread.nominate(*this); }

    HandlerThread& thread;
    Expectation expectation;
    Word serial;
    hsa_amd_signal_handler function;
    void* argument;
    Watch watch{*this};
    bool nominated = false;
    std::list<Handler>::iterator place;
  };

  void nominate(Handler& handler);
  void ensureStarted();
  void wake();
  void run();
  void consider(Handler& handler);

  Context& context_;
  std::list<Handler> handlers_;
  std::vector<Handler*> nominees_;
  std::deque<std::function<void()>> functions_;
  bool started_ = false;
  bool stopping_ = false;
  Task* sleeper_ = nullptr;
  std::thread thread_;
};

}  // namespace hsareplay::mock
