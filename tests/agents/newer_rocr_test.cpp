// The agents on what ROCr 7 and later add, or get wrong. The mock stands in for those versions.
#include <numeric>

#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

class AgentsOnNewerRocr : public AgentFixture {
 protected:
  Result profileOn(const std::string& abi, const std::string& agents, const std::string& name,
                   const Strings& options = {}) const {
    return profile(Strings{"--abi", abi, "--agent", agents} + options, agentScenario(name));
  }

  std::string atp() const { return readFile(out_ + "/trace.atp"); }

  // From trace.atp, whose lines of packets end in the index and the fields.
  std::vector<int> indicesOfKernels() const {
    std::vector<int> indices;
    std::istringstream lines(atp());
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("store_one "))
        indices.push_back(std::stoi(line.substr(line.find(' ', line.find("HSA_PACKET_TYPE_")))));
    }
    return indices;
  }
};

// ROCr 7's hsa_amd_signal_wait_any corrupts the heap unless the first signal ends it, which the mock reports.
TEST_F(AgentsOnNewerRocr, CopiesMayCompleteInAnyOrder) {
  profileOn("7.0", "trace", "many_copies");
  const Strings ends = columnOf(rows("memory_copy_trace.csv"), "End_Timestamp");
  ASSERT_EQ(ends.size(), 41);
  EXPECT_THAT(ends, ::testing::Each(::testing::Ne("0")));
  EXPECT_LT(std::stoul(ends.back()), std::stoul(ends.front()));
}

TEST_F(AgentsOnNewerRocr, SeveralQueuesMayWaitForTheirTurns) {
  profile({"--abi", "7.0", "--agent", "trace,counters"}, scenario("pipeline"));
  EXPECT_EQ(counter("Wavefronts").size(), 12);
  EXPECT_THAT(columnOf(rows("hsa_api_trace.csv"), "Function"),
              ::testing::Each(::testing::Not(::testing::HasSubstr("wait_any"))));
}

// The same function crashes when it times out.
TEST_F(AgentsOnNewerRocr, ASessionMayTimeOut) {
  const Result result =
      profileOn("7.0", "counters", "two_batches",
                Strings{"--session-timeout", "1s"} +
                    withScenario("[[kernel]]\nname = 'store_one'\nlaunch = 1\nduration = '3s'"));
  EXPECT_THAT(result.err, ::testing::HasSubstr("dispatch 1 (store_one) timed out after 1 s"));
  EXPECT_EQ(counter("Wavefronts").size(), 65);
}

TEST_F(AgentsOnNewerRocr, ACooperativeQueueIsLeftAloneWithOneWarning) {
  const Outcome bare = runSeeded({"--abi", "7.0"}, agentScenario("cooperative"));
  for (const char* agent : {"counters", "rgp", "trace"}) {
    const Result result = profileOn("7.0", agent, "cooperative");
    EXPECT_EQ(result.out, bare.out);
    const std::string warning = "the kernels of a cooperative queue are not followed";
    EXPECT_THAT(result.err, ::testing::HasSubstr(warning));
    EXPECT_EQ(result.err.find(warning), result.err.rfind(warning)) << result;
  }
  EXPECT_EQ(rows("kernel_trace.csv").size(), 1);

  // A trace agent beneath another agent sees which function that one calls.
  profileOn("7.0", "trace,counters", "cooperative");
  const Strings calls = columnOf(rows("hsa_api_trace.csv"), "Function");
  EXPECT_EQ(std::ranges::count(calls, "hsa_queue_create"), 2);
  EXPECT_EQ(std::ranges::count(calls, "hsa_amd_queue_intercept_create"), 1);
}

TEST_F(AgentsOnNewerRocr, AQueueFromADescriptorIsFollowedAndKeepsItsPriorityAndMask) {
  const Outcome bare = runSeeded({"--abi", "latest"}, agentScenario("descriptors"));
  ASSERT_EQ(bare.status, 0) << bare;
  EXPECT_EQ(profileOn("latest", "debug,rgp,counters,trace", "descriptors").out, bare.out);
  EXPECT_EQ(columnOf(rows("kernel_trace.csv"), "Grid_Size_X"), (Strings{"1", "2", "3"}));
  EXPECT_EQ(counter("Wavefronts"), (std::vector<double>{1, 2, 3}));
  EXPECT_THAT(atp(), ::testing::ContainsRegex(
                         "= hsa_amd_queue_create \\( agent=[^;]*;size=128;type=HSA_QUEUE_TYPE_MULTI;.*"
                         "flags_and_priority=\\[\\{1,2\\}\\];num_bits=32;cu_mask=\\[240\\]"));
  // The copy engine's queue.
  EXPECT_THAT(atp(),
              ::testing::ContainsRegex(
                  "= hsa_amd_queue_create \\( agent=[^;]*;descriptors=0x[0-9A-F]+;num_descriptors=1 \\)"));

  // No function reads a priority back, but a trace agent beneath another agent sees it set.
  profileOn("latest", "trace,counters", "descriptors");
  EXPECT_THAT(atp(),
              ::testing::ContainsRegex(
                  "SUCCESS = hsa_amd_queue_set_priority \\( [^;]*;priority=HSA_AMD_QUEUE_PRIORITY_HIGH"));
}

TEST_F(AgentsOnNewerRocr, EachPacketOfABatchHasItsOwnIndex) {
  std::vector<int> expected(66);
  std::iota(expected.begin(), expected.end(), 0);
  for (const char* agents : {"trace", "trace,counters"}) {
    profileOn("latest", agents, "two_batches");
    EXPECT_EQ(indicesOfKernels(), expected) << agents;
  }
}

TEST_F(AgentsOnNewerRocr, EachEntryOfABatchCopyIsTimedAndListed) {
  profileOn("latest", "trace", "batch_copies");
  const std::vector<Row> copies = rows("memory_copy_trace.csv");
  ASSERT_EQ(columnOf(copies, "Direction"), Strings(3, "MEMORY_COPY_HOST_TO_DEVICE"));
  EXPECT_THAT(columnOf(copies, "End_Timestamp"), ::testing::Each(::testing::Ne("0")));
  EXPECT_EQ(copies[0], copies[1]);
  EXPECT_NE(copies[1].at("Correlation_Id"), copies[2].at("Correlation_Id"));
  for (const std::string bytes : {"100", "200", "300"})
    EXPECT_THAT(readFile(out_ + "/timeline.json"), ::testing::HasSubstr("\"bytes\":" + bytes + ','));
  EXPECT_THAT(atp(), ::testing::ContainsRegex(
                         "= hsa_amd_memory_async_batch_copy \\( operation=HSA_AMD_MEMORY_COPY_OP_LINEAR;.*"
                         "sizes=\\[\\{100,200\\}\\];count=2;.*completion_signal=\\{0\\}"));
  EXPECT_THAT(
      atp(),
      ::testing::HasSubstr(
          "INVALID_ARGUMENT = hsa_amd_memory_async_batch_copy ( descriptors=NULL;num_descriptors=2 )"));
}

TEST_F(AgentsOnNewerRocr, AnExtendedDispatchIsAKernelThatTakesNoTurnUntilItsDependencyIsMet) {
  const Result result = profileOn("latest", "rgp,counters,trace", "extended_dispatch");
  EXPECT_THAT(result.err, ::testing::Not(::testing::HasSubstr("timed out")));
  EXPECT_EQ(counter("Wavefronts"), (std::vector<double>{6, 1}));
  std::vector<Row> kernels = rows("kernel_trace.csv");
  ASSERT_EQ(columnOf(kernels, "Kernel_Name"), Strings(2, "store_one"));
  if (kernels[0].at("Dispatch_Id") != "1") std::swap(kernels[0], kernels[1]);
  EXPECT_EQ(kernels[0].at("Grid_Size_X"), "384");
  EXPECT_GE(std::stoul(kernels[0].at("Start_Timestamp")), std::stoul(kernels[1].at("End_Timestamp")));
  EXPECT_THAT(atp(), ::testing::ContainsRegex(
                         "\\{256,3,1,64,1,1,0,3,1,1,2,1,1,0,0,0,[0-9]+,NULL,\\{[0-9]+\\},\\{[0-9]+\\}\\}"));
}

// The preloaded library stands in for rocprofiler-register with a client.
TEST_F(AgentsOnNewerRocr, BesideAClientOfRocprofilerSdkAnAgentNeedsTheDocumentedVariable) {
  const auto runWith = [&](const std::string& variable) {
    const Strings onNode{"env", "LD_PRELOAD=" + client("libregistry_tool.so"),
                         "HSA_TOOLS_LIB=" + library("trace"), "HSAREPLAY_OUTPUT=" + out_, variable};
    EXPECT_EQ(runFreely({"--abi", "7.0"}, onNode + agentScenario("two_batches")).status, 0);
    return std::filesystem::exists(out_);
  };
  EXPECT_FALSE(runWith("HSA_TOOLS_ROCPROFILER_V1_TOOLS=0"));
  EXPECT_TRUE(runWith("HSA_TOOLS_ROCPROFILER_V1_TOOLS=1"));
}

TEST_F(AgentsOnNewerRocr, AReplayOnRocrSetsThatVariable) {
  record(agentScenario("two_batches"));
  const Result result =
      run(onRocr(hsareplay({"replay", traces_, "--backend", "rocr", "--agent", "trace", "--tool",
                            built("tests/agents/libsdk_rule_tool.so"), "-o", out_})));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, ::testing::HasSubstr("old tools: 1\n"));
}

}  // namespace
}  // namespace hsareplay::test
