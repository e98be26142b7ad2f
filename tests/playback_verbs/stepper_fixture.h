// For tests that record the stepper with its results, on real ROCr over the simulated driver.
#pragma once

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {

class StepperFixture : public MockFixture {
 protected:
  static constexpr const char* kSteps = "7\n14\n21\n";

  static Strings stepper(const Strings& arguments = {"20"}) {
    return Strings{built("tests/playback_verbs/stepper"), client("kernel.hsaco")} + arguments;
  }

  Result recordResults(const Strings& command, const Strings& variables = {},
                       const Strings& options = {}) const {
    return run(recordingWith(
        Strings{"--with", "results"} + options, command,
        variables + Strings{"SIMKFD_HOST_KERNELS=" + built("tests/playback_verbs/libstepper_kernels.so")}));
  }
  void recordSteps(const Strings& options = {}) const {
    const Result result = recordResults(stepper(), {}, options);
    EXPECT_EQ(result.out, kSteps) << result;
  }

  Outcome playBack(const Strings& command, const Strings& options = {}) const {
    return runFreely(Strings{"--from", traces_} + options, command);
  }
};

}  // namespace hsareplay::test
