// Runs a command whose processes are on the mock, and judges how it ends. A process that hangs or breaks the
// protocol says so and holds still, so that it can be looked at from outside.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "diagnosis/report.h"

namespace hsareplay::harness {

struct Supervised {
  std::vector<std::string> command;
  std::function<int()> body;  // In place of a command: what a fork of this process does.
  std::map<std::string, std::string> variables;
  protocol::Script script;
  std::optional<protocol::Schedule> schedule;  // Nothing for a free run.
  // A run that ends well before this dispatch, from 1, has not done what this option asks.
  std::pair<Word, std::string> awaitedDispatch;
  bool recordsDecisions = false;
  bool explains = true;  // Without, a finding has its verdict only.
  // A descriptor for its stdout and stderr. It then reads nothing either.
  std::optional<int> output;
  Word timeLimit = 0;    // In real nanoseconds; 0 for none.
  bool replays = false;  // The command is our own, and ends with the engine's notice.
  // For a runtime that cannot describe itself: adds to the report of a hang while its process holds still.
  std::function<void(diagnosis::Report&, pid_t)> diagnose;
  // Told of each hang or violation at once, as the command may go on for long after it.
  std::function<void(const diagnosis::Report&)> onFinding;
};

// The report is of the first finding, if there is one. Throws Error if the command cannot start.
diagnosis::Report supervise(const Supervised& supervised);

}  // namespace hsareplay::harness
