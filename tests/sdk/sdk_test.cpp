// rocprofiler-sdk on the mock, with the stand-ins of fixtures/sdk.
#include <regex>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Sdk : public MockFixture {
 protected:
  Strings rocprofv3(const Strings& options = {}) const {
    return Strings{built("fixtures/sdk/rocprofv3")} + options + Strings{rows_, "--"};
  }
  static Strings workload(const std::string& name, const std::string& count = "1") {
    return {built("fixtures/hangs/workload"), name, count};
  }
  static Strings onTwoGpus() { return {"--gpus", "2", "--scenario", built("fixtures/hangs/partners.toml")}; }
  static std::string sdkClient() { return built("tests/sdk/libdispatch_counter.so"); }

  // The profiler's file, after a command that must succeed.
  std::string rowsOf(const Strings& command) const {
    std::filesystem::remove(rows_);
    const Result result = run(command);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, Not(HasSubstr("warning")));
    return readFile(rows_);
  }

  static void expectProfile(const std::string& rows, const std::string& gpu, int kernels) {
    EXPECT_THAT(
        rows, AllOf(HasSubstr("gpu,1," + gpu), HasSubstr("hsa,hsa_queue_create"), ContainsRegex("copy,[1-9]"),
                    ContainsRegex("kernel,[_a-zA-Z][^,]*\\.kd,[0-9]+,[0-9]+,[1-9][0-9]*,[1-9]")));
    const std::regex counted("SQ_WAVES,[^,]+,([0-9]+),([0-9]+),([0-9]+)");
    int found = 0;
    for (std::sregex_iterator row(rows.begin(), rows.end(), counted); row != std::sregex_iterator();
         ++row, ++found) {
      const Word grid = std::stoull(row->str(1));
      const Word group = std::stoull(row->str(2));
      EXPECT_EQ(std::stoull(row->str(3)), (grid + group - 1) / group * ((group + 63) / 64)) << row->str();
    }
    EXPECT_EQ(found, kernels);
  }

  static void expectToolsDeadlock(const nlohmann::json& report) {
    EXPECT_EQ(report["cause"], "cycle") << report;
    EXPECT_THAT(report["headline"].get<std::string>(),
                ContainsRegex(
                    "Hang: the tool holds kernel (left|right).* back until kernel (left|right).* has ended"));
    EXPECT_THAT(report["summary"].dump(),
                AllOf(HasSubstr("\"gate\""), HasSubstr("the tool's handler on"), HasSubstr("GPU 0"),
                      HasSubstr("GPU 1"), HasSubstr("A profiler or another tool added")));
  }

  const std::string rows_ = folder_ / "rows.csv";
};

TEST_F(Sdk, TheTopologyAgreesWithTheAgentsAndGoesWithTheRun) {
  const std::string temporary = folder_ / "tmp";
  std::filesystem::create_directory(temporary);
  const std::string script =
      "ls /sys/devices/virtual/kfd/kfd/topology/nodes; n=/sys/class/kfd/kfd/topology/nodes/2; "
      "cat $n/properties $n/io_links/1/properties";
  const Result result =
      run(Strings{"env", "TMPDIR=" + temporary} +
          hsareplay({"run", "--device", "MI300X", "--gpus", "2", "--", "sh", "-c", script}));
  EXPECT_THAT(result.out,
              AllOf(::testing::StartsWith("0\n1\n2\n"), HasSubstr("simd_count 1216\n"),
                    HasSubstr("gfx_target_version 90402\n"), HasSubstr("num_xcc 8\n"),
                    HasSubstr("lds_size_in_kb 64\n"),
                    HasSubstr("type 11\nversion_major 0\nversion_minor 0\nnode_from 2\nnode_to 1\n")))
      << result;
  EXPECT_TRUE(std::filesystem::is_empty(temporary));
}

TEST_F(Sdk, RocprofProfilesAHipProgramAndItsReplay) {
  const Strings program{hipClient("hip_streams")};
  const Strings recorder = hsareplay({"record", "-o", traces_, "--"});
  const std::string rows = rowsOf(hsareplay({"run", "--"}) + recorder + rocprofv3({"--pmc"}) + program);
  const int kernels = infoOf(traces_)["dispatches"];
  EXPECT_GT(kernels, 100);
  expectProfile(rows, "gfx90a,104,AMD Instinct MI210", kernels);
  const std::string replayed = rowsOf(rocprofv3({"--pmc"}) + hsareplay({"replay", traces_, "--seed", "3"}));
  expectProfile(replayed, "gfx90a,104,AMD Instinct MI210", kernels);
  EXPECT_EQ(rowsOf(rocprofv3({"--pmc"}) + hsareplay({"replay", traces_, "--seed", "3"})), replayed);
  EXPECT_EQ(replayOf(traces_)["verdict"], "ok");
}

TEST_F(Sdk, CountersOfSeveralXccsAddUpWhicheverCommandComesFirst) {
  const Strings runner = hsareplay({"run", "--device", "MI300X", "--seed", "1", "--"});
  // The program loads the kernels that lie beside it.
  std::filesystem::copy_file(built("fixtures/hangs/workload"), folder_ / "workload");
  std::filesystem::copy_file(built("tests/sdk/gfx942.hsaco"), folder_ / "kernels.hsaco");
  const Strings program{folder_ / "workload", "stop-during-kernels"};
  const std::string rows = rowsOf(runner + rocprofv3({"--pmc"}) + program);
  expectProfile(rows, "gfx942,304,AMD Instinct MI300X", 2);
  expectProfile(rowsOf(rocprofv3({"--pmc"}) + runner + program), "gfx942,304,AMD Instinct MI300X", 2);
  EXPECT_EQ(rowsOf(runner + rocprofv3({"--pmc"}) + program), rows);
}

TEST_F(Sdk, OneTurnForTwoGpusIsFoundByASearchAndInATrace) {
  const Strings program = workload("partners-on-two-gpus");
  const Strings search = onTwoGpus() + Strings{"--schedules", "16", "-o", folder_ / "found", "--"};
  expectToolsDeadlock(reported("explore", search + rocprofv3({"--pmc"}) + program).report);
  const Outcome fixed = reported("explore", search + rocprofv3({"--pmc", "--fixed"}) + program);
  EXPECT_EQ(fixed.report["verdict"], "ok") << fixed;

  const Result recorded = run(hsareplay(Strings{"run"} + onTwoGpus() + Strings{"--"}) +
                              hsareplay({"record", "--hang-timeout", "1s", "-o", traces_, "--"}) +
                              rocprofv3({"--pmc"}) + program);
  EXPECT_EQ(recorded.status, 124) << recorded;
  expectToolsDeadlock(nlohmann::json::parse(run(hsareplay({"diagnose", "--json", traces_})).out));
  expectToolsDeadlock(reported("replay", {traces_, "--recorded-tool"}).report);
}

TEST_F(Sdk, AnEndlessKernelIsTheCauseThoughItKeepsAnothersGateShut) {
  const Strings scenario = withScenario("[[kernel]]\nname = \"left\"\nbehaviour = \"never\"\n");
  const Outcome outcome =
      runSeeded(scenario + Strings{"--gpus", "2"}, rocprofv3({"--pmc"}) + workload("partners-on-two-gpus"));
  EXPECT_EQ(outcome.report["cause"], "device") << outcome;
  // The second kernel's gate leads to the first kernel, and not to the handler that is behind that gate
  // itself.
  EXPECT_THAT(outcome.report["waits"].dump(),
              AllOf(HasSubstr("queue#1[1.2]"), Not(HasSubstr("queue#1[1.6]"))));
}

TEST_F(Sdk, AToolMayBeAClient) {
  const std::string counts = folder_ / "counts.txt";
  const Result result = run(Strings{"env", "DISPATCH_COUNTER_OUTPUT=" + counts} +
                            hsareplay({"run", "--tool", sdkClient(), "--"}) + workload("kernels", "3"));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(readFile(counts), ::testing::StartsWith("3 kernels"));
  // The only line is the note that the workload's kernels compute nothing.
  EXPECT_THAT(run(Strings{"env", "ROCP_TOOL_LIBRARIES=" + sdkClient(), "DISPATCH_COUNTER_OUTPUT=" + counts} +
                  hsareplay({"run", "--"}) + workload("kernels", "2"))
                  .err,
              ::testing::MatchesRegex("hsareplay: note: the program shares pinned[^\n]*\n"));
  EXPECT_THAT(readFile(counts), ::testing::StartsWith("2 kernels"));
}

TEST_F(Sdk, AProfilerThatGetsNoTableIsNeverSilent) {
  const Strings program = workload("kernels");
  EXPECT_THAT(run(hsareplay({"run", "--abi", "5.2", "--"}) + rocprofv3() + program).err,
              AllOf(HasSubstr("warning: the profiler will see nothing"), HasSubstr("--abi")));
  EXPECT_THAT(
      run(hsareplay({"run", "--", "env", "HSA_TOOLS_DISABLE_REGISTER=1"}) + rocprofv3() + program).err,
      HasSubstr("because HSA_TOOLS_DISABLE_REGISTER is set"));
  const Result oldRocr = run(hsareplay({"run", "--abi", "5.2", "--tool", sdkClient(), "--"}) + program);
  EXPECT_EQ(oldRocr.status, 2) << oldRocr;
  const Result tooLate = run(hsareplay({"run", "--tool", sdkClient(), "--"}) + rocprofv3() + program);
  EXPECT_THAT(tooLate.err, HasSubstr("name this one in ROCP_TOOL_LIBRARIES"));
}

}  // namespace
}  // namespace hsareplay::test
