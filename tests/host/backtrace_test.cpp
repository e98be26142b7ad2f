// The backtraces of a hung program have functions, files and lines, whichever compiler built it.
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Backtraces : public MockFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  static auto isFrame(const std::string& function, const std::string& comment) {
    const std::string source = readFile(HSAREPLAY_SOURCE_DIR "/tests/host/inlined_lock.cpp");
    const auto line = 1 + std::ranges::count(source.substr(0, source.find("// In " + comment)), '\n');
    return AllOf(HasSubstr(function), HasSubstr(" at inlined_lock.cpp:" + std::to_string(line) + " in "));
  }
};

TEST_P(Backtraces, HaveAFrameWithItsLineForEachInlinedFunctionOfTheProgram) {
  const Outcome outcome = runSeeded({}, {built("tests/host/inlined_lock_" + GetParam())});
  ASSERT_EQ(outcome.report["cause"], "cycle") << outcome;
  EXPECT_THAT(outcome.report["message"].get<std::string>(),
              AllOf(HasSubstr("(app::gLock)"), isFrame("app::inner", "inner"),
                    HasSubstr(", inlined into app::outer at inlined_lock.cpp:")));
  Strings frames = outcome.report.at("backtraces").at(1).at("frames");
  frames.resize(4);
  EXPECT_THAT(frames,
              ::testing::ElementsAre(isFrame("app::inner()", "inner"), isFrame("app::middle()", "middle"),
                                     isFrame("app::outer()", "outer"), isFrame("operator()", "the lambda")));
}

INSTANTIATE_TEST_SUITE_P(, Backtraces,
                         ::testing::Values("gcc_4", "gcc_5", "clang_4", "clang_5", "hipcc_4", "hipcc_5"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace hsareplay::test
