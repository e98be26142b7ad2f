// The supervisor's side of protocol/fork_server.h.
#pragma once

#include <optional>

#include "harness/supervision/shared_schedule.h"
#include "os/process/child_process.h"

namespace hsareplay::harness {

class ForkClient {
 public:
  // Starts the command. Throws Error.
  explicit ForkClient(const Supervised& supervised);
  ForkClient(const ForkClient&) = delete;
  ForkClient& operator=(const ForkClient&) = delete;
  ~ForkClient();

  // Only the verdict, which is Ok or Failed, and what tells one run from another. Nothing if the command
  // cannot be forked, or no longer.
  std::optional<diagnosis::Report> run(const protocol::Schedule& schedule);

  int interruptedBy() const { return child_.endingSignal(); }

 private:
  bool awaitReady();

  const Word timeLimit_;
  const protocol::RunFile run_;
  const SharedSchedule schedule_;
  Child child_;
  bool serves_ = true;
};

}  // namespace hsareplay::harness
