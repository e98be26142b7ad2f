// The supervisor's side of protocol/fork_server.h.
#pragma once

#include <optional>

#include "harness/supervision/supervisor.h"

namespace hsareplay::harness {

class ForkClient {
 public:
  // Starts the command, which needs a time limit so that it ends with this object. Throws Error.
  explicit ForkClient(const Supervised& supervised);

  // The report has only the verdict, which is Ok or Failed, and what tells one run from another. Nothing if
  // the command cannot be forked, or no longer.
  std::optional<diagnosis::Report> run(const protocol::Schedule& schedule);

  int interruptedBy() const { return child_.endingSignal(); }

 private:
  bool awaitReady();

  const Word timeLimit_;
  const protocol::RunFile run_;
  ChildProcess child_;
  bool serves_ = true;
};

}  // namespace hsareplay::harness
