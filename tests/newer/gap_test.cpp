// What happens when a program does something that hsareplay does not know, or that the mock cannot do.
#include "tests/newer/newer_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class TraceGaps : public NewerRocr {
 protected:
  static int timesIn(const std::string& text, std::string_view part) {
    int times = 0;
    for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++times;
    return times;
  }

  void expectAdoptedQueuesReplay(const Result& result) const {
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_EQ(timesIn(result.err, "a queue that was created in a way that this hsareplay does not know"), 1);
    const nlohmann::json info = infoOf(traces_);
    EXPECT_EQ(info["dispatches"].get<int>() + info["missed_packets"].get<int>(), 10) << info;
    EXPECT_THAT(info["gaps"].back().get<std::string>(), StartsWith("2 queues whose creation was not seen"));
    expectReplaysOk();
    EXPECT_EQ(replayOf(traces_)["dispatches"], info["dispatches"]);
  }

  nlohmann::json replayBuilt(const TraceBuilder& builder) const {
    writeFile(folder_ / "built.hsatrace",
              std::string(textOf(encodeTrace(builder.events(), endingWith(fb::Reason::Exited)))));
    return replayOf(folder_ / "built.hsatrace");
  }
};

TEST_F(TraceGaps, ACallThroughAnUnknownSlotKeepsItsArgumentsAndIsCounted) {
  const Result result = recordOnFutureRuntime("unknown_function");
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(timesIn(result.err, "does not know, through slot 93 of ROCr's amd_ext table"), 1) << result;
  const nlohmann::json info = infoOf(traces_);
  EXPECT_EQ(info["unknown_calls"], 3);
  ASSERT_EQ(info["gaps"].size(), 1);
  EXPECT_THAT(info["gaps"][0].get<std::string>(), StartsWith("3 calls through slot 93"));
  const nlohmann::json replayed = replayOf(traces_);
  EXPECT_EQ(replayed["verdict"], "ok");
  EXPECT_EQ(replayed["gaps"], info["gaps"]);
}

TEST_F(TraceGaps, UnknownSlotsThatAreNeverCalledAreNoGap) {
  ASSERT_EQ(recordOnFutureRuntime("descriptors").status, 0);
  EXPECT_EQ(infoOf(traces_)["gaps"], nlohmann::json::array());
}

TEST_F(TraceGaps, ADescriptorOfAnUnknownKindIsPassedOnAndCounted) {
  const Result result = recordOnMock({}, newerClient("sdma_queue"));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(infoOf(traces_)["gaps"].at(0).get<std::string>(), StartsWith("1 call through slot 86"));
}

TEST_F(TraceGaps, AQueueFromAnUnknownSlotIsAdoptedAndLeftAloneOnceItMayBeGone) {
  expectAdoptedQueuesReplay(recordOnFutureRuntime("unknown_queues"));
}

TEST_F(TraceGaps, AQueueThatAToolMakesForTheProgramIsAdoptedOnRealRocr) {
  expectAdoptedQueuesReplay(
      run(recording(newerClient("unknown_queues"), {"HSA_TOOLS_LIB=" + futureRuntime()})));
}

TEST_F(TraceGaps, AHangInsideAnUnknownFunctionIsNotStatedAsAFact) {
  const Result result = recordOnMock({"--hang-timeout", "1s"}, newerClient("unknown_wait"),
                                     {"HSA_TOOLS_LIB=" + futureRuntime()});
  EXPECT_THAT(result.err, HasSubstr("gap: 1 call through slot 95")) << result;
  const nlohmann::json report = diagnosed();
  EXPECT_EQ(report["verdict"], "hang");
  EXPECT_THAT(report["message"].get<std::string>(), StartsWith("Uncertain, because the trace has gaps"));

  // The gap outlasts the trace's front.
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--from", "500ms", "-o", folder_ / "end.hsatrace"})).status, 0);
  EXPECT_EQ(infoOf(folder_ / "end.hsatrace")["unknown_calls"], 1);
}

TEST(TraceGapsOfOldRecorders, SlotsThatWereNotWatchedAreAGap) {
  fb::HeaderT header;
  fb::ApiTableT& table = *header.tables.emplace_back(std::make_unique<fb::ApiTableT>());
  table.unknown_slots = 3;
  Gaps gaps;
  gaps.addUnwatchedSlots(header);
  EXPECT_THAT(gaps.texts(),
              ::testing::ElementsAre(StartsWith("3 functions of this ROCr that the recorder did not know")));
}

TEST_F(TraceGaps, ACallThatTheMockCannotCarryOutIsTakenAsRecorded) {
  using enum FunctionId;
  const nlohmann::json report = replayBuilt(TraceBuilder::onMachineOf(HSAREPLAY_FORMAT_1_TRACE)
                                                .call(hsa_amd_image_create, {0, 0, 1, 0, 3, 1}, 0, 0x7000)
                                                .call(hsa_ext_image_destroy, {0, 0x7000}));
  EXPECT_EQ(report["verdict"], "ok") << report;
  EXPECT_THAT(report["notes"].dump(),
              HasSubstr("calls of hsa_amd_image_create, which replay cannot carry out"));
  EXPECT_THAT(report["notes"].dump(), HasSubstr("replay does not have the objects that they use: 1"));
}

TEST_F(TraceGaps, WhatTheNodeHadInstalledIsTakenAsRecorded) {
  constexpr Word kFinalizer = 0;
  const nlohmann::json report =
      replayBuilt(TraceBuilder::onMachineOf(HSAREPLAY_FORMAT_1_TRACE)
                      .call(FunctionId::hsa_system_get_major_extension_table, {kFinalizer, 1, 48, 1}));
  EXPECT_EQ(report["verdict"], "ok") << report;
  EXPECT_THAT(report["notes"].dump(), HasSubstr("queries of what is installed that got another answer"));
}

}  // namespace
}  // namespace hsareplay::test
