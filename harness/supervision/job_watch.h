// Judges whether all processes of a free run are stuck together.
//
// A process that waits for another cannot tell whether that one will ever answer. Those that use the runtime
// post their standing on a board. The others, such as launchers, are looked at through /proc. If one process
// is stuck and none could still help it, those on the board are asked to report a hang.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "protocol/stall_board.h"

namespace hsareplay::harness {

class JobWatch {
 public:
  static constexpr std::chrono::milliseconds kInterval{100};

  // `hangTimeout` is the user's, or 0.
  JobWatch(protocol::StallBoard& board, Nanoseconds hangTimeout) : board_(board), hangTimeout_(hangTimeout) {}

  // `command` is its first process. It does nothing if it is called too soon.
  void look(pid_t command);

 private:
  // A process that is not on the board, since it last did some work.
  struct Bystander {
    Nanoseconds quietSince = 0;
    Nanoseconds cpuTime = 0;
    Word wakeUps = 0;
    unsigned looksWithWakeUps = 0;
    bool ran = false;
  };
  // A process whose main thread has been found at one place in MPI, which waits by polling.
  struct Spinner {
    std::vector<std::string> place;
    Nanoseconds since = 0;
    Nanoseconds lookedAt = 0;
  };

  bool isPassive(pid_t process, Nanoseconds patience);
  bool waitsInMpi(pid_t process, Nanoseconds patience);

  protocol::StallBoard& board_;
  const Nanoseconds hangTimeout_;
  Nanoseconds now_ = 0;
  Nanoseconds sinceLastLook_ = 0;
  Nanoseconds nextLook_ = 0;
  std::map<pid_t, Bystander> bystanders_;
  std::map<pid_t, Spinner> spinners_;
};

}  // namespace hsareplay::harness
