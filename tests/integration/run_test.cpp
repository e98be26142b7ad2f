// Unmodified programs and tools on the mock.
#include <regex>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

Strings onMock(const Strings& options, const Strings& command) {
  return hsareplay(Strings{"run"} + options + Strings{"--"} + command);
}

Strings valuesOf(const std::string& rocminfo, const std::string& key) {
  Strings values;
  const std::regex line("\n +" + key + ": +([^\n]*[^ \n])");
  for (std::sregex_iterator match(rocminfo.begin(), rocminfo.end(), line); match != std::sregex_iterator();
       ++match)
    values.push_back((*match)[1]);
  return values;
}

void expectPasses(const Strings& command) {
  const Result result = run(command);
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("PASS"));
}

class RunHip : public OnBothVersions {};

TEST_P(RunHip, PassesOnOneGpuAndOnEight) {
  for (const char* gpus : {"1", "8"}) expectPasses(onMock({"--gpus", gpus}, {hipClient("hip_features")}));
  expectPasses(onMock({}, {hipClient("hip_threads")}));
}

TEST_P(RunHip, FillsCopiesAndStreamOperationsTakeEffect) {
  for (const std::string gpus : {"1", "8"}) {
    const Result result = run(onMock({"--gpus", gpus}, {hipClient("hip_transfers")}));
    EXPECT_EQ(result.out, "PASS on " + gpus + " devices\n") << result;
    EXPECT_EQ(result.err, "");
  }
}

TEST_P(RunHip, CanBeRecordedThereAndReplayed) {
  expectPasses(onMock({"--gpus", "2"}, hsareplay({"record", "-o", traces_, "--", hipClient("hip_streams")})));
  const nlohmann::json info = infoOf(traces_);
  EXPECT_EQ(info["gpus"].size(), 2);
  EXPECT_EQ(info["header"]["tables"][1]["slots"], version_ == "52" ? 48 : 71);
  EXPECT_EQ(kernelCounts(info)["empty()"], 101);
  expectReplaysOk();
}

TEST_P(RunHip, TheMockExportsAllThatRealRocrDoesUnderItsVersion) {
  const auto exportsOf = [](const std::string& library) {
    std::istringstream lines(run({"nm", "--dynamic", "--defined-only", "--just-symbols", library}).out);
    std::set<std::string> names;
    for (std::string name; std::getline(lines, name);) {
      if (name.starts_with("hsa_")) names.insert(name);
    }
    return names;
  };
  Strings missing;
  const std::set<std::string> real =
      exportsOf(version_ == "63" ? HSAREPLAY_ROCM63 "/lib/libhsa-runtime64.so.1" : HSAREPLAY_ROCR52);
  std::ranges::set_difference(real, exportsOf(built("lib/hsareplay/libhsa-runtime64.so")),
                              std::back_inserter(missing));
  EXPECT_GT(real.size(), 200);
  EXPECT_THAT(missing, ::testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(, RunHip, kBothVersions, versionName);

using Runs = RocrFixture;

TEST_F(Runs, OpenMpPassesOnOneGpuAndOnEight) {
  if (!std::filesystem::exists(client("omp_target")))
    return skipOrFail("LLVM 19's OpenMP libraries are missing; ci/setup unpacks them");
  for (const std::string gpus : {"1", "8"}) {
    const Result result = run(onMock({"--gpus", gpus}, {client("omp_target")}));
    EXPECT_THAT(result.out, ::testing::AllOf(HasSubstr("devices " + gpus), HasSubstr("PASS"))) << result;
  }
}

TEST_F(Runs, RocRandPassesOnOneGpuAndOnEight) {
  for (const std::string gpus : {"1", "8"}) {
    const Result result = run(onMock({"--gpus", gpus}, {client("rocrand_client")}));
    EXPECT_EQ(result.out, "PASS on " + gpus + " devices\n") << result;
    EXPECT_EQ(result.status, 0);
  }
}

TEST_F(Runs, RawHsaProgramsPass) {
  expectPasses(onMock({}, {client("hsa_dispatch"), client("kernel.hsaco")}));
  for (const char* name : {"producers", "late_header", "atomics", "handler_chain", "wait_any",
                           "value_pointer", "locked_memory", "symbols", "failures", "racing_inits"})
    expectPasses(onMock({}, scenario(name)));
}

TEST_F(Runs, RocminfoShowsEachDeviceByName) {
  const std::map<std::string, Strings> devices{
      {"MI50", {"gfx906", "60"}},    {"mi210", {"gfx90a", "104"}},   {"MI250X", {"gfx90a", "110"}},
      {"MI300X", {"gfx942", "304"}}, {"RX 6800", {"gfx1030", "60"}}, {"rx-7900-xtx", {"gfx1100", "96"}}};
  for (const auto& [name, figures] : devices) {
    const std::string shown = run(onMock({"--device", name}, {"rocminfo"})).out;
    EXPECT_THAT(valuesOf(shown, "Name"), ::testing::Contains(figures[0]));
    EXPECT_THAT(valuesOf(shown, "Compute Unit"), ::testing::ElementsAre("64", figures[1]));
  }
}

TEST_F(Runs, ATraceOrAPastedRocminfoGivesTheMachine) {
  const std::string real = run(recording({"rocminfo"})).out;
  EXPECT_EQ(run(onMock({"--device", traces_}, {"rocminfo"})).out, real);

  writeFile(folder_ / "mail.txt", "\xef\xbb\xbfHi,\r\nAgent 2 hangs. Name: no idea\r\n> " +
                                      std::regex_replace(real, std::regex("\n"), "\r\n> ") +
                                      "\r\nSize: big\r\n");
  const std::string shown = run(onMock({"--device", folder_ / "mail.txt"}, {"rocminfo"})).out;
  for (const char* key : {"Name", "Marketing Name", "Compute Unit", "Segment", "Size", "Chip ID", "L2"}) {
    EXPECT_THAT(valuesOf(real, key), ::testing::Not(::testing::IsEmpty()));
    EXPECT_EQ(valuesOf(shown, key), valuesOf(real, key)) << key;
  }
}

TEST_F(Runs, ABadDeviceGetsTheChoicesOrTheLine) {
  const auto refusal = [](const Strings& options) {
    const Result result = run(onMock(options, {"true"}));
    EXPECT_EQ(result.status, 2);
    return result.err;
  };
  EXPECT_THAT(refusal({"--device", "H100"}), HasSubstr("MI50, MI100, MI210, MI250X, MI300X, MI300A"));
  EXPECT_THAT(refusal({"--gpus", "9"}), HasSubstr("from 1 to 8"));
  writeFile(folder_ / "info", "Agent 1\n  Name: gfx90a\n  Compute Unit: many\n");
  EXPECT_THAT(refusal({"--device", folder_ / "info"}),
              HasSubstr("info:3: \"Compute Unit\" should be a whole number"));
  writeFile(folder_ / "info", "\nAgent 1\n  Name: gfx90a\n");
  EXPECT_THAT(refusal({"--device", folder_ / "info"}), HasSubstr("info:2: this agent has no"));
}

TEST_F(Runs, AToolSeesARunAndAReplayInEitherLayout) {
  const std::string tool = client("libcounting_tool.so");
  for (const char* abi : {"5.2", "6.3"})
    EXPECT_THAT(run(onMock({"--abi", abi, "--tool", tool}, scenario("thread_churn"))).out,
                HasSubstr("the tool saw 300 signals"));
  record(scenario("thread_churn"));
  EXPECT_THAT(run(hsareplay({"replay", traces_, "--tool", tool})).out,
              HasSubstr("the tool saw 300 signals\nok: "));
}

TEST_F(Runs, AToolThatDoesNotLoadIsAnErrorWithTheLoadersReason) {
  for (const auto& [tool, reason] : {std::pair{"libnone.so", "cannot open shared object file"},
                                     {"libm.so.6", "undefined symbol: OnLoad"}}) {
    for (const Strings& command : {onMock({"--tool", tool}, {"rocminfo"}),
                                   hsareplay({"replay", HSAREPLAY_FORMAT_1_TRACE, "--tool", tool})}) {
      const Result result = run(command);
      EXPECT_EQ(result.status, 2);
      EXPECT_THAT(result.err, HasSubstr(reason));
    }
  }
}

class ToolProtocol : public OnBothVersions {
 protected:
  static std::string tool(const std::string& name) { return client("lib" + name + "_tool.so"); }

  // The shell adds to what is already preloaded, and becomes a program that starts and stops the runtime.
  static Strings program(const std::string& preloaded, const Strings& variables) {
    return Strings{"env"} + variables +
           Strings{"sh", "-c", R"(LD_PRELOAD="$LD_PRELOAD $0" exec "$1")", preloaded, client("hsa_start")};
  }

  std::string saidOnMock(const Strings& command, const Strings& options = {}) const {
    return run(onMock(Strings{"--abi", version_ == "52" ? "5.2" : "6.3"} + options, command)).out;
  }
};

TEST_P(ToolProtocol, ToolsLoadInRealRocrsOrderAndHearOfTheSameFailures) {
  const std::string listed =
      "HSA_TOOLS_LIB=" + tool("refusing") + " libm.so.6 " + tool("plain") + " libnone.so";
  for (const std::string& more : {std::string(), ' ' + tool("late"), ' ' + tool("plain")}) {
    const Strings command = program(tool("late") + ' ' + tool("early"), {listed + more});
    const std::string real = run(onRocr(command)).out;
    EXPECT_THAT(real, HasSubstr(" !librefusing_tool.so"));
    EXPECT_EQ(real.find("load early") != std::string::npos, version_ == "63") << real;
    EXPECT_EQ(saidOnMock(command), real);
  }
}

// Neither build of ROCr here links rocprofiler-register, so this follows ROCr's source.
TEST_P(ToolProtocol, ARegisteredProfilerShutsOutAllToolsButOurOwn) {
  const auto said = [&](const std::string& variable) {
    return saidOnMock(program(tool("registry"), {"HSA_TOOLS_LIB=" + tool("late"), variable}),
                      {"--tool", tool("plain")});
  };
  const std::string registration = "register hsa 11400 11400: 1 table of version 3\n";
  const auto both = [](const std::string& between) {
    return "load plain\n" + between + "load late\nunload late\nunload plain\n";
  };
  const std::string offered = version_ == "63" ? registration : "";
  const std::string alone = version_ == "63" ? "load plain\n" + registration + "unload plain\n" : both("");
  EXPECT_EQ(said("A=1"), alone);
  EXPECT_EQ(said("HSA_TOOLS_ROCPROFILER_V1_TOOLS=Off"), alone);
  EXPECT_EQ(said("HSA_TOOLS_ROCPROFILER_V1_TOOLS=0"), alone);
  EXPECT_EQ(said("HSA_TOOLS_ROCPROFILER_V1_TOOLS=1"), both(offered));
  EXPECT_EQ(said("NO_PROFILER=1"), both(offered));
  EXPECT_EQ(said("HSA_TOOLS_DISABLE_REGISTER=1"), both(""));
}

INSTANTIATE_TEST_SUITE_P(, ToolProtocol, kBothVersions, versionName);

TEST_F(Runs, TheAqlProfileTableGivesItsVersionAndRefusesThreadTracesByName) {
  const Result result = run(onMock({}, {client("hsa_start"), "aqlprofile"}));
  const std::string refusal = "the mock runtime does not support aqlprofile's thread traces\n";
  EXPECT_EQ(result.out, "version 2.0\n" + refusal);
  EXPECT_EQ(result.err, "hsareplay: " + refusal);
}

class Timeout : public MockFixture {};

TEST_F(Timeout, LeavesAProgramThatComputes) {
  const Outcome outcome = runFreely({"--hang-timeout", "500ms"}, scenario("long_host_phase", "computing"));
  EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
}

}  // namespace
}  // namespace hsareplay::test
