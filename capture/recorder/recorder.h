// `hsareplay record`: runs a command, and writes a trace for each of its processes that initialises HSA.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace hsareplay::capture {

struct RecordOptions {
  std::vector<std::string> command;
  std::string directory = ".";
  std::vector<std::string> tools;                // For HSA_TOOLS_LIB. The last is the capture library.
  std::map<std::string, std::string> variables;  // For the command, beyond the recorder's own.

  bool copyPackets = false;
  bool takesStacks = true;
  std::string keepLast;  // A size, or empty.
  std::string contents;  // As trace::contentsText gives them.
  // Told of trouble as it happens. The command always runs on.
  std::function<void(const std::string&)> warn;

  // After this long without progress the traces are finished and the command is killed with all of its
  // descendants. 0 is never.
  std::chrono::nanoseconds hangTimeout{};
  // Called at that timeout for each stuck process, before the process is killed.
  std::function<void(const std::string& trace, pid_t process)> onHang;
};

struct RecordResult {
  int exitStatus = 0;
  bool timedOut = false;

  std::vector<std::string> traces;
  std::string whyNothing;  // If there are no traces.
};

// Returns when the command and every recorded process have ended. Throws Error if the command cannot start.
RecordResult record(const RecordOptions& options);

}  // namespace hsareplay::capture
