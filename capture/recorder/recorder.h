// `hsareplay record`: runs a command, and writes a trace for each of its processes that initialises HSA.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace hsareplay::capture {

struct RecordOptions {
  std::vector<std::string> command;
  std::string directory = ".";
  std::string captureLibrary;
  bool copyPackets = false;
  // Told of trouble as it happens. The command always runs on.
  std::function<void(const std::string&)> warn;
};

struct RecordResult {
  int exitStatus = 0;
  std::vector<std::string> traces;
  std::string whyNothing;  // If there are no traces.
};

// Returns when the command and every recorded process have ended. Throws Error if the command cannot start.
RecordResult record(const RecordOptions& options);

}  // namespace hsareplay::capture
