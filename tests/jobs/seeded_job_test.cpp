// Under a seed, the processes of a command share one turn and one clock. Without one, they hang only
// together.
#include <gmock/gmock.h>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

class ProcessWaits : public MockFixture {
 protected:
  Strings waiting(const std::string& mode, const std::string& argument = {}) const {
    std::filesystem::remove(folder_ / "file");
    return {built("tests/jobs/process_waits"), mode, argument.empty() ? folder_ / "file" : argument};
  }
};

class EachKindOfWait : public ProcessWaits, public ::testing::WithParamInterface<std::string> {};

TEST_P(EachKindOfWait, EndsAndStaysUnderControlWithEachStrategy) {
  for (int seed = 0; seed < 4; ++seed) {
    const Outcome outcome = runSeeded({}, waiting(GetParam()), seed);
    EXPECT_THAT(outcome.out, EndsWith("done\n")) << "seed " << seed << outcome;
    EXPECT_EQ(outcome.report["controlled"], true) << "seed " << seed << outcome;
  }
}

INSTANTIATE_TEST_SUITE_P(, EachKindOfWait,
                         ::testing::Values("large_transfers", "polls_socket_of_thread", "polls", "streams",
                                           "spawns", "futex", "signals", "file", "counts_its_sleeps",
                                           "worker_waits_for_parent"),
                         [](const auto& info) { return info.param; });

class RaceOfProcesses : public EachKindOfWait {};

TEST_P(RaceOfProcesses, GoesOneWayWithOneSeedAndOtherWaysWithOthers) {
  std::set<std::string> orders;
  for (int seed = 0; seed < 8; ++seed) {
    const Outcome outcome = runSeeded({}, waiting(GetParam()), seed);
    ASSERT_THAT(outcome.out, EndsWith("done\n")) << "seed " << seed << outcome;
    EXPECT_EQ(outcome.report["controlled"], true) << "seed " << seed << outcome;
    EXPECT_EQ(runSeeded({}, waiting(GetParam()), seed).out, outcome.out) << "seed " << seed;
    orders.insert(outcome.out);
  }
  EXPECT_GT(orders.size(), 2);
}

INSTANTIATE_TEST_SUITE_P(, RaceOfProcesses, ::testing::Values("pipes", "tcp", "pthread_objects"),
                         [](const auto& info) { return info.param; });

using SeededJob = ProcessWaits;

TEST_F(SeededJob, AnAllocatorMayTakeLocks) {
  for (const char* program : {"allocator_with_locks", "allocator_with_hook"}) {
    const Outcome outcome = runSeeded({"--time-limit", "60s"}, {built(std::string("tests/jobs/") + program)});
    EXPECT_EQ(outcome.out, "done\n") << program << outcome;
    EXPECT_EQ(outcome.report["controlled"], true) << program << outcome;
  }
}

TEST_F(SeededJob, AShellsJobsShareOneClockInWhichSleepsTakeNoTime) {
  const Outcome outcome = runSeeded(
      {}, {"sh", "-c", "(sleep 7200; echo late) & (sleep 3600; echo early) & wait; date -u +%H:%M | cat"});
  EXPECT_EQ(outcome.out, "early\nlate\n02:00\n") << outcome;
  EXPECT_EQ(outcome.report["controlled"], true);
}

TEST_F(SeededJob, AnInterpreterThatComputesForItsSiblingIsNoSpinLoop) {
  const std::string flag = folder_ / "flag";
  const Outcome outcome =
      runSeeded({}, {"sh", "-c",
                     "/usr/bin/python3 -c 'n = 0\nfor i in range(3000000): n += i' && touch \"$0\" & "
                     "until [ -e \"$0\" ]; do sleep 0.01; done",
                     flag});
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST_F(SeededJob, ALauncherWithATimerDoesNotHideAHang) {
  const Outcome outcome = runSeeded({}, {"timeout", "3600", client("host_waits"), "deadlock"});
  EXPECT_EQ(outcome.report["cause"], "cycle") << outcome;
}

TEST_F(SeededJob, ProcessesThatEachWaitForTheOthersPipeHangTogether) {
  const Outcome outcome = runSeeded({}, waiting("each_reads_first"));
  EXPECT_EQ(outcome.status, 124);
  EXPECT_EQ(outcome.report["controlled"], true);
  EXPECT_THAT(outcome.err, HasSubstr("read on a pipe"));
}

TEST_F(SeededJob, ExploreFindsARaceOverAnIpcSignalAndItsScheduleRepeats) {
  const auto explore = [&](const std::string& form) {
    return reported("explore", Strings{"--schedules", "40", "-o", folder_ / "found", "--"} +
                                   waiting("barrier_on_signal", form));
  };
  const Outcome fixed = explore("atomic");
  EXPECT_EQ(fixed.report["verdict"], "ok") << fixed;
  EXPECT_EQ(fixed.report["deterministic"], true) << fixed;
  const Outcome found = explore("racy");
  ASSERT_EQ(found.report["verdict"], "hang") << found;
  const std::string schedule = std::filesystem::directory_iterator(folder_ / "found")->path();
  for (int i = 0; i < 3; ++i) {
    const Outcome again = runFreely({"--schedule", schedule}, waiting("barrier_on_signal", "racy"));
    EXPECT_EQ(again.report["verdict"], "hang") << again;
    EXPECT_EQ(again.report["digest"], found.report["digest"]);
  }
}

TEST_F(SeededJob, AHangIsOnlyInferredBesideALoopThatCountsOrASemaphoreThatOthersCouldPost) {
  for (const Strings& command : {waiting("counts_its_sleeps", "never"), waiting("named_semaphore")}) {
    const Outcome outcome = runSeeded({}, command);
    EXPECT_EQ(outcome.report["verdict"], "hang") << outcome;
    EXPECT_EQ(outcome.report["inferred"], true) << outcome;
  }
}

using FreeJob = ProcessWaits;

TEST_F(FreeJob, AWorkerThatWaitsForItsSleepingParentIsNoHangHoweverShortTheTimeout) {
  const Outcome outcome = runFreely({"--hang-timeout", "300ms"}, waiting("worker_waits_for_parent"));
  EXPECT_EQ(outcome.out, "done\n") << outcome;
}

TEST_F(FreeJob, AWorkerHangsIfItsParentOnlyWaitsForIt) {
  const Outcome outcome = runFreely({"--hang-timeout", "300ms"}, waiting("worker_waits_for_parent", "never"));
  EXPECT_EQ(outcome.report["verdict"], "hang") << outcome;
}

TEST_F(FreeJob, ProcessesThatEachWaitForTheOthersPipeHangTogether) {
  const Outcome outcome = runFreely({"--hang-timeout", "300ms"}, waiting("each_reads_first"));
  EXPECT_EQ(outcome.status, 124);
  EXPECT_THAT(outcome.err, HasSubstr("read on a pipe"));
}

}  // namespace
}  // namespace hsareplay::test
