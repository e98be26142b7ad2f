// What a replay on real ROCr needs beyond one on the mock.
#pragma once

#include "harness/launch/launch_plan.h"
#include "os/temporary_folder.h"

namespace hsareplay::harness {

// ROCr cannot say who waits for whom, so the replay is itself recorded, into a folder that lasts as long as
// this object.
class RealLaunch {
 public:
  // Throws Error.
  explicit RealLaunch(Supervised& supervised);

  // For options that only the mock has. Throws Error.
  static void check(const RunOptions& options);

 private:
  void diagnose(diagnosis::Report& report, pid_t process) const;

  const TemporaryFolder folder_;
};

}  // namespace hsareplay::harness
