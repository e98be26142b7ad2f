// For each kernel of a code object, HIP 6.3 asks each of its symbols a question.
#include <filesystem>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

class ManyKernels : public MockFixture {
 protected:
  static constexpr Word kKernels = 2000;

  void SetUp() override { useVersion("63"); }

  const Strings load_{built("tests/stress/load_module"), built("tests/stress/many_kernels.hsaco")};
};

TEST_F(ManyKernels, MakeASmallTraceThatCountsEveryQueryAndReplays) {
  record(load_);
  EXPECT_LT(std::filesystem::file_size(findOneTrace(traces_)), 1'000'000);
  const nlohmann::json info = infoOf(traces_);
  EXPECT_EQ(info["complete"], true);
  const Word folded = info["folded_queries"];
  const auto written = static_cast<Word>(std::ranges::count_if(recordedEvents(), [](const OwnedEvent& event) {
    return event.kind == Kind::Enter && event.function == FunctionId::hsa_executable_symbol_get_info;
  }));
  EXPECT_GE(folded + written, kKernels * kKernels);
  EXPECT_LT(written, kKernels * kKernels / 50);
  expectReplaysOk(1);

  writeFile(folder_ / "text", run(hsareplay({"dump", traces_, "--format", "jsonl"})).out);
  const std::string assembled = folder_ / "assembled.hsatrace";
  const Result result = run(hsareplay({"assemble", folder_ / "text", "-o", assembled}));
  ASSERT_EQ(result.status, 0) << result;
  const nlohmann::json again = infoOf(assembled);
  EXPECT_EQ(again["folded_queries"], folded);
  EXPECT_EQ(again["events"], info["events"]);
}

TEST_F(ManyKernels, LoadOnTheMock) {
  const Outcome outcome = runFreely({}, load_);
  EXPECT_EQ(outcome.out, "PASS\n") << outcome;
  EXPECT_EQ(outcome.report["verdict"], "ok");
}

}  // namespace
}  // namespace hsareplay::test
