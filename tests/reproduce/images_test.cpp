// Images, samplers and cooperative queues: on the mock, and in a trace through every verb.
#include "tests/reproduce/reproduce_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class Images : public ReproduceFixture {
 protected:
  static Strings imageClient(const std::string& mode = {}) { return {client("hsa_images"), mode}; }

  // Each cut begins just before one of the calls of that function.
  void expectCutsReplay(FunctionId function) const {
    const std::string cut = folder_ / "cut.hsatrace";
    const std::vector<OwnedEvent> events = recordedEvents();
    int cuts = 0;
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (events[i].kind != Kind::Enter || events[i].function != function) continue;
      std::filesystem::remove(cut);
      ASSERT_EQ(run(hsareplay({"trim", traces_, "--range", std::to_string(i) + ':', "-o", cut})).status, 0);
      const Outcome replayed = reported("replay", {cut});
      EXPECT_EQ(replayed.report["verdict"], "ok") << "from event " << i << '\n' << replayed;
      EXPECT_THAT(replayed.out + replayed.err, ::testing::Not(HasSubstr("does not have the objects")));
      ++cuts;
    }
    EXPECT_GT(cuts, 0);
  }
};

TEST_F(Images, TheMockMovesAndConvertsTheirElements) {
  const Outcome outcome = runSeeded({}, imageClient("later"));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out,
            "box 0001101140415051\n"
            "around 0050510000000000\n"
            "beyond 51eeeeee\n"
            "layers 000001001011\n"
            "linear 005a5a00\n"
            "bgra 0033ff9900000000\n"
            "srgba ff7c009900000000\n"
            "snorm 7f19814c00000000\n"
            "565 a0f90000\n"
            "half 003c00c10100007c0000000000000000\n"
            "int16 feff070000000000\n"
            "converted ff7c0099\n"
            "later ab\n");
  EXPECT_THAT(outcome.err, HasSubstr("does not support hsa_ext_image_data_get_info_v2 with mipmaps"));
}

TEST_F(Images, AGpuWithoutThemRefusesThem) {
  EXPECT_EQ(runFreely({"--device", "MI300X"}, imageClient("refused")).out, "0x3000 0x1004\n");
}

TEST_F(Images, MisuseThatWouldFaultAGpuIsAViolation) {
  const std::pair<std::string, std::string> misuses[] = {
      {"destroyed", "is passed to hsa_ext_image_export after it was destroyed"},
      {"freed", "hsa_ext_image_export is given an image whose data has been freed"},
      {"overrun", "hsa_ext_image_export reaches beyond the end of the program's memory"}};
  for (const auto& [mode, message] : misuses) {
    const Outcome outcome = runFreely({}, imageClient(mode));
    EXPECT_EQ(outcome.report["verdict"], "violation") << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

TEST_F(Images, ACallOnOneThatCaptureDidNotSeeCreatedIsLeftOut) {
  TraceBuilder trace = withQueue();
  trace.call(FunctionId::hsa_ext_sampler_destroy, {0, 0x9000});
  const Outcome outcome = reported("replay", {saveComplete(trace)});
  EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr("does not have the objects"));
}

TEST_F(Images, AHangAfterUsingThemIsMinimizedToATraceWithoutThem) {
  ASSERT_NO_FATAL_FAILURE(recordUntilStuck(imageClient("stuck"), traces_));
  const std::string minimized = folder_ / "minimized.hsatrace";
  ASSERT_EQ(run(hsareplay({"minimize", traces_, "-o", minimized})).status, 0);
  EXPECT_EQ(replayOf(minimized)["verdict"], "hang");
  EXPECT_EQ(run(hsareplay({"dump", minimized, "--function", "hsa_ext_*"})).out.find("hsa_ext_"),
            std::string::npos);
}

class ImagesOnRocr : public Images, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }
};

TEST_P(ImagesOnRocr, ATraceReplaysIsCutAndIsExported) {
  ASSERT_NO_FATAL_FAILURE(record(imageClient()));
  expectReplaysOk();
  const Result onReal = run(onRocr(hsareplay({"replay", traces_, "--backend", "rocr"})));
  EXPECT_EQ(onReal.status, 0) << onReal;
  expectCutsReplay(FunctionId::hsa_ext_image_import);

  const std::string program = exportAndCompile(traces_);
  // Three rows of two bytes, a mebibyte apart.
  EXPECT_THAT(readFile(source_), HasSubstr("heap(2097154)"));
  const Result real = run(onRocr({program}));
  EXPECT_EQ(real.status, 0) << real;
  const Outcome mocked = runSeeded({}, {program});
  EXPECT_EQ(mocked.status, 0) << mocked;
}

TEST_P(ImagesOnRocr, ACooperativeQueueEndsWithItsLastUserInAnyCutOfATrace) {
  ASSERT_NO_FATAL_FAILURE(record({client("hsa_cooperative")}, {"SIMKFD_GWS=1"}));
  expectReplaysOk();
  expectCutsReplay(FunctionId::hsa_queue_create);
  expectCutsReplay(FunctionId::hsa_queue_destroy);
}

INSTANTIATE_TEST_SUITE_P(, ImagesOnRocr, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
