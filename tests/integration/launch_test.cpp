// How the verbs start their commands, learn of their exits and end them.
#include <csignal>
#include <sstream>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class Launches : public MockFixture {
 protected:
  ~Launches() override {
    for (const pid_t pid : HasFailure() ? survivors() : std::vector<pid_t>{}) ::kill(pid, SIGKILL);
  }

  static Strings withEarlyThread(const Strings& arguments) {
    return Strings{"env", "LD_PRELOAD=" + built("tests/integration/libearly_thread.so")} +
           hsareplay(arguments);
  }

  // A shell that starts an orphan in a session of its own, waits until that has written its id, and goes on.
  Strings leavingOrphan(const std::string& then) const {
    const std::string script =
        R"((setsid sh -c 'echo $$ >>"$0"; echo; exec tail -f /dev/null >/dev/null 2>&1' "$0" &) | cat; )";
    return {"sh", "-c", script + then, folder_ / "pids"};
  }

  std::vector<pid_t> survivors() const {
    std::vector<pid_t> alive;
    std::istringstream pids(readFile(folder_ / "pids"));
    EXPECT_FALSE(pids.view().empty());
    for (pid_t pid = 0; pids >> pid;) {
      if (::kill(pid, 0) == 0) alive.push_back(pid);
    }
    return alive;
  }
};

TEST_F(Launches, AnExitIsSeenThoughAPreloadedLibraryHasStartedAThread) {
  for (int i = 0; i < 10; ++i) {
    EXPECT_EQ(run(withEarlyThread({"record", "-o", traces_, "--", "sh", "-c", "exit 3"})).status, 3);
    EXPECT_EQ(run(withEarlyThread({"run", "--", "sh", "-c", "exit 4"})).status, 4);
  }
  EXPECT_EQ(run(withEarlyThread({"replay", HSAREPLAY_FORMAT_1_TRACE})).status, 0);
}

TEST_F(Launches, SignalsAreForwardedThoughAPreloadedLibraryHasStartedAThread) {
  const Strings command{
      "--",
      "env",
      "-u",
      "LD_PRELOAD",
      "sh",
      "-c",
      "trap 'echo usr1' USR1; trap 'exit 9' TERM; echo ready; while :; do sleep 0.02; done"};
  for (const Strings& verb : {Strings{"run"}, Strings{"record", "-o", traces_},
                              Strings{"record", "-o", traces_, "--hang-timeout", "1h"}}) {
    Running running(withEarlyThread(verb + command));
    running.awaitOutput("ready");
    ::kill(running.pid(), SIGUSR1);
    running.awaitOutput("usr1");
    ::kill(running.pid(), SIGTERM);
    EXPECT_EQ(running.wait().status, 9) << verb.back();
  }
}

TEST_F(Launches, ASignalThatWasIgnoredStaysIgnoredInTheCommand) {
  EXPECT_EQ(
      run(Strings{"nohup"} + hsareplay({"record", "-o", traces_, "--", "sh", "-c", "kill -HUP $$; exit 5"}))
          .status,
      5);
}

TEST_F(Launches, TheTimeLimitOfExploreEndsEveryDescendant) {
  const Outcome outcome =
      reported("explore", Strings{"-o", folder_.path(), "--time-limit", "3s", "--"} +
                              Strings{"env", "-u", "LD_PRELOAD"} + leavingOrphan("sleep 1000"));
  EXPECT_THAT(outcome.out, HasSubstr("time limit")) << outcome;
  EXPECT_THAT(survivors(), ::testing::IsEmpty());
}

TEST_F(Launches, TheHangTimeoutOfRecordEndsEveryDescendant) {
  const Result result =
      run(recordingWith({"--hang-timeout", "1s"}, leavingOrphan(R"("$@")") + scenario("barrier_cycle")));
  EXPECT_EQ(result.status, 124) << result;
  EXPECT_THAT(survivors(), ::testing::IsEmpty());
}

TEST_F(Launches, ARecordedJobThatDoesNotHangKeepsItsDescendants) {
  EXPECT_EQ(run(recordingWith({"--hang-timeout", "1s"}, leavingOrphan("exit 6"))).status, 6);
  EXPECT_EQ(run(recording(leavingOrphan("exit 6"))).status, 6);
  EXPECT_THAT(survivors(), ::testing::SizeIs(2));
  for (const pid_t pid : survivors()) ::kill(pid, SIGKILL);
}

TEST_F(Launches, NoProcessOfATestCaseOutlivesIt) {
  writeFile(folder_ / "case.toml",
            "command = " + nlohmann::json(Strings{"env", "-u", "LD_PRELOAD"} + leavingOrphan("true")).dump());
  const Result result = run(hsareplay({"test", folder_ / "case.toml"}));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(survivors(), ::testing::IsEmpty());
}

TEST_F(Launches, ACommandThatOnlyLooksLikeBadInputIsAFinding) {
  const Outcome outcome =
      reported("explore", {"-o", folder_.path(), "--", "sh", "-c", "echo 'hsareplay: no' >&2; exit 2"});
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_EQ(outcome.report["exit_status"], 2);
}

TEST_F(Launches, AToolThatDoesNotLoadIsBadInputWhateverTheCommandsStatus) {
  const Strings arguments{"--tool", "libmissing.so", "--", "sh", "-c", "\"$0\"; true", client("hsa_start")};
  const Outcome explored = reported("explore", Strings{"-o", folder_.path()} + arguments);
  EXPECT_EQ(explored.status, 2);
  EXPECT_THAT(explored.err, HasSubstr("cannot load the tool libmissing.so"));
  EXPECT_EQ(reported("run", arguments).report["bad_input"], true);
}

TEST_F(Launches, AProcessRefusesTheRunFileOfAnotherVersion) {
  // The version's number is the 20th byte.
  const auto result =
      runFreely({}, {"sh", "-c", R"(printf 0 | dd of=$HSAREPLAY_RUN bs=1 seek=19 conv=notrunc; "$0")",
                     client("hsa_start")});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("is from another version"));
}

TEST_F(Launches, AProcessThatCannotReachItsSupervisorDoesNotRunOnAnotherMachine) {
  const auto result = runFreely({}, {"env", "HSAREPLAY_RUN=" + folder_ / "gone", client("hsa_start")});
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("has ended, or is out of reach"));
}

}  // namespace
}  // namespace hsareplay::test
