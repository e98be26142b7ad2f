// What all agents share: when they collect, how much, and where it goes.
#include <csignal>
#include <thread>

#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

class AgentSettings : public AgentFixture {
 protected:
  // Both HSA agents must keep the kernels of these sizes.
  void expectKept(const Strings& options, const Strings& command, const Strings& grids) const {
    profile(Strings{"--agent", "trace", "--counters", "SQ_WAVES"} + options, command);
    EXPECT_EQ(columnOf(rows("kernel_trace.csv"), "Grid_Size_X"), grids);
    EXPECT_EQ(columnOf(rows("counter_collection.csv"), "Grid_Size"), grids);
  }

  void expectRefused(const Strings& options, const std::string& message) const {
    const Result result = run(hsareplay(Strings{"run"} + options + Strings{"--", "echo", "it ran"}));
    EXPECT_EQ(result.status, 2);
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, ::testing::HasSubstr(message));
  }
};

TEST_F(AgentSettings, TheProgramStopsAndResumesEveryAgentByEitherName) {
  expectKept({}, scenario("switches"), {"1", "2", "4"});
  expectKept({"--start-disabled"}, scenario("switches", "codexl"), {"2", "4"});
}

TEST_F(AgentSettings, AnAgentAloneOnRocrOffersTheEntryPoints) {
  const Result result =
      run(onRocr(scenario("switches", "codexl"), {"HSA_TOOLS_LIB=" + library("trace"),
                                                  "HSAREPLAY_OUTPUT=" + out_, "HSAREPLAY_START_DISABLED=1"}));
  ASSERT_EQ(result.status, 0) << result;
  out_ = std::filesystem::directory_iterator(out_)->path();
  EXPECT_EQ(columnOf(rows("kernel_trace.csv"), "Grid_Size_X"), (Strings{"2", "4"}));
}

TEST_F(AgentSettings, DelayAndDurationGoByVirtualTime) {
  expectKept({"--delay", "90min", "--duration", "120min"}, scenario("hourly"), {"2", "3"});
}

TEST_F(AgentSettings, LimitsKeepTheFirstAndSaySo) {
  expectKept({"--max-kernels", "2"}, scenario("hourly"), {"1", "2"});
  const Result result = profile({"--agent", "trace", "--max-calls", "7"}, scenario("hourly"));
  EXPECT_EQ(rows("hsa_api_trace.csv").size(), 7);
  EXPECT_EQ(rows("kernel_trace.csv").size(), 5);
  EXPECT_THAT(result.err, ::testing::HasSubstr("the limit of 7 API calls is reached"));
}

TEST_F(AgentSettings, FilterFilesFromWindowsReadAsCleanOnes) {
  compile({{"_Z3addii"}, {"mul"}, {"div"}});
  expectKept({"--kernel-filter", fileWith("kernels.txt", "\xEF\xBB\xBF# mine\r\n\r\nadd\r\n  d*  \r\n"),
              "--api-filter", fileWith("calls.txt", "\xEF\xBB\xBFhsa_signal_*\r\n\r\nhsa_queue_create\r\n")},
             launches("1 1 1 1 1 1 0 _Z3addii\n2 1 1 1 1 1 0 mul\n3 1 1 1 1 1 0 div\n"), {"1", "3"});
  const Strings functions = columnOf(rows("hsa_api_trace.csv"), "Function");
  EXPECT_THAT(functions, ::testing::Contains("hsa_executable_freeze"));
  for (const std::string& function : functions)
    EXPECT_TRUE(!function.starts_with("hsa_signal_") && function != "hsa_queue_create") << function;
}

TEST_F(AgentSettings, AKilledProgramLeavesWholeFilesUpToTheLastFlush) {
  Running program(hsareplay({"run", "--agent", "trace,counters", "-o", out_, "--"}) +
                  scenario("launches_and_stays"));
  program.awaitOutput("ready");
  const auto holdsKernel = [&](const char* file) {
    return readFile(out_ + '/' + file).find("store_one") != std::string::npos;
  };
  while (!holdsKernel("trace.atp") || !holdsKernel("kernels.occupancy"))
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  ::kill(program.child(), SIGKILL);
  EXPECT_EQ(program.wait().status, 128 + SIGKILL);
  EXPECT_EQ(rows("kernel_trace.csv").size(), 1);
  EXPECT_EQ(counter("Wavefronts"), std::vector<double>{1});
  EXPECT_TRUE(nlohmann::json::accept(readFile(out_ + "/timeline.json")));
}

TEST_F(AgentSettings, SeveralProcessesGetASubfolderEachWithAllPassesMerged) {
  const Result result =
      run(hsareplay({"run", "--agent", "trace", "--counters", "FetchSize,WriteSize,L2CacheHit", "-o", out_,
                     "--", "sh", "-c", R"("$0" "$1" times_itself; "$0" "$1" switches)",
                     client("hsa_scenario"), client("kernel.hsaco")}));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, ::testing::HasSubstr("counter pass 2 of 2"));
  std::multiset<std::size_t> counts;
  for (const auto& entry : std::filesystem::directory_iterator(out_)) {
    ASSERT_THAT(entry.path().filename(), ::testing::StartsWith("hsa_scenario."));
    const std::size_t kernels = readCsv(entry.path() / "kernel_trace.csv").size();
    EXPECT_EQ(readCsv(entry.path() / "counter_collection.csv").size(), 3 * kernels);
    counts.insert(kernels);
  }
  EXPECT_EQ(counts, (std::multiset<std::size_t>{1, 3}));
}

TEST_F(AgentSettings, MistakesAreRefusedBeforeTheProgramRuns) {
  expectRefused({"--agent", "tracer"}, "tracer not in {trace,counters");
  expectRefused({"--agent", "trace", "-o", "/proc/nowhere"}, "cannot create the folder /proc/nowhere");
  expectRefused({"--agent", "trace", "-o", fileWith("file", "")}, "cannot create the folder");
  expectRefused({"--agent", "trace", "-o", "/proc/self"}, "cannot write to the folder /proc/self");
  expectRefused({"--agent", "trace", "--delay", "soon"}, "--delay: ");
  expectRefused({"--agent", "trace", "--api-filter", folder_ / "missing"}, "--api-filter: cannot ");
  expectRefused({"--agent", "trace", "--isa"}, "--isa goes with --agent counters");
  expectRefused({"--delay", "1s"}, "--delay goes with --agent NAME");
  expectRefused({"--counters", "SQ_WAVES", "--pass", "2"}, "these counters take 1 pass");
  expectRefused({"--counters", "SQ_WAVE"}, "knows no counter 'SQ_WAVE' for gfx90a; the nearest are SQ_WAVES");
  expectRefused({"--counters", fileWith("list.txt", "SQ_WAVES\nvaluinsts\n")},
                "list.txt:2: hsareplay knows no counter 'valuinsts' for gfx90a; the nearest are VALUInsts");
  expectRefused(withScenario("[[kernel]]\nname = '*'\ncounters = { TCC_HITS = 1 }"),
                "scenario.toml:1: hsareplay knows no counter 'TCC_HITS' for gfx90a");
}

TEST_F(AgentSettings, AnAgentAloneRefusesABadVariableByName) {
  const Result result =
      run(onRocr(scenario("pipeline"), {"HSA_TOOLS_LIB=" + library("trace"), "HSAREPLAY_MAX_CALLS=many"}));
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, ::testing::StartsWith("hsareplay: HSAREPLAY_MAX_CALLS: "));
}

TEST_F(AgentSettings, ExploreRepeatsTheAgentsOptionsAndLeavesNoAgentFiles) {
  record(scenario("pipeline"));
  const Outcome outcome = reported("explore", Strings{traces_, "-o", out_, "--agent", "trace", "--max-calls",
                                                      "9", "--no-demangle", "--fault", "stall-queue"});
  EXPECT_THAT(outcome.out, ::testing::HasSubstr(" --agent trace --max-calls 9 --no-demangle --schedule "))
      << outcome;
  for (const auto& entry : std::filesystem::directory_iterator(out_))
    EXPECT_EQ(entry.path().extension(), ".schedule");
}

}  // namespace
}  // namespace hsareplay::test
