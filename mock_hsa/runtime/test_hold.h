// How the test kit pauses and steps the device and the handler thread.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "mock_hsa/ports/test_port.h"
#include "mock_hsa/scheduler/scheduler.h"

namespace hsareplay::mock {

class TestHold {
 public:
  explicit TestHold(Scheduler& scheduler) : scheduler_(scheduler) {}

  // Called by an actor that is about to complete work. If the device is held, returns true, and wakes the
  // actor when it may try again.
  bool parksCompletion(Actor& actor) {
    if (!holdsDevice_ || stepper_ != nullptr) return false;
    parked_.push_back(&actor);
    return true;
  }
  void forget(Actor& actor) { std::erase(parked_, &actor); }

  bool isWatched() const { return static_cast<bool>(onCompletion); }
  void tell(const Completion& completion) {
    onCompletion(completion);
    if (stepper_ != nullptr) scheduler_.wake(*std::exchange(stepper_, nullptr));
  }

  void holdDevice(bool holds) {
    holdsDevice_ = holds;
    if (!holds) wakeParked();
  }
  bool step() {
    holdsDevice_ = true;
    stepper_ = &scheduler_.currentThread();
    wakeParked();
    scheduler_.awaitStall();
    return std::exchange(stepper_, nullptr) == nullptr;
  }

  void settle() {
    constexpr Nanoseconds kQuiet = 1'000'000;
    for (;;) {
      const Nanoseconds end = scheduler_.now() + kQuiet;
      while (scheduler_.now() < end) scheduler_.sleepAsWork(end);
      if (scheduler_.endOfNaps() + kQuiet <= end) return;
    }
  }

  void holdHandlers(bool holds) {
    holdsHandlers_ = holds;
    if (!holds && handlerThread_ != nullptr) scheduler_.wake(*handlerThread_);
  }
  // The handler thread calls this before each handler.
  void awaitRelease() {
    for (; holdsHandlers_; handlerThread_ = nullptr) {
      handlerThread_ = &scheduler_.currentThread();
      scheduler_.blockUntilNeeded();
    }
  }

  void describe(protocol::HangSnapshot& snapshot) const {
    if (holdsDevice_) snapshot.notes.emplace_back("the test is holding the device");
    if (holdsHandlers_) snapshot.notes.emplace_back("the test is holding the handler thread");
  }

  std::function<void(const Completion&)> onCompletion;
  std::vector<TestKernel> kernels;

 private:
  void wakeParked() {
    for (Actor* actor : std::exchange(parked_, {})) scheduler_.wake(*actor);
  }

  Scheduler& scheduler_;
  bool holdsDevice_ = false;
  bool holdsHandlers_ = false;
  std::vector<Actor*> parked_;
  Task* stepper_ = nullptr;
  Task* handlerThread_ = nullptr;
};

}  // namespace hsareplay::mock
