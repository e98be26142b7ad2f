// The supervisor's side of mock_hsa/screening.h.
#pragma once

#include <optional>

#include "replay/shared_schedule.h"
#include "trace/child.h"

namespace hsareplay::replay {

class Screener {
 public:
  // Starts the command. Throws Error.
  explicit Screener(const Supervised& supervised);
  Screener(const Screener&) = delete;
  Screener& operator=(const Screener&) = delete;
  ~Screener();

  // Only the verdict, which is Ok or Failed, and what tells one run from another. Nothing if the command
  // cannot be forked, or no longer.
  std::optional<Report> run(const mock::Schedule& schedule);

  int interruptedBy() const { return child_.endingSignal(); }

 private:
  bool awaitReady();

  const trace::Word timeLimit_;
  const mock::RunFile run_;
  const SharedSchedule schedule_;
  trace::Child child_;
  bool serves_ = true;
};

}  // namespace hsareplay::replay
