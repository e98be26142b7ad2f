// --slurm, on Debian's Slurm.
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>
#include <utility>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class Slurm : public MockFixture {
 protected:
  void SetUp() override {
    if (::geteuid() != 0) skipOrFail("slurmd must run as root");
    std::filesystem::create_directory(work_);
  }

  Outcome onSlurm(const std::string& verb, const Strings& arguments) const {
    const std::string report = work_ + "/merged.json";
    Result result = run(
        Strings{"env", "-C", work_, (HSAREPLAY_SOURCE_DIR "/tests/delivery/with_slurm"), folder_ / "slurm"} +
        hsareplay(Strings{verb, "--report", report} + arguments));
    return {std::move(result),
            std::filesystem::exists(report) ? nlohmann::json::parse(readFile(report)) : nlohmann::json()};
  }

  // Shard 1 is cancelled from inside, as a node's failure would end it. The signal takes a while to arrive.
  const std::string cancelShardOne_ = R"([ "$SLURM_ARRAY_TASK_ID" != 1 ] || { unset LD_PRELOAD; )"
                                      R"(scancel --signal=KILL --full "$SLURM_ARRAY_JOB_ID"_1; sleep 60; })";
  const std::string work_ = folder_ / "it's 100% $work";
};

TEST_F(Slurm, FourShardsFindTheSeedThatOneSearchDoes) {
  const Strings search =
      Strings{"--schedules", "200", "--seed", "1", "-o", work_, "--"} + scenario("lost_update");
  const Outcome local = reported("explore", search);
  ASSERT_EQ(local.status, 1) << local;
  EXPECT_GT(local.report["seed"], 1);
  std::filesystem::remove(local.report["schedule"].get<std::string>());
  const Outcome shared = onSlurm("explore", Strings{"--slurm", "4"} + search);
  ASSERT_EQ(shared.status, 1) << shared;
  for (const char* key : {"verdict", "seed", "schedule", "repeat"})
    EXPECT_EQ(shared.report[key], local.report[key]);
  EXPECT_EQ(shared.report["lost_shards"], nlohmann::json::array());
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(work_), {}), 2);
}

TEST_F(Slurm, ALostShardOfASearchIsNoPass) {
  const Outcome outcome =
      onSlurm("explore", {"--slurm", "3", "--schedules", "9", "--", "sh", "-c", cancelShardOne_});
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("shard 1 of 3 was lost"));
  EXPECT_EQ(outcome.report["verdict"], "failed");
  EXPECT_EQ(outcome.report["schedules"], 6);
}

TEST_F(Slurm, ASuiteIsMergedAndTheCasesOfALostShardFail) {
  for (const char* name : {"a", "b", "c", "d"})
    writeFile(work_ + '/' + name + ".toml", "command = ['sh', '-c', '''" + cancelShardOne_ + "''']\n");
  const Outcome outcome =
      onSlurm("test", {".", "--slurm", "3", "--slurm-option=--partition=all", "--junit", "junit.xml"});
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("3 passed, 1 failed"));
  EXPECT_THAT(outcome.report["cases"][1]["message"].get<std::string>(), HasSubstr("shard 1 of 3 was lost"));
  EXPECT_THAT(readFile(work_ + "/junit.xml"), HasSubstr(R"(tests="4" failures="1")"));
}

// The cluster's MaxArraySize is 4.
TEST_F(Slurm, MoreShardsThanAnArrayMayHaveAreSplit) {
  const Outcome outcome = onSlurm("explore", {"--slurm", "5", "--schedules", "11", "--", "true"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("jobs [0-9]+,[0-9]+, of 5 shards"));
  EXPECT_EQ(outcome.report["schedules"], 11);
}

// Several clusters need Slurm's database, so scripts stand in for its commands. They note how they are
// called.
class OnAnotherCluster : public ::testing::Test {
 protected:
  OnAnotherCluster() {
    standIn("sbatch", "echo '17;east'; echo 'sbatch: warning: 2 days are left' >&2");
    standIn("squeue", R"(echo 'CLUSTER: east'; [ "$1" != --clusters=east ] || echo 17_0)");
    standIn("scancel", "");
  }

  void standIn(const std::string& name, const std::string& script) const {
    writeFile(folder_ / name,
              "#!/bin/sh\necho " + name + R"( "$@" >>"${0%/*}/calls")" + '\n' + script + '\n');
    std::filesystem::permissions(folder_ / name, std::filesystem::perms::owner_all);
  }

  Strings search() const {
    return Strings{"env", "PATH=" + folder_.path()} +
           hsareplay({"explore", HSAREPLAY_FORMAT_1_TRACE, "--slurm", "2",
                      "--slurm-option=--clusters=west,east", "-o", folder_.path()});
  }

  void awaitCall(const std::string& call) const {
    for (int waited = 0; readFile(folder_ / "calls").find(call) == std::string::npos; ++waited) {
      ASSERT_LT(waited, 6000) << call << " is not among:\n" << readFile(folder_ / "calls");
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  TemporaryFolder folder_;
};

TEST_F(OnAnotherCluster, TheJobIsWatchedAndCancelledWhereSbatchPutIt) {
  Running running(search());
  awaitCall("squeue --clusters=east --noheader --format=%i --jobs 17\n");
  ::kill(running.pid(), SIGTERM);
  EXPECT_THAT(running.wait().err, HasSubstr("job 17 on the cluster east, of 2 shards"));
  EXPECT_THAT(readFile(folder_ / "calls"), ::testing::EndsWith("--jobs 17\nscancel --clusters=east 17\n"));
}

TEST_F(OnAnotherCluster, TheJobIsCancelledWhenTheCommandsProcessGroupIsKilled) {
  Running running(search());
  awaitCall("squeue");
  ::kill(-running.pid(), SIGKILL);
  awaitCall("scancel --clusters=east 17\n");
}

TEST(WithoutSlurm, TheReasonIsGiven) {
  const TemporaryFolder folder;
  const Result result =
      run(Strings{"env", "PATH=/nowhere"} +
          hsareplay({"explore", HSAREPLAY_FORMAT_1_TRACE, "--slurm", "2", "-o", folder.path()}));
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("cannot run sbatch: No such file"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace hsareplay::test
