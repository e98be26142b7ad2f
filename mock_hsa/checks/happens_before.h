// Which of the device's work is certain to have ended before other work starts, in any schedule.
//
// Pieces of work are steps on chains, and each step of a chain follows the one before. An Order is a vector
// clock over those chains. The host is one further clock for all its threads together: what any thread has
// waited for comes before all that any thread submits later. Threads can synchronise through atomics, pipes
// and other processes, none of which the mock sees, so a clock for each thread would report races that are
// none.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "os/types.h"

namespace hsareplay::mock {

struct WorkStep {
  std::size_t chain = 0;
  Word number = 0;  // From 1.
};

// All that comes before some point.
struct WorkOrder {
  using Steps = std::map<std::size_t, Word>;  // The latest of each chain.

  Word hostTime = 0;  // What the host had learnt of by then is included, and need not be among the steps.
  Steps steps{};
  // Steps that wait for something unseen, such as a value in memory. Anything may have come before those.
  Steps gates{};
};

class HappensBefore {
 public:
  WorkOrder now() const { return {hostTime_}; }

  void join(WorkOrder& into, const WorkOrder& other) const;
  // Makes a step that follows the order, and adds it to the order.
  WorkStep addStep(WorkOrder& order);
  bool precedes(const WorkStep& step, const WorkOrder& order) const;

  // The host has learnt that all of that work has ended.
  void learn(const WorkOrder& order);

  // Work that was submitted at a time, and that will be compared with others only when it starts.
  void expect(Word hostTime) { expected_.insert(hostTime); }
  void stopExpecting(Word hostTime) { expected_.erase(expected_.find(hostTime)); }
  bool precedesAllToCome(const WorkStep& step) const { return isKnownAt(step, horizon()); }

 private:
  struct Chain {
    struct Known {
      Word number;
      Word hostTime;
    };

    Word last = 0;
    std::deque<Known> known{};  // Both rise.
  };

  Word horizon() const { return expected_.empty() ? hostTime_ : *expected_.begin(); }
  bool isKnownAt(const WorkStep& step, Word hostTime) const;
  std::size_t chainThatFollows(const WorkOrder& order);

  Word hostTime_ = 0;
  std::vector<Chain> chains_;
  std::deque<std::size_t> endedChains_;  // They had ended when they were listed.
  std::multiset<Word> expected_;
};

}  // namespace hsareplay::mock
