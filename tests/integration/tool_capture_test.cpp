// Recording under a profiler, and `record --hang-timeout`.
#include <csignal>
#include <set>
#include <thread>

#include "rocm/aql.h"
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class UnderATool : public MockFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }

  static std::string fixtureFile(const std::string& name) { return built("fixtures/hangs/" + name); }

  Result recordWithTimeout(const Strings& command, const Strings& variables = {}) const {
    return run(
        onRocr(hsareplay({"record", "-o", traces_, "--hang-timeout", "1s", "--"}) + command, variables));
  }

  nlohmann::json diagnosis() const {
    return nlohmann::json::parse(run(hsareplay({"diagnose", "--json", traces_})).out);
  }

  // The intercepting tool writes each dispatch and then a barrier of its own.
  void expectBothTaps(int dispatches) const {
    std::map<std::pair<Kind, PacketType>, int> packets;
    std::set<std::tuple<FunctionId, Origin, Tap>> calls;
    for (const OwnedEvent& event : recordedEvents()) {
      if (event.kind == Kind::Enter) calls.emplace(event.function, event.origin, event.tap);
      if (event.kind == Kind::Packet || event.kind == Kind::Rewrite)
        ++packets[{event.kind,
                   static_cast<PacketType>(event.words[event.words.size() - kPacketWords] & 0xff)}];
    }
    EXPECT_EQ((packets[{Kind::Packet, PacketType::Dispatch}]), dispatches);
    EXPECT_EQ((packets[{Kind::Rewrite, PacketType::Dispatch}]), dispatches);
    EXPECT_EQ(
        (packets[{Kind::Rewrite, PacketType::BarrierAnd}] - packets[{Kind::Packet, PacketType::BarrierAnd}]),
        dispatches);
    EXPECT_TRUE(calls.contains({FunctionId::hsa_queue_create, Origin::Program, Tap::Upper}));
    EXPECT_TRUE(calls.contains({FunctionId::hsa_amd_queue_intercept_create, Origin::Tool, Tap::Lower}));
    EXPECT_EQ(infoOf(traces_)["dispatches"], dispatches);
    expectReplaysOk();
    for (const char* seed : {"0", "1", "2"}) {
      const Outcome replayed = reported("replay", {traces_, "--recorded-tool", "--seed", seed});
      EXPECT_EQ(replayed.report["verdict"], "ok") << replayed;
      EXPECT_EQ(replayed.report["dispatches"], dispatches);
    }
  }

  const std::string interceptingTool_ = "HSA_TOOLS_LIB=" + client("libintercepting_tool.so");
};

TEST_P(UnderATool, TheProgramsPacketsAndTheToolsAreBothRecorded) {
  // Each batch has nine kernels, and is awaited before the next. With the tool's packets it fits the ring.
  record({fixtureFile("workload"), "batches", "30"}, {interceptingTool_});
  expectBothTaps(270);
}

TEST_P(UnderATool, EveryDispatchThatTheToolSawOfAHipProgramIsRecordedAtBothTaps) {
  const Result result = run(recording({hipClient("hip_streams")}, {interceptingTool_}));
  ASSERT_EQ(result.status, 0) << result;
  // HIP adds kernels of its own to the program's 103, so the tool's count is the reference.
  constexpr std::string_view kCount = "the tool saw ";
  ASSERT_THAT(result.out, HasSubstr(kCount));
  const int dispatches = std::stoi(result.out.substr(result.out.find(kCount) + kCount.size()));
  EXPECT_GE(dispatches, 103);
  expectBothTaps(dispatches);
}

TEST_P(UnderATool, PacketsThatOverflowTheRingAreRecordedAtBothTaps) {
  if (version_ == "52") GTEST_SKIP() << "ROCr 5.2 can spin for ever when a tool's packets overflow the ring";
  record(scenario("stored_index"), {interceptingTool_});
  expectBothTaps(300);
}

// Neither build of ROCr here links rocprofiler-register, so the mock takes that route, as ROCr's source does.
// ROCr 5.2 has none, and must not mind that the library is there.
TEST_P(UnderATool, AProfilerThatComesByRegistrationIsRecordedThoughRocrThenLoadsNoTools) {
  const Result result =
      run(Strings{"env", "LD_PRELOAD=" + client("libregistry_tool.so"),
                  (version_ == "63" ? "PROFILER=" : "HSA_TOOLS_LIB=") + client("libintercepting_tool.so")} +
          hsareplay({"run", "--abi", version_ == "63" ? "6.3" : "5.2", "--"}) +
          hsareplay({"record", "-o", traces_, "--"}) + scenario("stored_index"));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("the tool saw 300 dispatches"));
  expectBothTaps(300);
}

TEST_P(UnderATool, ASerialisedHipProgramReplaysWithAndWithoutTheToolsPart) {
  record({hipClient("hip_streams")}, {"HSA_TOOLS_LIB=" + fixtureFile("libserializer_fixed.so")});
  expectReplaysOk();
  const Outcome searched =
      reported("explore", {traces_, "--recorded-tool", "--schedules", "8", "-o", folder_ / "found"});
  EXPECT_EQ(searched.status, 0) << searched;
  EXPECT_EQ(diagnosis()["verdict"], "ok");
}

TEST_P(UnderATool, TheTimeoutEndsAHangAndItsTraceGivesTheSameDiagnosis) {
  const Result result = recordWithTimeout({fixtureFile("hip_held_stream_" + version_)},
                                          {"HSA_TOOLS_LIB=" + fixtureFile("libserializer_buggy.so")});
  EXPECT_EQ(result.status, 124) << result;
  // The frame that main called. HIP 6 leaves hipStreamSynchronize by a tail call, so its name is on no stack.
  const std::string hipFrame = version_ == "52" ? "hipStreamSynchronize in libamdhip64" : "libamdhip64";
  EXPECT_THAT(result.err, ::testing::ContainsRegex("    " + hipFrame + "[^\n]*\n +main in hip_held_stream"));
  EXPECT_EQ(infoOf(traces_)["ending"], "the recorder ended the program, which made no progress");
  const std::string message = diagnosis()["message"];
  EXPECT_THAT(message, HasSubstr("(the tool's barrier_and)"));
  EXPECT_THAT(message, HasSubstr("consume()"));
  EXPECT_THAT(result.err, HasSubstr(message));

  const Outcome alone = reported("replay", {traces_});
  EXPECT_EQ(alone.report["verdict"], "ok") << alone;
  EXPECT_THAT(alone.out, HasSubstr("--recorded-tool"));
  EXPECT_EQ(
      run(hsareplay({"replay", traces_, "--recorded-tool", "--tool", fixtureFile("libserializer_fixed.so")}))
          .status,
      2);
}

TEST_P(UnderATool, TheTimeoutEndsADeadlockOnHostLocksAndNamesTheirHolders) {
  const Result result = recordWithTimeout(scenario("host_deadlock"));
  EXPECT_EQ(result.status, 124) << result;
  EXPECT_THAT(result.err, HasSubstr("A cycle: thread 0 waits for mutex#0"));
  EXPECT_EQ(diagnosis()["verdict"], "hang");
}

TEST_P(UnderATool, TheTimeoutLeavesAProgramThatIsBusyElsewhere) {
  const Result result = recordWithTimeout(scenario("long_host_phase"));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, Not(HasSubstr("hang")));
}

TEST_P(UnderATool, AKernelThatNeverEndsIsNamedThroughTheToolsQueue) {
  const Result result = recordWithTimeout(
      scenario("endless_kernel"),
      {"HSA_TOOLS_LIB=" + fixtureFile("libserializer_fixed.so"), "SIMKFD_ENDLESS_GRID=666"});
  ASSERT_EQ(result.status, 124) << result;
  for (const nlohmann::json& report : {diagnosis(), reported("replay", {traces_, "--recorded-tool"}).report,
                                       reported("replay", {traces_}).report}) {
    EXPECT_EQ(report["cause"], "device") << report;
    EXPECT_THAT(report["message"].get<std::string>(),
                HasSubstr("queue#0[11] (kernel \"store_one\"), which waits for the device"));
  }
}

TEST_P(UnderATool, ACompletionThatTheToolKeptIsBlamedOnTheTool) {
  const Result result = recordWithTimeout({fixtureFile("workload"), "kernels", "1"},
                                          {"HSA_TOOLS_LIB=" + fixtureFile("liboptional_callback_buggy.so")});
  ASSERT_EQ(result.status, 124) << result;
  for (const nlohmann::json& report :
       {diagnosis(), reported("replay", {traces_, "--recorded-tool"}).report}) {
    EXPECT_THAT(report["message"].get<std::string>(),
                HasSubstr("(kernel \"first\"), which waits for the tool"));
  }
}

TEST_P(UnderATool, AToolThatIsPreloadedWithAPriorityIsBetweenTheTaps) {
  if (version_ == "52") GTEST_SKIP() << "ROCr 5.2 has no priority tools";
  record(scenario("stored_index"), {"LD_PRELOAD=" + client("libintercepting_tool.so")});
  expectBothTaps(300);
}

TEST_P(UnderATool, ARunThatIsKilledWhileItMakesProgressIsNoHang) {
  for (const int milliseconds : {0, 13, 170}) {
    std::filesystem::remove_all(traces_);
    Running recorder(recording({fixtureFile("hip_held_stream_" + version_), "10", "forever"},
                               {"HSA_TOOLS_LIB=" + fixtureFile("libserializer_fixed.so")}));
    recorder.awaitOutput("ready");
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    ::kill(recorder.child(), SIGKILL);
    recorder.wait();
    EXPECT_EQ(diagnosis()["verdict"], "ok");
    const Outcome replayed = reported("replay", {traces_, "--recorded-tool"});
    EXPECT_EQ(replayed.report["verdict"], "ok") << replayed;
  }
}

INSTANTIATE_TEST_SUITE_P(, UnderATool, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
