// Runs a command whose processes are on the mock, and judges how it ends. A process that hangs or breaks the
// protocol says so and holds still, so that it can be looked at from outside.
#pragma once

#include <sys/types.h>

#include <functional>

#include "diagnosis/report.h"
#include "os/process/child_process.h"
#include "protocol/run_file.h"

namespace hsareplay::harness {

struct Supervised {
  std::vector<std::string> command;
  std::function<int()> body;  // In place of a command: what a fork of this process does.
  Variables variables;
  protocol::Launch launch;
  // For a replayed job: the file that the launch names for its machines, and the ranks that have no trace.
  std::shared_ptr<const File> machines;
  std::vector<std::uint32_t> missingRanks;
  std::optional<protocol::Schedule> schedule;  // Nothing for a free run.
  // A run that ends well before this dispatch, from 1, has not done what this option asks.
  std::pair<Word, std::string> awaitedDispatch;
  bool recordsDecisions = false;
  bool explains = true;  // If false, a finding has its verdict only.
  // A descriptor for the command's stdout and stderr. Its stdin is then /dev/null.
  std::optional<int> output;
  // In real nanoseconds; 0 for none.
  Word timeLimit = 0;
  // No process of the command outlives the run. With this, those that it leaves get a moment to end in order.
  bool letsLeftoversFinish = false;
  // For a runtime that cannot describe itself: adds to the report of a hang while its process holds still.
  std::function<void(diagnosis::Report&, pid_t)> diagnose;
  // Told of each hang or violation at once, as the command may go on for long after it.
  std::function<void(const diagnosis::Report&)> onFinding;
};

// How the command is started, once its run file is made.
ChildProcess::Options childOptionsOf(const Supervised& supervised, const protocol::RunFile& run);

// The report is of the first finding, if there is one. Processes that hang together make one finding. Throws
// Error if the command cannot start.
diagnosis::Report supervise(const Supervised& supervised);

}  // namespace hsareplay::harness
