// Unmodified programs and tools on the mock.
#include <regex>

#include "tests/integration/rocr_fixture.h"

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
  EXPECT_THAT(refusal({"--device", "H100"}), HasSubstr("MI50, MI210, MI250X, MI300X, RX6800, RX7900XTX"));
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

}  // namespace
}  // namespace hsareplay::test
