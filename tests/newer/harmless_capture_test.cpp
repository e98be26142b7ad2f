// Capture changes neither the outcome of a newer client, nor its mistakes.
#include "tests/newer/newer_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

using HarmlessCapture = NewerRocr;

TEST_F(HarmlessCapture, ArgumentsThatTheCpuCannotReadAreLeftOut) {
  const Result result = run(
      recordingWith({"--with", "kernargs,data"}, newerClient("arguments_in_vram"), {"SIMKFD_LARGE_BAR=0"}));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, HasSubstr("arguments are in memory that the CPU cannot read"));
  EXPECT_EQ(infoOf(traces_)["dispatches"], 1);
}

TEST_F(HarmlessCapture, AReservedRangeIsNotTakenForHostMemory) {
  for (const char* abi : {"7.0", "latest"}) {
    std::filesystem::remove_all(traces_);
    const Result result = recordOnMock({"--with", "data"}, newerClient("pointer_to_reserved_range"), {}, abi);
    ASSERT_EQ(result.status, 0) << result;
    for (const OwnedEvent& event : recordedEvents()) EXPECT_EQ(factOf<fb::Content>(event.view()), nullptr);
  }
}

TEST_F(HarmlessCapture, NoSignalIsLentToAQueueThatHipReadsBack) {
  const Result result = recordOnMock({"--kernel-times"}, newerClient("read_back"));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, HasSubstr("kernels without a completion signal get no time"));
  EXPECT_EQ(std::ranges::count_if(
                recordedEvents(),
                [](const OwnedEvent& event) { return factOf<fb::DeviceTime>(event.view()) != nullptr; }),
            1);
}

TEST_F(HarmlessCapture, NothingIsHeldBackFromARingInVramOrADirectDoorbell) {
  const Result inVram = recordOnMock({}, newerClient("index_is_not_held_back", "vram"));
  EXPECT_EQ(inVram.status, 0) << inVram;
  expectReplaysOk();
  const Result direct =
      recordOnMock({}, newerClient("index_is_not_held_back"), {"DEBUG_CLR_DIRECT_DOORBELL=1"});
  EXPECT_EQ(direct.status, 0) << direct;
  EXPECT_NE(recordOnMock({}, newerClient("index_is_not_held_back")).status, 0);
}

TEST_F(HarmlessCapture, ADoorbellForTooFewPacketsStillHangsAndEveryRouteSaysWhy) {
  const Strings program = newerClient("first_index");
  const Result result = recordOnMock({"--hang-timeout", "1s"}, program);
  ASSERT_THAT(result.err, HasSubstr("makes no progress")) << result;
  for (const nlohmann::json& report : {diagnosed(), replayOf(traces_), runSeeded({}, program).report}) {
    EXPECT_EQ(report["cause"], "unsatisfiable") << report;
    EXPECT_THAT(report["message"].get<std::string>(), HasSubstr("doorbell"));
  }
}

// The simulated driver goes by the write index, and not by the doorbell's value.
TEST_F(HarmlessCapture, PacketsThatADeviceRanWithoutTheirDoorbellRunInTheReplayToo) {
  record(newerClient("first_index"));
  expectReplaysOk();
}

TEST_F(HarmlessCapture, PacketsThatReachAHandlerTogetherKeepTheirIndices) {
  const Result result = recordOnMock({"--hang-timeout", "1s"}, newerClient("stuck_batch"),
                                     {"HSA_TOOLS_LIB=" + built("lib/hsareplay/libhsareplay-trace.so"),
                                      "HSAREPLAY_OUTPUT=" + folder_ / "agent"});
  ASSERT_THAT(result.err, HasSubstr("makes no progress")) << result;
  std::vector<Word> indices;
  for (const OwnedEvent& event : recordedEvents()) {
    if (event.kind == Kind::Rewrite && packetOf(event.view()).isDispatch()) indices.push_back(event.words[1]);
  }
  EXPECT_EQ(indices, (std::vector<Word>{0, 1, 3}));
  EXPECT_THAT(diagnosed()["message"].get<std::string>(), HasSubstr("queue#0[2] (barrier_and)"));
}

TEST_F(HarmlessCapture, AGpuResetIsNoted) {
  ASSERT_EQ(recordOnFutureRuntime("gpu_reset").status, 0);
  for (const nlohmann::json& report : {diagnosed(), replayOf(traces_)})
    EXPECT_THAT(report["notes"].dump(), HasSubstr("agent#1 is reset after an ECC error"));
}

TEST_F(HarmlessCapture, AQueueErrorEndsTheProgramOnlyWhereRocrWould) {
  const auto statusWith = [&](const std::string& variable) {
    return run(hsareplay({"run", "--no-checks", "--", "env", variable}) +
               hsareplay({"record", "-o", traces_, "--"}) + newerClient("queue_error"));
  };
  EXPECT_THAT(statusWith("HSA_ENABLE_QUEUE_FAULT_MESSAGE=0").out, HasSubstr("PASS"));
  EXPECT_THAT(statusWith("HSA_ENABLE_QUEUE_FAULT_MESSAGE=1").err,
              HasSubstr("inactivated due to async error"));
}

}  // namespace
}  // namespace hsareplay::test
