// Ways to choose which task runs next, each a function of a seed. Threads and the device's parts are tasks
// alike.
//
// Random   tosses coins, with odds that the seed draws. It finds what needs fine interleaving.
// PCT      runs the task of the highest priority, and demotes the running one at a few random points.
//          It finds what needs one task to be held back for long (Burckhardt et al., ASPLOS 2010).
// POS      draws a new priority for each step, and for those that compete with it for an object. It spreads
//          runs over orders that really differ (Yuan et al., CAV 2018).
// Naps     is Random, with threads put to sleep now and then. It finds what a sleep or a kernel's duration
//          usually hides.
#pragma once

#include <memory>

#include "mock_hsa/scheduler/random_policy.h"
#include "mock_hsa/scheduler/task_sets.h"
#include "protocol/schedule.h"

namespace hsareplay::mock {

class Policy {
 public:
  virtual ~Policy() = default;

  // Returns null if `running` is to go on. `running` is null when a thread has blocked, and then a task must
  // be chosen. At least one of the sets has a task.
  virtual Task* next(Task* running, const ReadySet& threads, const ReadySet& actors) = 0;
  // How long the running thread is to sleep here.
  virtual Nanoseconds nap() { return 0; }

  RandomPolicy random;

 protected:
  explicit Policy(std::uint64_t seed) : random(seed) {}
};

std::unique_ptr<Policy> makePolicy(protocol::Strategy strategy, std::uint64_t seed);

}  // namespace hsareplay::mock
