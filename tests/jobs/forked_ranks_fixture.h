// For tests that run programs/forked_ranks.cpp on the mock, or use its traces.
#pragma once

#include "tests/integration/mock_fixture.h"
#include "trace/format/job_traces.h"

namespace hsareplay::test {

class ForkedRanksFixture : public MockFixture {
 protected:
  static Strings ranks(const std::string& oddity = "fine", int count = 4) {
    return {built("tests/jobs/forked_ranks"), client("kernel.hsaco"), std::to_string(count), oddity, "2"};
  }

  static Result recordInto(const std::string& folder, const Strings& command, const Strings& options = {}) {
    return run(hsareplay(Strings{"run"} + options + Strings{"--"}) +
               hsareplay({"record", "-o", folder, "--"}) + command);
  }

  // Rank 2 waits for a signal that nothing writes, and the others finish.
  void recordStuckJob() const {
    const Result result =
        run(onRocr(hsareplay({"record", "-o", traces_, "--hang-timeout", "1s", "--"}) + ranks("stick")));
    ASSERT_EQ(result.status, 124) << result;
  }

  std::string traceOf(std::uint32_t rank) const { return JobTraces(traces_, {.rank = rank}).one().path; }
};

}  // namespace hsareplay::test
