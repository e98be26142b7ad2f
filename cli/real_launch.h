// What a replay on real ROCr needs beyond one on the mock.
#pragma once

#include "cli/launch.h"

namespace hsareplay::cli {

// ROCr cannot say who waits for whom, so the replay is itself recorded, into a folder that lasts as long as
// this.
class RealLaunch {
 public:
  // Throws Error.
  explicit RealLaunch(harness::Supervised& supervised);
  RealLaunch(const RealLaunch&) = delete;
  RealLaunch& operator=(const RealLaunch&) = delete;
  ~RealLaunch();

  // For options that only the mock has. Throws Error.
  static void check(const RunOptions& options);

 private:
  void diagnose(diagnosis::Report& report, pid_t process) const;

  std::string folder_;
};

}  // namespace hsareplay::cli
