// What the mock does as ROCr 7 and later. The expected values come from ROCr's source, as no package has one.
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

class LaterRocr : public MockFixture {
 protected:
  Outcome runCase(const std::string& abi, const std::string& name, const Strings& options = {}) const {
    return runFreely(Strings{"--abi", abi} + options, {built("tests/parity/parity_cases"), "latest", name});
  }

  // Without their labels.
  Strings notesOf(const std::string& abi, const std::string& name, const Strings& options = {}) const {
    const Outcome outcome = runCase(abi, name, options);
    EXPECT_EQ(outcome.status, 0) << outcome;
    Strings values;
    std::istringstream lines(outcome.out);
    for (std::string line; std::getline(lines, line);) {
      const std::size_t equals = line.rfind(" = ");
      values.push_back(equals != std::string::npos ? line.substr(equals + 3) : line);
    }
    return values;
  }
};

TEST_F(LaterRocr, HandlersGetEveryReadyPacketAsOneArrayEvenAcrossTheRingsEnd) {
  const std::string name = "batch.of_every_packet_that_is_ready";
  EXPECT_THAT(notesOf("latest", name), ElementsAre("1 from 0", "59 from 1", "8 from 60", "64 from 68"));
  EXPECT_EQ(notesOf("7.0", name).size(), 1 + 59 + 8 + 64);
}

TEST_F(LaterRocr, AHangInABatchNamesThePacketsThatItWouldOneAtATime) {
  for (const char* abi : {"7.0", "latest"}) {
    SCOPED_TRACE(abi);
    const Outcome blocked =
        runCase(abi, "stuck_batch.behind_a_barrier_of_the_tools", {"--hang-timeout", "200ms"});
    EXPECT_THAT(blocked.err, HasSubstr("queue#0[1.1] (the tool's barrier_and)"));
    EXPECT_THAT(blocked.err, HasSubstr("queue#0[2] (barrier_and)"));
    const Outcome dropped =
        runCase(abi, "stuck_batch.on_a_packet_that_the_tool_dropped", {"--hang-timeout", "200ms"});
    EXPECT_THAT(dropped.err, HasSubstr("queue#0[2] (barrier_and)"));
  }
}

TEST_F(LaterRocr, AWaitForAnyThatWouldCrashRocr7IsAViolation) {
  const std::pair<std::string, std::string> crashes[] = {
      {"wait_any.times_out", "hsa_amd_signal_wait_any times out, and ROCr 7.0 to 7.2 crash"},
      {"wait_any.finds_the_one_that_holds", "at index 2, and ROCr 7.0 to 7.2 corrupt the heap"},
      {"group.wait_relaxed", "hsa_signal_group_wait_any_relaxed is ended by the signal at index 1"}};
  for (const auto& [name, message] : crashes) {
    const Outcome outcome = runCase("7.0", name);
    EXPECT_EQ(outcome.report["rule"], "invalid-call") << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(notesOf("6.4", name), notesOf("6.3", name));
    EXPECT_EQ(notesOf("latest", name), notesOf("6.3", name));
  }
}

TEST_F(LaterRocr, AReplayRepeatsSuchAWaitWithoutAViolation) {
  record(scenario("wait_any"));
  const Outcome outcome = reported("replay", {traces_, "--abi", "7.0"});
  EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
}

TEST_F(LaterRocr, WaitsPassOverNullSignals) {
  const std::string name = "null_signals.are_passed_over";
  for (const char* abi : {"6.4", "7.0", "latest"})
    EXPECT_THAT(notesOf(abi, name), ElementsAre("1", "20", "0", "0", "20", "0", "4294967295", "-1")) << abi;
  EXPECT_EQ(runCase("6.3", name).report["rule"], "invalid-call");
}

TEST_F(LaterRocr, VirtualMemoryHasPointerInfoAndSeveralMappingsEndInOneCall) {
  const std::string name = "vmem.pointers_into_a_range";
  const std::string reserved = "type 5 at 0 null, 4 chunks of cpu for 0, flags 2 0";
  EXPECT_EQ(std::ranges::count(notesOf("7.0", name), reserved), 2);
  EXPECT_THAT(notesOf("latest", name),
              IsSupersetOf({"type 5 at null 0, 4 chunks of null for 0, flags 0 0",
                            "type 6 at 2097157 2097157, 1 chunks of gpu for 1, flags 4 0"}));
  const std::string good = "HSA_STATUS_SUCCESS";
  const std::string bad = "HSA_STATUS_ERROR_INVALID_ALLOCATION";
  EXPECT_THAT(notesOf("7.0", "vmem.unmap_what_is_not_one_mapping"),
              ElementsAre(good, bad, good, bad, bad, good, good, good, good));
}

TEST_F(LaterRocr, PointerInfoTellsOfExecutableMemory) {
  const std::string name = "pointer_info.of_executable_memory";
  EXPECT_THAT(notesOf("7.0", name), ElementsAre("type 1 at 0 0, 1 chunks of gpu for 1, flags 4 0"));
  EXPECT_THAT(notesOf("latest", name), ElementsAre("type 1 at 0 0, 1 chunks of gpu for 1, flags 4 1"));
}

}  // namespace
}  // namespace hsareplay::test
