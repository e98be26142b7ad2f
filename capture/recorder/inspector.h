// Runs a StackTaker on a thread of its own. A full ring holds the program up, so the recorder never waits for
// it until the recording ends.
#pragma once

#include <chrono>
#include <memory>

#include "capture/recorder/stack_taker.h"

namespace hsareplay::capture {

class Inspector {
 public:
  struct Findings {
    std::vector<Buffer> places;
    std::optional<fb::StacksT> stacks;
    Word silence = 0;         // The number that the stacks were asked for with.
    bool wasStopped = false;  // In place of stacks.
  };

  explicit Inspector(pid_t pid);
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  ~Inspector();

  void describe(Word address);
  // `silence` numbers the stretches without progress.
  void takeStacks(Word silence, KnownThreads threads);

  Findings collect();
  // False if work is left after that time.
  bool awaitIdle(std::chrono::nanoseconds most);

 private:
  struct Shared;

  void wake();

  std::shared_ptr<Shared> shared_;
  bool isStarted_ = false;
};

}  // namespace hsareplay::capture
