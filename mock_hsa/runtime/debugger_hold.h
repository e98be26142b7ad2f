// The hold that an attached debugger has on the device.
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
    restrain({});
  }

  void restrain(const Restraints& restraints) {
    restraints_ = restraints;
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

  // If so, the actor is woken when that may have changed.
  bool keepsRunning(Word kernel, Actor& actor) {
    return isAttached() &&
           parkIf(restraints_.stopsProgress || restraints_.kernels.contains(kernel) || hasTrapped(kernel),
                  actor);
  }
  bool keepsFromLaunching(Actor& actor) {
    return parkIf(restraints_.stopsProgress || restraints_.stopsLaunches, actor);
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
  Restraints restraints_;
  std::set<Word> trapped_;
  std::set<Word> dismissed_;
  std::vector<Actor*> parked_;
};

}  // namespace hsareplay::mock
