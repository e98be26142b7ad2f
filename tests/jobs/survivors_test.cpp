// Nothing that a verb or the test kit has started outlives it. A recorded job does outlive its recorder.
#include <csignal>
#include <thread>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class Survivors : public MockFixture {
 protected:
  // The script leaves three processes that hold out in different ways, and then does as its arguments say.
  Survivors() {
    writeFile(folder_ / "tree", R"sh(
      pids=$(dirname "$0")/pids
      stay='trap "" HUP INT TERM; echo $$ >>"$0"; echo; exec sleep 1000 >/dev/null 2>&1'
      (sh -c "$stay" "$pids" &) | cat
      (setsid sh -c "$stay" "$pids" &) | cat
      setsid -f sh -c 'sh -c "$0" "$1" & exec >/dev/null; wait' "$stay" "$pids" | cat
      echo $$ >>"$pids"
      : >"$pids.done"
      exec "$@"
    )sh");
  }
  ~Survivors() override {
    for (const pid_t pid : HasFailure() ? started() : std::vector<pid_t>{}) ::kill(pid, SIGKILL);
  }

  Strings tree(const Strings& then) const {
    return Strings{"env", "-u", "LD_PRELOAD", "sh", folder_ / "tree"} + then;
  }

  // The command that starts the tree by way of a verb, or of "kit".
  Strings through(const std::string& verb, const Strings& then) const {
    std::string line = "SHELL_COMMAND=exec";
    for (const std::string& word : tree(then)) line += ' ' + word;
    if (verb == "kit") return {"env", line, built("tests/jobs/shell_in_kit")};
    if (verb == "replay") {
      return Strings{"env", line} +
             hsareplay({"replay", HSAREPLAY_FORMAT_1_TRACE, "--tool", built("tests/jobs/libshell_tool.so")});
    }
    if (verb == "explore")
      return hsareplay({"explore", "--schedules", "1", "-o", folder_.path(), "--"}) + tree(then);
    if (verb == "run") return hsareplay({"run", "--"}) + tree(then);
    writeFile(folder_ / "case.toml", "command = " + nlohmann::json(tree(then)).dump());
    return hsareplay({"test", folder_ / "case.toml"});
  }

  std::vector<pid_t> started() const {
    std::istringstream pids(readFile(folder_ / "pids"));
    return {std::istream_iterator<pid_t>(pids), {}};
  }

  void awaitTree(const Running& running) const {
    for (int waited = 0; !std::filesystem::exists(folder_ / "pids.done"); ++waited) {
      ASSERT_LT(waited, 12'000) << running.outputSoFar();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  void expectNoneIsLeft() const {
    EXPECT_GE(started().size(), 4);
    for (const pid_t pid : started()) EXPECT_NE(::kill(pid, 0), 0) << readFile(folder_ / "pids");
  }
};

class SurvivorsOfEach : public Survivors, public ::testing::WithParamInterface<std::string> {};

TEST_P(SurvivorsOfEach, NoneIsLeftAtANormalEnd) {
  const Result result = run(through(GetParam(), {"true"}));
  EXPECT_EQ(result.status, 0) << result;
  expectNoneIsLeft();
  if (GetParam() == "run") {
    EXPECT_THAT(result.err, HasSubstr(" processes running, which hsareplay has ended"));
  }
}

TEST_P(SurvivorsOfEach, NoneIsLeftAfterASignal) {
  for (const auto& [number, toGroup] :
       {std::pair{SIGTERM, false}, {SIGINT, true}, {SIGKILL, false}, {SIGKILL, true}}) {
    for (const char* file : {"pids", "pids.done"}) std::filesystem::remove(folder_ / file);
    Running running(Strings{"env", "--default-signal=INT"} + through(GetParam(), {"sleep", "1000"}));
    ASSERT_NO_FATAL_FAILURE(awaitTree(running));
    ::kill(toGroup ? -running.pid() : running.pid(), number);
    EXPECT_NE(running.wait().status, 0) << number;
    EXPECT_GE(started().size(), 4);
    for (const pid_t pid : started()) awaitDeath(pid);
  }
}

INSTANTIATE_TEST_SUITE_P(, SurvivorsOfEach, ::testing::Values("run", "replay", "explore", "test", "kit"),
                         [](const auto& info) { return info.param; });

TEST_F(Survivors, NoneIsLeftAfterAFinding) {
  const Outcome outcome =
      runSeeded({}, Strings{"sh", "-c", R"(env -u LD_PRELOAD sh "$0" true; exec "$@")", folder_ / "tree"} +
                        scenario("barrier_cycle"));
  EXPECT_EQ(outcome.report["verdict"], "hang") << outcome;
  expectNoneIsLeft();
}

TEST_F(Survivors, AFilterThatTheCommandLeavesWritesItsOutput) {
  const Outcome outcome =
      runFreely({}, {"bash", "-c", R"(exec > >(sort >"$0"); echo b; echo a)", folder_ / "sorted"});
  EXPECT_EQ(readFile(folder_ / "sorted"), "a\nb\n") << outcome;
}

TEST_F(Survivors, AWriterFinishesTheTraceOfAProcessThatIsEnded) {
  const Strings variables{"env", "HSA_TOOLS_LIB=" + built("lib/hsareplay/libhsareplay-capture.so"),
                          "HSAREPLAY_RECORD=" + traces_};
  const Outcome outcome = runFreely({}, Strings{"sh", "-c", R"((trap "" TERM; "$@" &) | head -n 1)", "-"} +
                                            variables + scenario("launches_and_stays"));
  EXPECT_THAT(outcome.err, HasSubstr("the command left 1 process running"));
  EXPECT_EQ(infoOf(traces_)["ending"], "the process ended");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(traces_), {}), 1) << "its rings are left";
}

TEST_F(Survivors, ARecordedJobRunsOnWhenItsRecorderIsKilled) {
  for (const Strings& options : {Strings{}, Strings{"--hang-timeout", "1h"}}) {
    std::filesystem::remove(folder_ / "go");
    Running recorder(recordingWith(
        options,
        {"sh", "-c", R"(echo ready; until [ -e "$0" ]; do sleep 0.01; done; echo PASS)", folder_ / "go"}));
    recorder.awaitOutput("ready");
    ::kill(recorder.pid(), SIGKILL);
    awaitDeath(recorder.pid());
    writeFile(folder_ / "go", "");
    recorder.awaitOutput("PASS");
  }
}

TEST_F(Survivors, ASignalToTheCommandsParentComesBackToIt) {
  EXPECT_EQ(
      runFreely({}, {"sh", "-c", "trap 'exit 9' TERM; kill $PPID; while :; do sleep 0.01; done"}).status, 9);
}

TEST_F(Survivors, TheCommandKeepsTheTerminal) {
  const std::string typist = R"(
import os, pty, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
pid, terminal = pty.fork()
if pid == 0: os.execvp(sys.argv[1], sys.argv[1:])
seen = b''
for keys, answer in (b'hello\n', b'got hello'), (b'\x03', b'interrupted'):
    os.write(terminal, keys)
    while answer not in seen: seen += os.read(terminal, 100)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))";
  const std::string script =
      "trap 'echo interrupted; exit 7' INT; read line; echo got $line >/dev/tty; while :; do sleep 0.01; "
      "done";
  const Result result = run(Strings{"python3", "-c", typist} + hsareplay({"run", "--", "sh", "-c", script}));
  EXPECT_EQ(result.status, 7) << result;
}

}  // namespace
}  // namespace hsareplay::test
