// The agents must not crash, stall or change a correct program, even when they cannot go on themselves.
#include <fmt/core.h>

#include "tests/agents/agent_fixture.h"
#include "tests/stress/interrupted_calls.h"

namespace hsareplay::test {
namespace {

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
  return count;
}

class AgentsOnRocr : public AgentFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }

  // The program must succeed. Its files are in out_ afterwards.
  Result runWith(const Strings& agents, const Strings& command) {
    const std::string root = folder_ / "files";
    std::filesystem::remove_all(root);
    std::string tools;
    for (const std::string& agent : agents) tools += (tools.empty() ? "" : " ") + library(agent);
    Result result = run(onRocr(command, {"HSA_TOOLS_LIB=" + tools, "HSAREPLAY_OUTPUT=" + root}));
    EXPECT_EQ(result.status, 0) << result;
    out_ = std::filesystem::directory_iterator(root)->path();
    return result;
  }
};

TEST_P(AgentsOnRocr, ABatchMayFillTheRingBehindAGateThatTheSameThreadOpens) {
  runWith({"rgp"}, agentScenario("batch_behind_gate"));
  for (const Strings& agents : {Strings{"trace"}, {"trace", "counters"}, {"counters", "trace"}}) {
    runWith(agents, agentScenario("batch_behind_gate"));
    EXPECT_EQ(rows("kernel_trace.csv").size(), 126);
  }
}

TEST_P(AgentsOnRocr, KernelsAndCopiesCompleteWhileTheProgramBlocksTheHandlerThread) {
  runWith({"counters", "trace"}, agentScenario("with_handlers_blocked"));
  EXPECT_EQ(rows("occupancy.csv").size(), 63);
  EXPECT_EQ(rows("memory_copy_trace.csv").size(), 41);
}

TEST_P(AgentsOnRocr, PointersThatTheRuntimeIgnoresAreNotFollowed) {
  runWith({"trace"}, agentScenario("unread_pointers"));
  const std::string calls = readFile(out_ + "/trace.atp");
  EXPECT_THAT(calls, ::testing::HasSubstr(";options=0x10;"));
  EXPECT_THAT(calls, ::testing::HasSubstr(";range=0x10;"));
}

TEST_P(AgentsOnRocr, ALimitOnTheSizeOfFilesCostsOneWarning) {
  // The program's own thread then writes the files, and it does not block SIGXFSZ.
  const Result result =
      runWith({"trace"}, Strings{"env", "HSAREPLAY_FLUSH_INTERVAL=0s"} + agentScenario("limits_file_size"));
  EXPECT_EQ(occurrences(result.err, "hsareplay: "), 1) << result;
  EXPECT_THAT(result.err, ::testing::HasSubstr("File too large"));
}

TEST_P(AgentsOnRocr, ASignalHandlerMayMakeCallsAfterEachInstructionOfAnother) {
  for (const char* how : {"allocator", "reservations"}) runWith({"trace"}, interruptedCalls({how}));
  runWith({"rgp", "trace"}, interruptedCalls({"every_instruction"}));
}

TEST_P(AgentsOnRocr, ASignalHandlerMayWaitForItsOwnPacketsOnAnotherQueue) {
  for (const char* agent : {"trace", "counters"}) {
    const Result result = runWith({agent}, interruptedCalls({"own_packets"}));
    EXPECT_EQ(occurrences(result.err, "some of its packets are not followed"), 1) << result;
  }
}

TEST_P(AgentsOnRocr, ASignalHandlersKernelsAreListedButNotItsCalls) {
  const Result result = runWith({"trace"}, agentScenario("launches_in_handlers"));
  EXPECT_EQ(occurrences(result.err, "hsareplay: "), 1) << result;
  EXPECT_THAT(result.err, ::testing::HasSubstr("does not list calls in signal handlers"));
  EXPECT_THAT(columnOf(rows("kernel_trace.csv"), "Grid_Size_X"),
              ::testing::ElementsAre("1", "1", "2", "1", "2", "3", "1"));
  const Strings calls = columnOf(rows("hsa_api_trace.csv"), "Function");
  EXPECT_EQ(std::ranges::count(calls, "hsa_queue_add_write_index_relaxed"), 1);
}

INSTANTIATE_TEST_SUITE_P(, AgentsOnRocr, kBothVersions, versionName);

using AgentsOnTheMock = AgentFixture;

TEST_F(AgentsOnTheMock, NoScheduleHangsWithAFullRingOrABlockedHandlerThread) {
  for (const char* abi : {"5.2", "latest"}) {
    for (const char* name : {"batch_behind_gate", "with_handlers_blocked"}) {
      const Outcome outcome = reported("explore", Strings{"--abi", abi, "--agent", "trace,counters",
                                                          "--schedules", "3", "-o", out_, "--"} +
                                                      agentScenario(name));
      EXPECT_EQ(outcome.report["verdict"], "ok") << abi << ' ' << name << outcome;
    }
  }
}

TEST_F(AgentsOnTheMock, ASignalHandlerMayRingWhileItInterruptsTheAllocator) {
  const Strings options{"--agent", "trace,counters", "-o", out_};
  const Strings program = interruptedCalls({"allocator"});
  for (const Outcome& outcome : {runFreely(options, program), runSeeded(options, program)})
    EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
}

TEST_F(AgentsOnTheMock, QueriesInIterationsOverSymbolsAreListedUpToALimitAndThenCounted) {
  const Outcome outcome = runFreely({"--agent", "trace", "-o", out_}, agentScenario("many_symbol_queries"));
  EXPECT_EQ(outcome.err,
            "hsareplay: the trace agent lists 16384 of the queries that iterations over symbols made, and "
            "leaves out 3616\n");
  // Two more are made outside the iteration.
  EXPECT_EQ(occurrences(readFile(out_ + "/hsa_api_trace.csv"), "hsa_executable_symbol_get_info"), 16384 + 2);
}

TEST_F(AgentsOnTheMock, AStuckKernelBeforeAFullRingIsStillTheCauseOfTheHang) {
  for (const char* abi : {"5.2", "6.3"}) {
    const Strings options = Strings{"--abi", abi} +
                            withScenario("[[kernel]]\nname = 'store_one'\nlaunch = 1\nbehaviour = 'never'");
    const Outcome traced =
        runSeeded(options + Strings{"--agent", "trace", "-o", out_}, agentScenario("stuck_before_full_ring"));
    EXPECT_EQ(traced.status, 124) << traced;
    EXPECT_EQ(traced.report["cause"], "device") << traced;
  }
}

// A free run reports a hang only when no thread has a timeout left.
TEST_F(AgentsOnTheMock, WatchingAStuckCopyDoesNotHideTheHang) {
  const Outcome outcome = runFreely({"--agent", "trace", "-o", out_}, agentScenario("stuck_copy"));
  EXPECT_EQ(outcome.status, 124) << outcome;
}

using AgentsWithoutDisk = AgentFixture;

TEST_F(AgentsWithoutDisk, StepAsideWithOneWarning) {
  std::filesystem::create_directory(out_);
  for (const char* agent : {"trace", "counters"}) {
    const Result result =
        run(withTmpfs(out_, "20k",
                      onRocr(agentScenario("batch_behind_gate"),
                             {"HSA_TOOLS_LIB=" + library(agent), "HSAREPLAY_OUTPUT=" + out_})));
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_EQ(result.out, "PASS\n");
    EXPECT_EQ(occurrences(result.err, "No space left"), 1) << result;
  }
}

class AgentWithoutMemory : public AgentFixture, public ::testing::WithParamInterface<std::string> {
 protected:
  Result runWith(const std::string& failure) const {
    const Strings variables{"LD_PRELOAD=" + built("tests/agents/libfailing_allocator.so"),
                            "HSAREPLAY_OUTPUT=" + out_, failure};
    const std::string agent = library(GetParam());
    if (GetParam() == "opencl")
      return run(Strings{"env", "OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd",
                         "POCL_CACHE_DIR=" + built("tests/opencl/pocl-cache"), "OPENCL_LAYERS=" + agent} +
                 variables + Strings{built("tests/opencl/opencl_client"), "profiling"});
    const Strings program{built("tests/generated/generated_program"), client("kernel.hsaco"), "2"};
    // Only the mock has aqlprofile and dbgapi, and only ROCr 5.2 aborts when a ring overflows.
    if (GetParam() == "trace") return run(onRocr(program, variables + Strings{"HSA_TOOLS_LIB=" + agent}));
    return run(Strings{"env"} + variables +
               hsareplay(Strings{"run", "--abi", "latest", "--tool", agent, "--"} + program));
  }
};

// The failures are spread over the run, and lie closer together at its start.
TEST_P(AgentWithoutMemory, StepsAsideWithOneWarningAndTheProgramEndsTheSame) {
  if (GetParam() == "opencl" && !std::filesystem::exists("/etc/OpenCL/vendors/pocl.icd"))
    return skipOrFail("PoCL is not installed; ci/setup installs it");
  const Result whole = runWith("FAIL_FROM=");
  ASSERT_EQ(whole.status, 0) << whole;
  const double allocations = std::stod(whole.err.substr(whole.err.find("allocations ") + 12));
  const char* wanted = std::getenv("HSAREPLAY_TEST_FAILURES");
  const int failures = wanted != nullptr ? std::stoi(wanted) : 6;
  std::size_t warnings = 0;
  for (int i = 0; i < failures; ++i) {
    const double share = static_cast<double>(i) / failures;
    const std::string failure = fmt::format("FAIL_{}={}", i % 2 == 0 ? "FROM" : "ONLY",
                                            1 + static_cast<int>(allocations * share * share));
    const Result result = runWith(failure);
    ASSERT_EQ(result.status, 0) << failure << result;
    ASSERT_EQ(result.out, whole.out) << failure;
    const std::size_t count = occurrences(result.err, "runs on without it: out of memory");
    EXPECT_LE(count, 1) << failure << result;
    warnings += count;
  }
  // A run may need fewer allocations than the first did.
  EXPECT_GT(warnings, failures / 2);
}

INSTANTIATE_TEST_SUITE_P(, AgentWithoutMemory,
                         ::testing::Values("trace", "counters", "rgp", "debug", "opencl"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace hsareplay::test
