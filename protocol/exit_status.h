// The exit statuses of the command, and of a process that the mock ends.
#pragma once

#include <string_view>

namespace hsareplay {

inline constexpr int kExitFine = 0;
inline constexpr int kExitFinding = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitHang = 124;  // The status of timeout(1).

// `hsareplay run` passes on its command's status, unless the verdict, as a report names it, has its own.
constexpr int exitStatusOfRun(std::string_view verdict, int commandStatus) {
  if (verdict == "hang") return kExitHang;
  return verdict == "violation" || verdict == "diverged" ? kExitFinding : commandStatus;
}

}  // namespace hsareplay
