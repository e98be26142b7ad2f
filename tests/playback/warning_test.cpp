// What recording and playback say where they cannot be sure. ci/playback has the programs that just play
// back.
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

class PlaybackWarnings : public MockFixture {
 protected:
  static Strings program(const Strings& arguments) {
    return Strings{built("tests/playback/programs_52")} + arguments;
  }

  Result recordResults(const Strings& command) const {
    return run(recordingWith({"--with", "results"}, command,
                             {"SIMKFD_HOST_KERNELS=" + built("tests/playback/libplayback_kernels.so")}));
  }

  static Strings warningsOf(const Result& result) {
    Strings warnings;
    std::istringstream lines(result.err);
    for (std::string line; std::getline(lines, line);) {
      if (line.find("warning") != std::string::npos || line.find("--with results") != std::string::npos)
        warnings.push_back(line);
    }
    return warnings;
  }
};

TEST_F(PlaybackWarnings, RecordSaysThatAKernelMayHaveWrittenThroughAHiddenAddress) {
  const Result recorded = recordResults(program({"hidden-address"}));
  EXPECT_EQ(recorded.status, 0) << recorded;
  EXPECT_THAT(warningsOf(recorded),
              ::testing::ElementsAre(::testing::HasSubstr("the trace lacks those results")));
}

TEST_F(PlaybackWarnings, WithResultsAloneAChangedValueGivesOneWarningAndTheRecordedOutput) {
  const Result recorded = recordResults(program({"generated", "2"}));
  ASSERT_EQ(recorded.status, 0) << recorded;
  for (const auto& [change, words] : {std::pair{"value", "other arguments"}, {"upload", "other data"}}) {
    const Outcome played = runFreely({"--from", traces_}, program({"generated", "2", change}));
    EXPECT_EQ(played.status, 0) << played;
    EXPECT_EQ(played.out, recorded.out);
    EXPECT_THAT(warningsOf(played), ::testing::ElementsAre(::testing::HasSubstr(words)));
  }
}

}  // namespace
}  // namespace hsareplay::test
