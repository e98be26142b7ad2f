// Each of HIP's features, recorded and replayed, and run on the mock with a seed. Starting HIP takes most of
// the time, so most features share one process.
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class HipTour : public MockFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }
};

TEST_P(HipTour, EachFeatureRecordsReplaysAndRunsWithASeed) {
  Strings features{"basic",       "textures",      "pitch",     "managed", "graph",
                   "cooperative", "wait_value",    "callbacks", "printf",  "device_malloc",
                   "scratch",     "host_register", "priority",  "threads", "reset"};
  if (version_ == "63") features.emplace_back("virtual_memory");
  // This comes last, because HIP 5.2 spins for ever if it destroys a stream after it, on ROCr too.
  features.emplace_back("pool");
  const Strings command = Strings{hipClient("hip_tour")} + features;
  ASSERT_NO_FATAL_FAILURE(record(command, {"SIMKFD_GWS=1", "SIMKFD_VMEM=1"}));
  expectReplaysOk();

  const Outcome outcome = runSeeded({"--device", traces_}, command);
  EXPECT_EQ(outcome.status, 0) << outcome;
  for (const std::string& feature : features) EXPECT_THAT(outcome.out, HasSubstr(feature + " ok\n"));
  EXPECT_THAT(outcome.out, HasSubstr("set 0x1010101, copied 7, basic"));
  EXPECT_THAT(outcome.out, HasSubstr("moved 205 and 1124, kept 1000, textures"));
  EXPECT_THAT(outcome.out, HasSubstr("5 calls, callbacks"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("the mock runtime does not")));
}

// A kernel of HIP's completes the event.
TEST_P(HipTour, AnEventThatAnotherProcessAwaits) {
  const Strings command{hipClient("hip_tour"), "ipc_event"};
  EXPECT_EQ(runSeeded({}, command).out, "ipc_event ok\n");
  const Outcome recorded = runFreely({"--abi", version_ == "52" ? "5.2" : "6.3"},
                                     hsareplay({"record", "-o", traces_, "--"}) + command);
  ASSERT_EQ(recorded.status, 0) << recorded;
  Strings verdicts;
  for (const auto& trace : std::filesystem::directory_iterator(traces_))
    verdicts.push_back(replayOf(trace.path())["verdict"]);
  EXPECT_THAT(verdicts, ::testing::ElementsAre("ok", "ok"));
}

INSTANTIATE_TEST_SUITE_P(, HipTour, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
