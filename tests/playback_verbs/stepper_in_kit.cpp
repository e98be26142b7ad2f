// Tests of the kit that need a recording. The variables TRACE and CODE_OBJECT name their inputs.
#include <hsareplay/testkit.h>

#include "tests/playback_verbs/stepper.h"

namespace {

using hsareplay::kit::Verdict;

class PlayedBack : public hsareplay::kit::Test {
 protected:
  void SetUp() override { playBack(variable("TRACE")); }

  static const char* variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
  }
};

HSAREPLAY_TEST_UNDER_SCHEDULES(PlayedBack, TheTestsOwnCodeGetsTheResults, 4) {
  EXPECT_THAT(client::stepUntil(20, variable("CODE_OBJECT")), ::testing::ElementsAre(7, 14, 21));
}

HSAREPLAY_TEST(PlayedBack, ChangedCodeDiverges) {
  expectVerdict(Verdict::Diverged, "departs from its recording");
  client::stepUntil(20, variable("CODE_OBJECT"), 2);
}

HSAREPLAY_TEST(PlayedBack, CodeThatSubmitsNothingDiverges) { expectVerdict(Verdict::Diverged, "store_one"); }

HSAREPLAY_TEST(PlayedBack, TheMachineCannotBeChanged) {
  EXPECT_THROW(useDevice("MI300X"), std::runtime_error);
  client::stepUntil(20, variable("CODE_OBJECT"));
}

}  // namespace
