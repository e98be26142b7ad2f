// AMD's files about counters, and the library through which rocprofiler-sdk gets the mock's values.
#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kMappedDefinitions = R"(
SQ_RARE:
  architectures:
    gfx942/gfx90a: {block: SQ, event: 300}
    gfx908: {block: SQ, event: 301}
  description: A rare event.
RarePerWave:
  architectures:
    gfx942/gfx90a:
      expression: reduce(SQ_RARE, sum) / reduce(SQ_WAVES, sum)
)";

constexpr const char* kListedDefinitions = R"(
rocprofiler-sdk:
  counters-schema-version: 1
  counters:
  - name: SQ_RARE
    description: A rare event.
    definitions:
    - {architectures: [gfx908], block: SQ, event: 301}
    - {architectures: [gfx90a, gfx942], block: SQ, event: 300}
  - name: RarePerWave
    definitions:
    - architectures: [gfx90a, gfx942]
      expression: reduce(SQ_RARE, sum) / reduce(SQ_WAVES, sum)
)";

class CounterInputs : public AgentFixture {
 protected:
  // With the test's folder for a ROCm, whatever the machine has.
  Result withOwnRocm(const Strings& arguments) const {
    return run(Strings{"env", "-u", "ROCPROFILER_METRICS_PATH", "ROCM_PATH=" + std::string(folder_.path())} +
               hsareplay(arguments));
  }

  void install(const std::string& definitions) const {
    std::filesystem::create_directories(folder_ / "share/rocprofiler-sdk");
    fileWith("share/rocprofiler-sdk/counter_defs.yaml", definitions);
  }

  std::string definitionsOf(const Row& formulas) const {
    std::string text;
    for (const auto& [name, formula] : formulas)
      text.append(name).append(": {architectures: {gfx942/gfx90a: {expression: '").append(formula) +=
          "'}}}\n";
    return fileWith("definitions.yaml", text);
  }

  void expectRefusal(const Strings& arguments, const std::string& message) const {
    const Result result = withOwnRocm(Strings{"counters"} + arguments);
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_THAT(result.err, HasSubstr(message));
  }

  Strings libraryClient(const Strings& arguments, const std::string& code = client("kernel.hsaco")) const {
    return Strings{built("tests/agents/aqlprofile_client"), code} + arguments;
  }
};

TEST_F(CounterInputs, RocprofilersFormsOfAListAreRead) {
  for (const char* text : {"# A comment\njobs:\n  - pmc: [SQ_CYCLES, TA_BUSY_avr]\n    kernel_trace: true\n  "
                           "- pmc:\n    - SQ_WAVES\n",
                           "\xEF\xBB\xBF{\r\n\t\"jobs\": "
                           "[{\"pmc_groups\":[[\"SQ_CYCLES\",\"TA_BUSY_avr\"],[\"SQ_WAVES\"]]}]\r\n}",
                           "---\nshared: &shared {pmc: SQ_CYCLES TA_BUSY_avr}\njobs: [{<<: *shared}, {pmc: "
                           "['SQ_WAVES:device=0']}]",
                           "pmc: SQ_CYCLES:device=0 TA_BUSY_avr\npmc: SQ_WAVES:device=0 SQ_WAVES:device=1\n",
                           "SQ_CYCLES:device=0\nTA_BUSY_avr\nSQ_WAVES\n"})
    EXPECT_EQ(withOwnRocm({"counters", fileWith("list", text)}).out,
              "# gfx90a: 1 pass\npmc: SQ_CYCLES TA_BUSY_avr SQ_WAVES\n")
        << text;
}

TEST_F(CounterInputs, AMistakeInAListIsNamedWithItsLine) {
  for (const auto& [text, message] :
       Row{{"jobs:\n  - pmc: [SQ_WAVES\n", "list:3: this is neither YAML nor JSON"},
           {"- pmc: [SQ_WAVES]\n", "list:1: keys with values belong here"},
           {"{\"pmc\": [\"SQ_WAVES\"]}", "list:1: 'jobs' is missing"},
           {"jobs:\n  - kernel_trace: true\n", "list names no counter"},
           {"jobs:\n  - pmc: [SQ_WAVES]\n    pmc: [SQ_CYCLES]\n", "list:3: 'pmc' is given twice"},
           {"jobs:\n  - pmc:\n    - SQ_WAVE\n", "list:3: hsareplay knows no counter 'SQ_WAVE'"},
           {"jobs:\n  - kernel_include_regex: '('\n", "list:2: '(' is not a usable regular expression"},
           {"jobs:\n  - kernel_iteration_range: '[4-2]'\n",
            "list:2: kernel_iteration_range: '4-2' ends before"},
           {"jobs: &jobs\n  - kernel_iteration_range: &own [*own]\n", "list:2: a single value belongs here"},
           {"pmc: SQ_WAVES:gpu=0\n", "list:1: in 'SQ_WAVES:gpu=0', only device=NUMBER may follow"}})
    expectRefusal({fileWith("list", text)}, message);
}

TEST_F(CounterInputs, EachJobsFiltersAndEachDeviceApplyToItsOwnCounters) {
  compile({{"_ZN2ns3addEi"}, {"add_more"}, {"other"}});
  const Result result =
      profile({"--counters", fileWith("jobs.yaml", R"(
jobs:
  - {pmc: [SQ_WAVES], kernel_include_regex: 'add', kernel_exclude_regex: '_\w+$', kernel_iteration_range: "[1, [3-4]]"}
  - {pmc: [SQ_ITEMS], kernel_include_regex: '^add$', truncate_kernels: true, kernel_iteration_range: [2]}
  - {pmc: [SQ_ITEMS:device=0, SQ_INSTS:device=1], kernel_include_regex: more}
)")},
              launches("1 1 1 1 1 1 0 _ZN2ns3addEi\n2 1 1 1 1 1 0 add_more\n3 1 1 1 1 1 0 _ZN2ns3addEi\n"
                       "4 1 1 1 1 1 0 other\n5 1 1 1 1 1 0 _ZN2ns3addEi\n"));
  EXPECT_THAT(counter("SQ_WAVES"), ElementsAre(1, 5));
  EXPECT_THAT(counter("SQ_ITEMS"), ElementsAre(2, 3));
  EXPECT_THAT(counter("SQ_INSTS"), ElementsAre());
  EXPECT_EQ(rows("counters.hsa.csv").size(), 4);
  EXPECT_THAT(result.err, HasSubstr("SQ_INSTS is only for a device that this process does not have"));
}

TEST_F(CounterInputs, BothLayoutsOfDefinitionsGiveCountersThatAScenarioCanSet) {
  compile({{"k"}});
  for (const char* definitions : {kMappedDefinitions, kListedDefinitions}) {
    profile(Strings{"--counters", "RarePerWave,SQ_RARE", "--counter-definitions",
                    fileWith("definitions.yaml", definitions)} +
                withScenario("[[kernel]]\nname = 'k'\ncounters = { SQ_RARE = 60 }"),
            launches("256 1 1 64 1 1 0 k\n"));
    EXPECT_THAT(counter("RarePerWave"), ElementsAre(15));
    EXPECT_THAT(counter("SQ_RARE"), ElementsAre(60));
  }
}

TEST_F(CounterInputs, TheInstalledDefinitionsAddToOurOwnAndANamedFileOutranksThem) {
  expectRefusal({"SQ_RARE"}, "A GPU has more counters than hsareplay's own set");
  install(std::string(kMappedDefinitions) + "Wavefronts: {architectures: {gfx90a: {expression: '7'}}}\n");
  const auto offer = [&](const Strings& arguments) {
    return nlohmann::json::parse(withOwnRocm(Strings{"counters", "--json"} + arguments).out)["devices"][0];
  };
  const nlohmann::json installed = offer({"SQ_RARE"});
  EXPECT_EQ(installed["counters"][0]["formula"], "SQ_WAVES");
  EXPECT_EQ(installed["further_counters"].back(),
            (nlohmann::json{
                {"name", "SQ_RARE"}, {"description", "A rare event."}, {"block", "SQ"}, {"event", 300}}));
  EXPECT_EQ(offer({"--counter-definitions", folder_.path()})["counters"][0]["formula"], "7");
  expectRefusal({"--device", "MI50", "SQ_RARE"},
                "It looked in its own set and in " + std::string(folder_.path()));

  install("broken: [");
  EXPECT_EQ(withOwnRocm({"counters", "SQ_WAVES"}).status, 0);
  expectRefusal({"SQ_RARE"}, "AMD's definitions could not be read");
}

TEST_F(CounterInputs, ADefinitionThatCannotBeUsedIsRefusedOnlyWhenItIsAskedFor) {
  Row formulas{{"Loop", "1 + Pool"},
               {"Pool", "Loop"},
               {"Cut", "SQ_WAVES *"},
               {"Lost", "SQ_NOTHING"},
               {"Wide", "GRBM_COUNT + TA_TA_BUSY + TA_FLAT_READ_WAVEFRONTS + TA_FLAT_WRITE_WAVEFRONTS"},
               {"Twice40", "1"}};
  for (int i = 0; i < 40; ++i) {
    const std::string next = "Twice" + std::to_string(i + 1);
    formulas["Twice" + std::to_string(i)].append(next).append("+").append(next);
  }
  const std::string file = definitionsOf(formulas);
  for (const auto& [name, message] : Row{{"Loop", "Loop: it is defined by itself"},
                                         {"Cut", "definitions.yaml:1: Cut: the formula ends where"},
                                         {"Lost", "its formula names 'SQ_NOTHING'"},
                                         {"Wide", "Wide needs more events than gfx90a can count in one pass"},
                                         {"Twice0", "has more than 500 operands"}})
    expectRefusal({"--counter-definitions", file, name}, message);
  EXPECT_EQ(withOwnRocm({"counters", "--counter-definitions", file, "Twice38"}).status, 0);
  const std::string job = fileWith("job.yaml", "jobs: [{pmc: [Twice38], extra_counters: definitions.yaml}]");
  EXPECT_EQ(withOwnRocm({"counters", job}).out, "# gfx90a: 1 pass\npmc: Twice38\n");
}

TEST_F(CounterInputs, AnAccumulatorSharesAPassWithTheCounterBeforeIt) {
  const std::string list = fileWith("list",
                                    "pmc: SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES\n"
                                    "pmc: SQ_INST_LEVEL_LDS SQ_ACCUM_PREV_HIRES Mean\n");
  EXPECT_EQ(withOwnRocm({"counters", list, "--counter-definitions",
                         definitionsOf({{"Mean", "reduce(accumulate(SQ_LEVEL_WAVES, HIGH_RES), sum)"}})})
                .out,
            "# gfx90a: 2 passes\npmc: SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES SQ_INST_LEVEL_LDS Mean\n"
            "pmc: SQ_ACCUM_PREV_HIRES_of_SQ_INST_LEVEL_LDS\n");
}

// An MI300X has 8 XCCs, each with 4 shader engines and 16 channels of L2, and 304 compute units in all.
TEST_F(CounterInputs, EachXccOfAnMi300HasItsOwnSamplesAndClock) {
  compile({{"k"}}, "gfx942");
  const Row formulas{{"Busy", "100*reduce(SQ_ACTIVE_INST_VALU,sum)/CU_NUM/reduce(GRBM_GUI_ACTIVE,max)"},
                     {"OfXcc", "reduce(reduce(SQ_WAVES, sum, [DIMENSION_SHADER_ENGINE]), max)"},
                     {"OfThree", "select(SQ_WAVES, [DIMENSION_XCC=[1], DIMENSION_SHADER_ENGINE=[0,2:3]])"},
                     {"Engines", "array_count/simd_arrays_per_engine"}};
  const std::map<std::string, double> expected{
      {"VALUBusy", 50},    {"Busy", 50},         {"GRBM_GUI_ACTIVE", 8000}, {"MemUnitBusy", 25},
      {"TCC_HIT_max", 10}, {"TCC_HIT[127]", 10}, {"FetchSize", 72},         {"OfXcc", 8},
      {"OfThree", 6},      {"Engines", 32}};
  std::string list;
  for (const auto& [name, value] : expected) list.append(name).append(",");
  profile(
      Strings{"--device", "MI300X", "--counters", list, "--counter-definitions", definitionsOf(formulas)} +
          withScenario("[[kernel]]\nname = 'k'\n[kernel.counters]\nGRBM_GUI_ACTIVE = 8000\n"
                       "SQ_ACTIVE_INST_VALU = 152000\nTA_TA_BUSY = 128000\nTCC_HIT = 1280\n"
                       "TCC_EA0_RDREQ = 1024\nTCC_BUBBLE = 256\nTCC_EA0_RDREQ_32B = 256"),
      launches("4096 1 1 64 1 1 0 k\n"));
  for (const auto& [name, value] : expected) EXPECT_THAT(counter(name), ElementsAre(value)) << name;
}

// The kernel has 100 waves. The model gives it 1,512 cycles, and 19 hits in L2.
TEST_F(CounterInputs, TheLibraryGivesEachSampleOnceWithItsCoordinates) {
  const Strings events{"GRBM", "2", "SQ", "4", "TA", "15", "TCC", "17"};
  EXPECT_EQ(runSeeded({}, libraryClient(Strings{"gfx90a", "1", "8", "104", "1"} + events)).out,
            "INSTANCE=1 1 1512 1512\nINSTANCE=1 SE=8 8 100 13\nINSTANCE=14 SE=8 112 10584 95\n"
            "INSTANCE=32 32 19 1\n");
  compile({{"store_one"}}, "gfx942");
  EXPECT_EQ(runFreely({"--device", "MI300X"},
                      libraryClient({"gfx942", "8", "32", "304", "1", "GRBM", "2", "SQ", "4"},
                                    folder_ / "kernels.hsaco"))
                .out,
            "XCD=8 INSTANCE=1 8 12096 1512\nXCD=8 INSTANCE=1 SE=4 32 100 4\n");
}

TEST_F(CounterInputs, TheLibraryGivesAScenariosValuesAlsoToEventsThatOnlyAmdDefines) {
  install(kListedDefinitions);
  const Result result = withOwnRocm(
      Strings{"run"} + withScenario("[[kernel]]\nname = '*'\ncounters = { SQ_RARE = 80, GRBM_COUNT = 5 }") +
      Strings{"--"} + libraryClient({"gfx90a", "1", "8", "104", "1", "GRBM", "0", "SQ", "300"}));
  EXPECT_EQ(result.out, "INSTANCE=1 1 5 5\nINSTANCE=1 SE=8 8 80 10\n") << result;
}

TEST_F(CounterInputs, TheLibraryIsUsedWhateverAProgramsRpathFinds) {
  // The client's RPATH starts with its own folder.
  std::filesystem::copy_file(built("tests/agents/aqlprofile_client"), folder_ / "client");
  std::filesystem::copy_file(client("libplain_tool.so"), folder_ / "libhsa-amd-aqlprofile64.so.1");
  const Strings command{
      folder_ / "client", client("kernel.hsaco"), "gfx90a", "1", "8", "104", "1", "SQ", "4"};
  EXPECT_THAT(run(command).err, HasSubstr("undefined symbol: aqlprofile_"));
  EXPECT_EQ(runFreely({}, command).out, "INSTANCE=1 SE=8 8 100 13\n");
}

TEST_F(CounterInputs, TheLibraryRefusesThreadTracesTooManyEventsAndRealRuntimes) {
  const Strings mi210{"gfx90a", "1", "8", "104", "1"};
  EXPECT_THAT(runFreely({}, libraryClient(mi210)).err,
              HasSubstr("does not support aqlprofile's thread traces"));
  EXPECT_THAT(runFreely({}, libraryClient(mi210 + Strings{"GRBM", "0", "GRBM", "2", "GRBM", "3"})).err,
              HasSubstr("the block GRBM counts at most 2 events at a time"));
  // ROCr probes for the name without a version.
  EXPECT_FALSE(std::filesystem::exists(built("lib/hsareplay/libhsa-amd-aqlprofile64.so")));
  std::filesystem::copy_file(built("tests/agents/aqlprofile_client"), folder_ / "client");
  std::filesystem::create_symlink(built("lib/hsareplay/libhsa-amd-aqlprofile64.so.1"),
                                  folder_ / "libhsa-amd-aqlprofile64.so.1");
  const Result result =
      run(onRocr(Strings{folder_ / "client", client("kernel.hsaco")} + mi210 + Strings{"SQ", "4"}));
  EXPECT_EQ(result.status, 3) << result;
  EXPECT_THAT(result.err, HasSubstr("works only with the mock runtime"));
}

}  // namespace
}  // namespace hsareplay::test
