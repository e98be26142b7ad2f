// HSA calls from a POSIX signal handler that has interrupted another HSA call.
#include <filesystem>

#include "tests/integration/mock_fixture.h"
#include "tests/stress/interrupted_calls.h"

namespace hsareplay::test {
namespace {

class CallsInSignalHandlers : public MockFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  void expectWholeTrace(const Strings& options, const Strings& variables = {}) const {
    std::filesystem::remove_all(traces_);
    expectEveryHandlersCall(run(recordingWith(options, interruptedCalls({GetParam()}), variables)), traces_);
  }
};

TEST_P(CallsInSignalHandlers, AreAllRecordedAndReplay) {
  for (const char* version : {"52", "63"}) {
    useVersion(version);
    if (IsSkipped()) return;
    expectWholeTrace({});
    EXPECT_EQ(infoOf(traces_)["missed_packets"], 0);
    expectReplaysOk(1);
  }
}

TEST_P(CallsInSignalHandlers, AreAllRecordedWithContentsAndWithCopiedPackets) {
  expectWholeTrace({"--with", "kernargs,data"});
  expectWholeTrace({"--packets", "copy"});
}

TEST_P(CallsInSignalHandlers, AreAllRecordedUnderATool) {
  expectWholeTrace({}, {"HSA_TOOLS_LIB=" + client("libcounting_tool.so")});
}

TEST_P(CallsInSignalHandlers, TakeEffectOnTheMock) {
  const Strings program = interruptedCalls({GetParam()});
  for (const Outcome& outcome :
       {runFreely({}, program), runSeeded({}, program, 0), runSeeded({}, program, 1)}) {
    EXPECT_THAT(outcome.out, ::testing::MatchesRegex("PASS [1-9][0-9]*\n")) << outcome;
    EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
  }
}

INSTANTIATE_TEST_SUITE_P(, CallsInSignalHandlers,
                         ::testing::Values("every_instruction", "first_calls", "doorbells", "wait", "timer"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace hsareplay::test
