// How an attached debugger stops the device.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "mock_hsa/ports/debug_port.h"
#include "mock_hsa/scheduler/scheduler.h"

namespace hsareplay::mock {

class DebuggerHold {
 public:
  explicit DebuggerHold(Scheduler& scheduler) : scheduler_(scheduler) {}

  bool isAttached() const { return notifier_ >= 0; }
  void attach(int notifier) { notifier_ = notifier; }
  void detach() {
    notifier_ = -1;
    trapped_.clear();
    applyStops({});
  }

  void applyStops(const DebuggerStops& stops) {
    stops_ = stops;
    wakeAll();
  }

  void trap(Word kernel) {
    if (!isAttached()) return;
    trapped_.insert(kernel);
    [[maybe_unused]] const ssize_t written = ::write(notifier_, "+", 1);
  }
  bool hasTrapped(Word kernel) const { return trapped_.contains(kernel); }
  void release(Word kernel, bool delivered) {
    if (trapped_.erase(kernel) > 0 && !delivered) dismissed_.insert(kernel);
    wakeAll();
  }
  bool takeDismissal(Word kernel) { return dismissed_.erase(kernel) > 0; }

  // Whether the debugger keeps the kernel from completing. If it does, the actor is woken when that may have
  // changed.
  bool keepsRunning(Word kernel, Actor& actor) {
    return isAttached() &&
           parkIf(stops_.stopsProgress || stops_.kernels.contains(kernel) || hasTrapped(kernel), actor);
  }
  bool keepsFromLaunching(Actor& actor) {
    return parkIf(stops_.stopsProgress || stops_.stopsLaunches, actor);
  }
  void forget(Actor& actor) { std::erase(parked_, &actor); }

  bool isAnnounced = false;

 private:
  bool parkIf(bool condition, Actor& actor) {
    if (condition && std::ranges::count(parked_, &actor) == 0) parked_.push_back(&actor);
    return condition;
  }
  void wakeAll() {
    for (Actor* actor : std::exchange(parked_, {})) scheduler_.wake(*actor);
  }

  Scheduler& scheduler_;
  int notifier_ = -1;
  DebuggerStops stops_;
  std::set<Word> trapped_;
  std::set<Word> dismissed_;
  std::vector<Actor*> parked_;
};

}  // namespace hsareplay::mock
