// Unmodified programs under the controlled scheduler, and under a tool that intercepts their queues.
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class SeededHip : public MockFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }
};

TEST_P(SeededHip, OneSeedGivesOneDigestUnderLoadAndOtherSeedsGiveOthers) {
  const Running load({"sh", "-c", "while :; do :; done"});
  std::map<int, std::set<std::string>> digests;
  for (const int seed : {1, 1, 1, 2}) {
    const Outcome outcome = runSeeded({}, {hipClient("hip_threads"), "100"}, seed);
    ASSERT_EQ(outcome.out, "PASS\n") << outcome;
    EXPECT_EQ(outcome.report["controlled"], true);
    EXPECT_EQ(outcome.report["dispatches"], 900);
    digests[seed].insert(outcome.report["digest"]);
  }
  EXPECT_EQ(digests[1].size(), 1);
  EXPECT_NE(digests[1], digests[2]);
}

TEST_P(SeededHip, PassesThroughInterceptQueuesAndSoDoesItsTrace) {
  const Strings tool{"--tool", client("libintercepting_tool.so")};
  // The smallest rings, so that they overflow.
  const Strings command{"env", "ROC_AQL_QUEUE_SIZE=64", hipClient("hip_threads"), "300"};
  for (const Outcome& outcome : {runFreely(tool, command), runSeeded(tool, command)})
    EXPECT_THAT(outcome.out, ::testing::AllOf(HasSubstr("PASS"), HasSubstr("the tool saw 2500 dispatches")))
        << outcome;
  record(command);
  EXPECT_THAT(reported("replay", tool + Strings{traces_}).out,
              HasSubstr("the tool saw 2500 dispatches\nok: 2500 dispatches"));
}

INSTANTIATE_TEST_SUITE_P(, SeededHip, kBothVersions, versionName);

using Sanitized = MockFixture;

TEST_F(Sanitized, NoThreadIsSwitchedToWhileTheLeakCheckHoldsTheAllocator) {
  const Outcome outcome = reported("explore", {"--schedules", "24", "--time-limit", "20s", "-o",
                                               folder_ / "found", "--", client("sanitized_exit")});
  EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
}

class HostWaits : public MockFixture {
 protected:
  static Strings waiting(const std::string& how) { return {client("host_waits"), how}; }
};

TEST_F(HostWaits, ABareSpinLoopGivesWayAndTheRunStaysUnderControl) {
  const Outcome outcome = runSeeded({}, waiting("spin"));
  EXPECT_EQ(outcome.out, "PASS\n") << outcome;
  EXPECT_EQ(outcome.report["controlled"], true);
}

TEST_F(HostWaits, ASpinLoopThatNobodyEndsIsAHang) {
  const Outcome outcome = runSeeded({}, waiting("spin_for_ever"));
  EXPECT_EQ(outcome.status, 124);
  EXPECT_EQ(outcome.report["cause"], "livelock");
  EXPECT_THAT(outcome.err, HasSubstr("host_waits.cpp"));
}

TEST_F(HostWaits, AThreadThatSleepsInTheKernelIsLeftThereAndTheReportSaysSo) {
  const Outcome outcome = runSeeded({}, waiting("inline_futex"));
  EXPECT_EQ(outcome.out, "PASS\n") << outcome;
  EXPECT_EQ(outcome.report["controlled"], false);
  EXPECT_THAT(outcome.err, HasSubstr("thread 0 slept in the system call futex"));
}

TEST_F(HostWaits, AThreadThatReadsAPipeStaysUnderControl) {
  const Outcome outcome = runSeeded({}, waiting("pipe"));
  EXPECT_EQ(outcome.out, "PASS\n") << outcome;
  EXPECT_EQ(outcome.report["controlled"], true);
}

TEST_F(HostWaits, TimeDoesNotRunAwayFromAChildProcess) {
  EXPECT_EQ(runSeeded({}, waiting("child")).out, "PASS\n");
}

TEST_F(HostWaits, ADeadlockIsACycleWithItsLocksByName) {
  const Outcome outcome = runSeeded({}, waiting("deadlock"));
  EXPECT_EQ(outcome.status, 124);
  EXPECT_EQ(outcome.report["cause"], "cycle");
  EXPECT_THAT(outcome.report["message"].get<std::string>(),
              ::testing::AllOf(HasSubstr("gFirstLock"), HasSubstr("gSecondLock")));
}

TEST_F(HostWaits, ALockThatIsInlinedFromASystemHeaderIsPlacedInTheProgramsOwnFile) {
  EXPECT_THAT(runSeeded({}, waiting("deadlock")).err, HasSubstr("in lockBoth at host_waits.cpp:"));
}

using Reports = MockFixture;

TEST_F(Reports, OfARunGiveHowTheCommandEnded) {
  EXPECT_EQ(runFreely({}, scenario("two_kernels")).report["dispatches"], 4);
  const Outcome failed = runFreely({}, {"sh", "-c", "exit 7"});
  EXPECT_EQ(failed.status, 7);
  EXPECT_EQ(failed.report["verdict"], "failed");
  EXPECT_EQ(runSeeded({}, {"sh", "-c", "kill -SEGV $$"}).report["verdict"], "crash");
}

}  // namespace
}  // namespace hsareplay::test
