// replay, explore and minimize run the ranks of a job's folder together.
#include <filesystem>

#include "tests/jobs/forked_ranks_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class JobReplay : public ForkedRanksFixture {
 protected:
  void SetUp() override { ASSERT_EQ(recordInto(traces_, ranks()).status, 0); }
};

TEST_F(JobReplay, HasOneReportAndOneDigestForASeed) {
  const Outcome outcome = reported("replay", {traces_, "--seed", "5"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out,
              ::testing::MatchesRegex("ok: 12 dispatches on the mock, seed 5, digest .*, in 4 processes\n"));
  EXPECT_EQ(outcome.report["processes"][3]["trace"], traceOf(3));
  EXPECT_EQ(reported("replay", {traces_, "--seed", "5"}).report, outcome.report);
  EXPECT_NE(reported("replay", {traces_, "--seed", "5", "--rank", "0"}).report["digest"],
            outcome.report["digest"]);
}

TEST_F(JobReplay, NamesTheRankThatDiverges) {
  const Outcome outcome = reported("replay", {traces_, "--fault", "fail:hsa_queue_create,rank=1"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, ::testing::ContainsRegex("^diverged: 9 dispatches .*, in rank 1\n"));
  EXPECT_EQ(outcome.report["rank"], 1);
}

TEST_F(JobReplay, NamesTheRankThatCrashes) {
  const Outcome outcome = reported("replay", {traces_, "--fault", "queue-error:rank=3"});
  EXPECT_EQ(outcome.report["verdict"], "crash") << outcome;
  EXPECT_EQ(outcome.report["rank"], 3);
}

TEST_F(JobReplay, EachRankHasItsOwnMachineAndItsOwnFiles) {
  ASSERT_EQ(recordInto(folder_ / "other", ranks(), {"--gpus", "2"}).status, 0);
  std::filesystem::remove(traceOf(1));
  std::filesystem::rename(JobTraces(folder_ / "other", {.rank = 1}).one().path, traces_ + "/other.hsatrace");
  const Outcome outcome = reported("replay", {traces_, "--agent", "trace", "-o", folder_ / "out"});
  ASSERT_EQ(outcome.status, 0) << outcome;
  const auto callsOf = [&](const char* rank) {
    return std::ranges::count(readFile(folder_.path() + "/out/" + rank + "/hsa_api_trace.csv"), '\n');
  };
  // A rank with more GPUs makes more queries.
  EXPECT_GT(callsOf("rank-1"), callsOf("rank-0"));
  EXPECT_EQ(callsOf("rank-2"), callsOf("rank-0"));
}

TEST_F(JobReplay, ADamagedTraceIsRefusedByName) {
  const std::string path = traceOf(2);
  std::string bytes = readFile(path);
  bytes[bytes.size() * 3 / 4] ^= 1;
  writeFile(path, bytes);
  const Result result = run(hsareplay({"replay", traces_}));
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr(path + " is damaged"));
}

TEST_F(JobReplay, ExploreSavesAScheduleThatRepeatsItsFinding) {
  EXPECT_EQ(run(hsareplay({"explore", traces_, "--schedules", "4"})).out,
            "ok: nothing found in 4 schedules\n");
  const Strings options = withScenario("[[kernel]]\nname = 'store_one'\nrank = 2\nbehaviour = 'never'\n");
  const Outcome found = reported("explore", Strings{traces_, "-o", folder_.path()} + options);
  EXPECT_EQ(found.report["verdict"], "hang") << found;
  EXPECT_EQ(found.report["rank"], 2);
  const Outcome again =
      reported("replay", Strings{traces_, "--schedule", found.report["schedule"]} + options);
  EXPECT_EQ(again.report["digest"], found.report["digest"]);
}

TEST_F(JobReplay, MinimizeKeepsTheRanksThatACollectiveNeeds) {
  std::filesystem::remove_all(traces_);
  ASSERT_EQ(recordInto(traces_, ranks("skip", 3)).status, 0);
  const Strings options = withScenario("[[kernel]]\nname = 'store_one'\nbehaviour = 'collective'\n") +
                          Strings{"--hang-timeout", "10ms"};
  const std::string small = folder_ / "small";
  const Outcome minimized = reported("minimize", Strings{traces_, "-o", small} + options);
  ASSERT_EQ(minimized.status, 0) << minimized;
  EXPECT_GT(minimized.report["after"]["processes"], 1);
  const Outcome again = reported("replay", Strings{small, "--schedule", small + "/job.schedule"} + options);
  EXPECT_EQ(again.report["verdict"], "hang") << again;
  EXPECT_EQ(again.report["rank"], 2);
  EXPECT_EQ(again.report["digest"], minimized.report["digest"]);
}

using StuckJob = ForkedRanksFixture;

TEST_F(StuckJob, MinimizeKeepsOnlyTheRankThatHangs) {
  recordStuckJob();
  const Outcome whole = reported("replay", {traces_});
  EXPECT_EQ(whole.report["verdict"], "hang") << whole;
  EXPECT_EQ(whole.report["rank"], 2);

  const std::string small = folder_ / "small";
  const Outcome minimized = reported("minimize", {traces_, "-o", small});
  ASSERT_EQ(minimized.status, 0) << minimized;
  EXPECT_THAT(minimized.out, HasSubstr("processes: 1 of 4 left, rank 2\n"));
  EXPECT_EQ(minimized.report["after"]["packets"], 0);
  const Outcome again = reported("replay", {small, "--schedule", small + "/job.schedule"});
  EXPECT_EQ(again.report["cause"], whole.report["cause"]);
  EXPECT_EQ(again.report["digest"], minimized.report["digest"]);
}

TEST_F(StuckJob, RecordPrintsOneReportForAllRanks) {
  const Result result = run(recordingWith({"--hang-timeout", "1s"}, ranks("reorder")));
  EXPECT_EQ(result.status, 124);
  EXPECT_THAT(result.err, HasSubstr("Hang: rank 2 of 4"));
  EXPECT_EQ(result.err.find("Hang:"), result.err.rfind("Hang:")) << result;
}

}  // namespace
}  // namespace hsareplay::test
