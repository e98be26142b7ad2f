// What `run` and `explore` say of live programs. The runs of a test go on side by side, as most only wait.
#include <csignal>
#include <list>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class LiveVerdicts : public MockFixture {
 protected:
  // What the command's status and the report must be.
  struct Expected {
    int status = 0;
    std::string verdict = "ok";
    std::string cause{};
    Strings mentions{};  // Anywhere in the report.
  };

  static Expected hang(const std::string& cause, const Strings& mentions) {
    return {124, "hang", cause, mentions};
  }
  static Strings program(const std::string& name, const std::string& form = "buggy") {
    return {built("tests/verdicts_live/live_program"), name, form};
  }
  static Strings withTool() { return {"--tool", built("tests/verdicts_live/liblive_tool.so")}; }
  static Strings withTimeout() { return {"--hang-timeout", "1s"}; }

  void expectRun(const Strings& options, const Strings& command, const Expected& expected) {
    const std::string report = folder_ / (std::to_string(runs_.size()) + ".json");
    runs_.emplace_back(hsareplay(Strings{"run", "--report", report} + options + Strings{"--"} + command),
                       report, expected);
  }
  void expectWithAndWithoutSeed(const Strings& options, const Strings& command, const Expected& expected) {
    expectRun(options, command, expected);
    expectRun(options + Strings{"--seed", "1"}, command, expected);
  }
  // A busy machine could use up a timeout, so the fixed form gets none.
  void expectOnlyIfBuggy(const Strings& options, const std::string& name, const Expected& expected,
                         const Strings& timeout = {}) {
    expectWithAndWithoutSeed(options + timeout, program(name), expected);
    expectWithAndWithoutSeed(options, program(name, "fixed"), {});
  }
  Outcome explored(const Strings& command) const {
    return reported("explore", Strings{"--schedules", "8", "-o", folder_ / "found", "--"} + command);
  }

  void TearDown() override {
    for (Started& started : runs_) {
      const Result result = started.running.wait();
      SCOPED_TRACE(::testing::PrintToString(started.command) + '\n' + result.err);
      const std::string text = readFile(started.report);
      const nlohmann::json report = nlohmann::json::parse(text);
      EXPECT_EQ(result.status, started.expected.status);
      EXPECT_EQ(report["verdict"], started.expected.verdict);
      if (!started.expected.cause.empty()) {
        EXPECT_EQ(report.value("cause", ""), started.expected.cause);
      }
      for (const std::string& words : started.expected.mentions) EXPECT_THAT(text, HasSubstr(words));
    }
  }

 private:
  struct Started {
    Started(const Strings& command, std::string report, Expected expected)
        : command(command), report(std::move(report)), expected(std::move(expected)), running(command) {}

    Strings command;
    std::string report;
    Expected expected;
    Running running;
  };

  std::list<Started> runs_;
};

TEST_F(LiveVerdicts, APollThatGivesUpIsNoHang) {
  for (const char* name : {"bounded_poll", "bounded_poll_with_sleeps"}) {
    const Outcome outcome = explored(program(name));
    EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
    EXPECT_EQ(outcome.report["deterministic"], true);
  }
}

TEST_F(LiveVerdicts, AWaitThatADeadlineATimerOrAnotherProcessEndsIsNoHang) {
  for (const char* name : {"poll_until_deadline", "alarm_stores_signal", "alarm_interrupts_wait",
                           "timer_posts", "child_signals", "child_posts_shared_semaphore"})
    expectWithAndWithoutSeed({}, program(name), {});
}

TEST_F(LiveVerdicts, AThousandThreadsThatQueueForTheMockAreNoHang) {
  expectRun({}, program("many_threads"), {});
}

TEST_F(LiveVerdicts, CreatingAndDestroyingKeepsTheHangTimeoutAway) {
  expectRun({"--hang-timeout", "2s"}, program("destroy_signals"), {});
}

TEST_F(LiveVerdicts, WatchingAProgramChangesNeitherItsEndNorItsSignalHandlers) {
  for (const char* name : {"main_thread_leaves", "recovers_from_fault"})
    expectWithAndWithoutSeed({}, program(name), {});
}

TEST_F(LiveVerdicts, LoopsAreAHangIfTheyComeBackToTheSameStateAndNotIfTheyCount) {
  const std::string doubt = "the hang is inferred";
  expectRun({}, program("count_sleeps"), {});
  expectRun({}, program("spin_on_cas"),
            hang("unsatisfiable", {"keeps calling hsa_signal_cas_scacquire", doubt}));
  expectRun({}, program("spin_with_clock"), hang("unsatisfiable", {"barrier_and", doubt}));
  expectRun({}, program("callback_needs_mutex_beside_helpers"), hang("", {"gLock", doubt}));
  expectRun({}, program("lost_post_under_timer"), hang("", {"lostPostUnderTimer", doubt, "(inferred)."}));
  expectRun({}, program("polls_in_exit_handler"), hang("livelock", {"sleepForEver", "hsa_shut_down", doubt}));
  const Strings python{"/usr/bin/python3",
                       HSAREPLAY_SOURCE_DIR "/tests/verdicts_live/interpreter_lock_callback.py"};
  expectRun({}, python + Strings{"buggy"}, hang("", {"the handler thread", "PyGILState_Ensure"}));
  expectRun({}, python + Strings{"fixed"}, {});
}

TEST_F(LiveVerdicts, ASeededRunHasNoDoubtOfALoopThatOnlyReadsClocks) {
  for (const char* name : {"spin_on_cas", "spin_with_clock"}) {
    const Outcome outcome = runSeeded({}, program(name));
    EXPECT_EQ(outcome.report["cause"], "unsatisfiable") << outcome;
    EXPECT_THAT(outcome.report["notes"].dump(), Not(HasSubstr("inferred")));
  }
}

TEST_F(LiveVerdicts, AHangIsFoundFromTheStartOfTheRuntimeToItsEnd) {
  expectOnlyIfBuggy(withTool(), "init_reentered",
                    hang("cycle", {"once#", "inside hsa_init", R"("origin": "tool")"}));
  expectWithAndWithoutSeed({}, program("deadlock_before_any_queue"), hang("cycle", {"gLock"}));
  expectWithAndWithoutSeed({}, program("hang_on_handler"),
                           hang("unsatisfiable", {"handler on signal#", "barrier_and"}));
  expectOnlyIfBuggy(withTool(), "condition_destroyed_with_waiter",
                    hang("unsatisfiable", {"Hang: thread 0 is stuck in pthread_cond_destroy",
                                           "inside hsa_shut_down", "startSampler"}));
}

TEST_F(LiveVerdicts, DestroyingAQueueNeedsTheHandlerThread) {
  expectOnlyIfBuggy({}, "queue_destroyed_in_handler",
                    hang("cycle", {"hsa_queue_destroy", "needs the handler thread"}));
  expectOnlyIfBuggy({}, "queue_destroyed_under_handlers_lock", hang("cycle", {"hsa_queue_destroy", "gLock"}));
}

TEST_F(LiveVerdicts, TheHangTimeoutFindsHangsThatInvolveTwoProcesses) {
  expectOnlyIfBuggy(withTool(), "exit_polls_for_children",
                    hang("livelock", {"awaitChildren", "The device is idle"}), withTimeout());
  expectOnlyIfBuggy({}, "helper_fills_pipe",
                    hang("unsatisfiable", {"the handler thread", "the system call write on a pipe"}),
                    withTimeout());
  expectOnlyIfBuggy(withTool(), "spin_lock_held_at_fork",
                    hang("", {"takeLogLock", "exists only in its parent"}), withTimeout());
}

TEST_F(LiveVerdicts, AForkCannotUseItsParentsRuntime) {
  const std::string fork = "is a fork of one that had started the runtime";
  expectOnlyIfBuggy({}, "child_uses_parents_runtime",
                    {1, "crash", "", {"inside hsa_queue_add_write_index", fork}});
  expectRun({}, program("child_creates_queue", "fixed"), {});
  EXPECT_THAT(runFreely({}, program("child_creates_queue")).err,
              AllOf(HasSubstr("hsa_queue_create fails"), HasSubstr(fork)));
}

TEST_F(LiveVerdicts, ACrashHasItsThreadItsCallAndItsStack) {
  expectWithAndWithoutSeed({}, program("crash_under_handler"),
                           {128 + SIGSEGV, "crash", "", {"crashUnderHandler"}});
  expectOnlyIfBuggy(
      withTool(), "tool_gone_at_exit",
      {128 + SIGSEGV,
       "crash",
       "",
       {"on thread 0", "in the tool, inside hsa_queue_destroy, during exit", "destroysQueueAtExit"}});
}

TEST_F(LiveVerdicts, ACallAfterTheShutDownIsAViolationWithBothCalls) {
  const Outcome found = explored(program("proxy_outlives_runtime"));
  EXPECT_EQ(found.report["rule"], "invalid-call") << found;
  EXPECT_THAT(found.report["message"].dump(), HasSubstr("is called after hsa_shut_down"));
  EXPECT_EQ(found.report["events"][0]["function"], "hsa_shut_down");
  EXPECT_EQ(explored(program("proxy_outlives_runtime", "fixed")).report["verdict"], "ok");
}

TEST_F(LiveVerdicts, ASigtermFromOutsideIsNoCrash) {
  const std::string report = folder_ / "report.json";
  Running running(hsareplay(Strings{"run", "--report", report, "--"} + program("stays_busy")));
  running.awaitOutput("busy");
  ::kill(running.child(), SIGTERM);
  EXPECT_EQ(running.wait().status, 128 + SIGTERM);
  EXPECT_EQ(nlohmann::json::parse(readFile(report))["verdict"], "failed");
}

TEST_F(LiveVerdicts, TheTimeLimitGivesTheStacksOfEveryProcess) {
  // A busy machine may not have got the program as far in a short time.
  Outcome outcome;
  for (int seconds = 1; seconds < 60 && outcome.err.find("staysBusy") == std::string::npos; seconds *= 3)
    outcome = runFreely({"--time-limit", std::to_string(seconds) + 's'},
                        Strings{"sh", "-c", R"("$@"; true)", "-"} + program("stays_busy"));
  EXPECT_EQ(outcome.status, 124);
  EXPECT_EQ(outcome.report["verdict"], "failed");
  EXPECT_THAT(outcome.report["backtraces"].dump(),
              AllOf(ContainsRegex("process [0-9]+ .sh., in the system call wait4"), HasSubstr("staysBusy")));
  EXPECT_EQ(runFreely({"--time-limit", "1h"}, {"sh", "-c", "exit 3"}).status, 3);
  EXPECT_EQ(runFreely({"--time-limit", "soon"}, {"true"}).status, 2);
}

}  // namespace
}  // namespace hsareplay::test
