// Host kernels under real HIP and OpenMP: on the mock, and on real ROCr over the simulated driver.
#include "tests/host_kernels/launches.h"
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr const char* kHostKernelTour =
    "saxpy 14 28 42\n"
    "mark 1 2\n"
    "gather 7 8, the same address\n"
    "post 200\n"
    "describe(char, double, Buffers, int*), launch 1 on GPU 0: grid 48x8x2, 3x2x1 blocks of 16x4x2, LDS 512, "
    "v1 v8 v24 p8, a 0.5, 4000 bytes, null\n"
    "describe(char, double, Buffers, int*), launch 2 on GPU 0: grid 48x8x2, 3x2x1 blocks of 16x4x2, LDS 512, "
    "v1 v8 v24 p8, b 0.5, 4000 bytes, null\n"
    "copies -aabcdebcde.--..xx-..xx-....--\n"
    "echo 210\n";

class HostKernels : public MockFixture {
 protected:
  static std::string file(const std::string& name) { return built("tests/host_kernels/" + name); }
  Strings launches(const Strings& arguments) const {
    return Strings{file("launches_" + version_)} + arguments;
  }
  Strings acting(KernelAction action) const {
    return launches({"act", std::to_string(static_cast<int>(action))});
  }
  Strings onDriver(const Strings& command) const {
    return onRocr(command, {"SIMKFD_HOST_KERNELS=" + saxpy_ + ':' + standIns_});
  }

  const std::string saxpy_ = file("libsaxpy.so");
  const std::string standIns_ = file("libstand_ins.so");
  const Strings both_{"--host-kernels", standIns_, "--host-kernels", saxpy_};
};

class HostKernelsOnHip : public HostKernels, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(, HostKernelsOnHip, kBothVersions, versionName);

TEST_P(HostKernelsOnHip, GiveTheirResultsOnTheMock) {
  for (const Outcome& outcome :
       {runFreely(both_, launches({"tour"})), runSeeded(both_, launches({"tour"}))}) {
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.out, kHostKernelTour);
  }
}

TEST_P(HostKernelsOnHip, GiveTheSameResultsOnRealRocr) {
  const Result result = run(onDriver(launches({"tour"})));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, kHostKernelTour);
}

TEST_P(HostKernelsOnHip, RaiseAMemoryFaultThatTheRuntimeReports) {
  for (const Result& result :
       {run(onDriver(acting(KernelAction::Fault))),
        run(hsareplay(Strings{"run"} + both_ + Strings{"--"} + acting(KernelAction::Fault)))}) {
    EXPECT_EQ(result.status, 128 + SIGABRT) << result;
    EXPECT_THAT(result.err,
                AllOf(HasSubstr("Memory access fault by GPU node-"), HasSubstr("address 0xdead000")));
  }
}

TEST_F(HostKernels, ServeOpenMpOffload) {
  useVersion("63");
  if (!std::filesystem::exists(client("omp_target")))
    skipOrFail("LLVM 19's offload libraries are not installed");
  if (IsSkipped() || HasFatalFailure()) return;
  const Strings program{client("omp_target"), "3"};
  EXPECT_THAT(run(onDriver(program)).out, HasSubstr("out[0] = 3 "));
  EXPECT_THAT(runSeeded(both_, program).out, HasSubstr("out[0] = 3 "));
}

TEST_F(HostKernels, OneThatNeverFinishesHangsRealRocr) {
  const Result result = run(onDriver(hsareplay(
      Strings{"record", "--hang-timeout", "1s", "-o", traces_, "--"} + acting(KernelAction::NeverFinish))));
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(run(hsareplay({"diagnose", traces_})).out,
              AllOf(HasSubstr("kernel act"), HasSubstr("launch 2")));
}

class HostKernelsUnderEachScheduler : public HostKernels, public ::testing::WithParamInterface<bool> {
 protected:
  Outcome act(KernelAction action, const Strings& options = {}) const {
    const Strings all = Strings{"--host-kernels", standIns_} + options;
    return GetParam() ? runSeeded(all, acting(action)) : runFreely(all, acting(action));
  }
};
INSTANTIATE_TEST_SUITE_P(, HostKernelsUnderEachScheduler, ::testing::Bool(),
                         [](const auto& info) { return info.param ? "seeded" : "free"; });

TEST_P(HostKernelsUnderEachScheduler, MayUseThreadsLocksAndOpenMp) {
  const Outcome outcome = act(KernelAction::UseThreads);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "counted 200\ncounted 200\ncounted 200\nact 600\n");
  if (!GetParam()) return;
  EXPECT_EQ(outcome.report["controlled"], true) << outcome;
  EXPECT_EQ(act(KernelAction::UseThreads).report["digest"], outcome.report["digest"]);
}

TEST_P(HostKernelsUnderEachScheduler, ASlowOneIsNoHang) {
  const Outcome outcome = act(KernelAction::Sleep, {"--hang-timeout", "1s"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "act 1\n");
}

TEST_P(HostKernelsUnderEachScheduler, AHangNamesTheOneThatDoesNotFinish) {
  for (const auto& [action, words] :
       {std::pair{KernelAction::NeverFinish, "host kernel act says that it never finishes"},
        {KernelAction::WaitInVain, "host kernel act keeps asking to be called again"}}) {
    const Outcome outcome = act(action, {"--hang-timeout", "500ms"});
    EXPECT_EQ(outcome.report["verdict"], "hang") << outcome;
    EXPECT_THAT(outcome.report.dump(), HasSubstr(words));
  }
}

TEST_P(HostKernelsUnderEachScheduler, ACrashNamesTheKernelAndTheLine) {
  const Outcome outcome = act(KernelAction::Crash);
  EXPECT_EQ(outcome.report["verdict"], "crash");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("the host kernel act (for act, launch 2) crashed"),
                                 HasSubstr("signal 11"), HasSubstr("stand_ins.cpp:")));
}

TEST_P(HostKernelsUnderEachScheduler, OneThatCallsTheRuntimeIsRefused) {
  const Outcome outcome = act(KernelAction::CallHsa);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("the host kernel act (for act, launch 2) is blocked for good"));
}

TEST_F(HostKernels, OtherMistakesAreNamed) {
  for (const auto& [action, status, words] :
       {std::tuple{KernelAction::ReadWrongSize, 2,
                   "reads argument 0 as a type of 8 bytes, but that argument has 4"},
        {KernelAction::ReadMissingArgument, 2, "reads argument 2, but the kernel has 2"},
        {KernelAction::PrintWhileProgramHoldsStdout, 2, "is blocked for good"},
        {KernelAction::Throw, 128 + SIGABRT, "no such matrix"},
        {KernelAction::Exit, 7, "a host kernel has called exit"}}) {
    const Outcome outcome = runSeeded(both_, acting(action));
    EXPECT_EQ(outcome.status, status) << outcome;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("the host kernel act (for act, launch 2)"), HasSubstr(words)));
  }
}

TEST_F(HostKernels, AreNotCalledOnceTheirStaticObjectsAreDestroyed) {
  const Outcome outcome = runSeeded(both_, launches({"wait_at_exit"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err,
              HasSubstr("launch 2) and later ones are not called, because the program is exiting"));
}

TEST_F(HostKernels, AnExchangeThroughMemoryIsProgress) {
  const Outcome outcome =
      runSeeded(both_ + Strings{"--hang-timeout", "100ms"}, launches({"converse", "2000"}));
  EXPECT_EQ(outcome.out, "echo 2001000\n") << outcome;
}

TEST_F(HostKernels, APatternServesTheKernelsThatNoNameDoes) {
  EXPECT_EQ(
      runSeeded({"--host-kernels", standIns_}, launches({"saxpy"})).out,
      "everyOther stands in for _Z5saxpyifPKfPf\neveryOther stands in for _Z5saxpyifPKfPf\nsaxpy 10 20 30\n");
}

TEST_F(HostKernels, ABadLibraryIsAnError) {
  writeFile(folder_ / "text.so", "This is no library.");
  for (const auto& [library, words] :
       {std::pair<std::string, std::string>{folder_ / "absent.so", "cannot open"},
        {folder_ / "text.so", "cannot load the host kernels in"},
        {client("libplain_tool.so"), "has no host kernels"},
        {saxpy_, "no launch matched the host kernels in"}}) {
    const Outcome outcome = runSeeded({"--host-kernels", library}, acting(KernelAction::UseThreads));
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(words), HasSubstr(std::filesystem::path(library).filename())));
  }
}

TEST_F(HostKernels, AScenarioChoosesAFunctionForOneLaunch) {
  std::filesystem::copy_file(standIns_, folder_ / "beside.so");
  const std::string rule = "[[kernel]]\nname = 'saxpy'\nlaunch = 2\nhost_function = 'negate'\n";
  EXPECT_EQ(runSeeded(both_ + withScenario(rule), launches({"saxpy"})).out, "saxpy -12 24 36\n");
  EXPECT_EQ(runSeeded(withScenario(rule + "host_library = 'beside.so'"), launches({"saxpy"})).out,
            "saxpy -10 20 30\n");
  for (const auto& [keys, words] :
       {std::pair{"", "scenario.toml:1: there is no host kernel named \"negate\""},
        {"behaviour = 'never'", "host_function is called when the kernel ends"},
        {"host_library = 'absent.so'", "scenario.toml:5: host_library: cannot open"}}) {
    const Outcome outcome =
        runSeeded(Strings{"--host-kernels", saxpy_} + withScenario(rule + keys), launches({"saxpy"}));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }
}

TEST_F(HostKernels, ServeASearchAndASuite) {
  const Strings check{"sh", "-c", file("launches_52") + " saxpy | grep -q '14 28 42'"};
  EXPECT_EQ(reported("explore", both_ + Strings{"--schedules", "2", "--"} + check).status, 0);
  writeFile(folder_ / "saxpy.toml", "command = ['" + file("launches_52") + "', 'saxpy']\nhost_kernels = ['" +
                                        saxpy_ + "']\nseeds = [1]\nsays = 'saxpy 14 28 42'\n");
  const Result suite = run(hsareplay({"test", folder_ / "saxpy.toml"}));
  EXPECT_EQ(suite.status, 0) << suite;
}

TEST_F(HostKernels, RunInAReplayOfTheRecordedKernelsOnly) {
  recordWith({"--with", "code,kernargs,data"}, acting(KernelAction::UseThreads));
  const Strings replay = hsareplay({"replay", traces_, "--host-kernels", standIns_});
  const Result recorded = run(replay + Strings{"--kernels", "recorded"});
  EXPECT_EQ(recorded.status, 0) << recorded;
  EXPECT_THAT(recorded.out, HasSubstr("counted 200\ncounted 200\ncounted 200\n"));
  const Result refused = run(replay);
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("--kernels recorded"));
}

}  // namespace
}  // namespace hsareplay::test
