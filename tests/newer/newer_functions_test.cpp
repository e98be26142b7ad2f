// The functions and packets of ROCm 6.4 and later, from the program through a trace and back.
#include "tests/newer/newer_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class NewerFunctions : public NewerRocr {
 protected:
  void expectTextFormKeepsEveryEvent() const {
    writeFile(folder_ / "events.jsonl", run(hsareplay({"dump", "--format", "jsonl", traces_})).out);
    const Result result =
        run(hsareplay({"assemble", folder_ / "events.jsonl", "-o", folder_ / "again.hsatrace"}));
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_EQ(readEvents(TraceSource::open(folder_ / "again.hsatrace")), recordedEvents());
  }

  // The program needs none of the newer functions, so ROCr 5.2 runs it.
  void expectExportRunsOnOldRocr() const {
    ASSERT_EQ(run(hsareplay({"export", traces_, "--cpp", "-o", folder_ / "main.cpp"})).status, 0);
    const Result compiled = run(
        {"g++", "-std=c++17", folder_ / "main.cpp", "-o", folder_ / "main", "-lhsa-runtime64", "-pthread"});
    ASSERT_EQ(compiled.status, 0) << compiled;
    const Result result = run(onRocr({folder_ / "main"}));
    EXPECT_EQ(result.status, 0) << result;
  }
};

TEST_F(NewerFunctions, QueuesAndSignalsFromDescriptorsAreRecordedAndReplayed) {
  const Result result = recordOnMock({}, newerClient("descriptors"));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, Not(HasSubstr("does not know")));
  const nlohmann::json info = infoOf(traces_);
  EXPECT_EQ(info["gaps"], nlohmann::json::array());
  EXPECT_EQ(kernelCounts(info), (std::map<std::string, int>{{"store_one", 2}}));
  expectReplaysOk();
  EXPECT_EQ(replayOf(traces_)["dispatches"], 2);
  expectTextFormKeepsEveryEvent();
  expectExportRunsOnOldRocr();
}

TEST_F(NewerFunctions, EachKindOfBatchCopyMovesItsBytesAndReplays) {
  const Result result = recordOnMock({"--with", "data"}, newerClient("batch_copies"));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(infoOf(traces_)["copies"], 4);
  std::vector<Word> recordedBytes;
  for (const OwnedEvent& event : recordedEvents()) {
    if (const auto* content = factOf<fb::Content>(event.view())) recordedBytes.push_back(content->size());
  }
  EXPECT_EQ(recordedBytes, (std::vector<Word>{2, 2, 20}));
  expectReplaysOk();
  EXPECT_EQ(replayOf(traces_)["notes"], nlohmann::json::array());
  expectTextFormKeepsEveryEvent();
  expectExportRunsOnOldRocr();
}

TEST_F(NewerFunctions, AnExtendedDispatchThatWaitsIsBlamedOnItsDependencyByEveryRoute) {
  const Strings program = newerClient("stuck_extended_dispatch");
  const Result result = recordOnMock({"--hang-timeout", "1s"}, program);
  ASSERT_THAT(result.err, HasSubstr("makes no progress")) << result;
  for (const nlohmann::json& report :
       {diagnosed(), replayOf(traces_), runSeeded({"--abi", "latest"}, program).report}) {
    EXPECT_EQ(report["cause"], "unsatisfiable") << report;
    EXPECT_THAT(report["message"].get<std::string>(),
                HasSubstr("queue#0[0] (kernel \"store_one\"), which waits for signal#"));
  }
}

TEST_F(NewerFunctions, AWaitForAllIsNotStuckOnASignalThatWasMetForAWhile) {
  const Result result = recordOnMock({"--hang-timeout", "1s"}, newerClient("stuck_wait_for_all"));
  ASSERT_THAT(result.err, HasSubstr("makes no progress")) << result;
  for (const nlohmann::json& report : {diagnosed(), replayOf(traces_)}) {
    EXPECT_THAT(report["message"].get<std::string>(), HasSubstr("waits for signal#19,")) << report;
    EXPECT_THAT(report.dump(), HasSubstr("signal#7, and 12 more]"));
  }
  EXPECT_THAT(run(hsareplay({"info", traces_})).out, HasSubstr("signal#7, and 12 more]"));
  EXPECT_THAT(run(hsareplay({"dump", traces_})).out, HasSubstr("signal#18, signal#19]"));
}

TEST(ExtendedDispatch, ItsGridIsItsClustersTimesTheirWorkGroups) {
  AqlPacket packet{{3 << 16 | Word{3} << 24 | Word{64} << 32 | Word{2} << 48, 1 | Word{5} << 32,
                    7 | 9 << 16 | Word{2} << 32 | Word{3} << 40 | Word{4} << 48, 0, 0x1000, 0x2000, 0x300,
                    0x400}};
  ASSERT_TRUE(packet.isDispatch());
  EXPECT_FALSE(packet.isBarrier());
  EXPECT_THAT(std::vector(packet.dependencies().begin(), packet.dependencies().end()),
              ::testing::ElementsAre(0x300));
  const std::array<Word, 3> grid{Word{5} * 2 * 64, Word{7} * 3 * 2, Word{9} * 4};
  EXPECT_EQ(DispatchSizes::of(packet).grid, grid);
  EXPECT_EQ(packet.asOrdinaryDispatch().type(), PacketType::Dispatch);
  EXPECT_EQ(DispatchSizes::of(packet.asOrdinaryDispatch()).grid, grid);

  // An NPU's command in ROCr 7.
  packet.words[0] = 3 << 16;
  EXPECT_FALSE(packet.isDispatch());
  EXPECT_TRUE(packet.dependencies().empty());
}

}  // namespace
}  // namespace hsareplay::test
