// The counter agent, on the mock's aqlprofile extension.
#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

using Values = std::vector<double>;

class Counters : public AgentFixture {
 protected:
  std::map<std::string, std::string> sourcesOfDispatch(const std::string& dispatch) const {
    std::map<std::string, std::string> sources;
    for (const Row& row : rows("counter_sources.csv")) {
      if (row.at("Dispatch_Id") == dispatch) sources[row.at("Counter_Name")] = row.at("Source");
    }
    return sources;
  }
};

TEST_F(Counters, WavesAreCountedGroupByGroupPartialOnesIncluded) {
  const std::string list =
      "256 1 1 256 1 1 0 k\n"   // One whole group.
      "1000 1 1 256 1 1 0 k\n"  // Three, and one of 232.
      "200 1 1 100 1 1 0 k\n"   // Two whose last waves are not full.
      "10 10 1 8 8 1 0 k\n"     // Of 64, 16, 16 and 4.
      "5 5 5 4 4 4 0 k\n";      // Of 64, three of 16, three of 4, and 1.
  compile({{"k"}});
  profile({"--counters", "SQ_WAVES,Wavefronts"}, launches(list));
  EXPECT_EQ(counter("SQ_WAVES"), (Values{4, 16, 4, 4, 8}));
  EXPECT_EQ(counter("Wavefronts"), counter("SQ_WAVES"));
  compile({{"k"}}, "gfx1100");
  profile({"--counters", "SQ_WAVES", "--device", "RX7900XTX"}, launches(list));
  EXPECT_EQ(counter("SQ_WAVES"), (Values{8, 32, 8, 5, 9}));
  compile({{"k"}}, "gfx1100", "+wavefrontsize64");
  profile({"--counters", "SQ_WAVES", "--device", "RX7900XTX"}, launches(list));
  EXPECT_EQ(counter("SQ_WAVES"), (Values{4, 16, 4, 4, 8}));
}

TEST_F(Counters, AListOfThreePassesGivesOneTableWithWhatEachGivesAlone) {
  const std::string list = "FetchSize,WriteSize,L2CacheHit,TCC_REQ_sum,TCC_READ_sum,TCC_WRITE_sum,Wavefronts";
  const nlohmann::json passes =
      nlohmann::json::parse(run(hsareplay({"counters", "--json", list})).out)["devices"][0]["passes"];
  ASSERT_EQ(passes.size(), 3);
  record(scenario("pipeline"));
  const auto valuesByGrid = [&] {
    std::multiset<Strings> values;
    for (const Row& row : rows("counter_collection.csv"))
      values.insert(
          {row.at("Queue_Id"), row.at("Grid_Size"), row.at("Counter_Name"), row.at("Counter_Value")});
    return values;
  };
  std::multiset<Strings> alone;
  for (const nlohmann::json& pass : passes) {
    std::string names;
    for (const nlohmann::json& name : pass) names += name.get<std::string>() + ' ';
    profileReplay({"--counters", names});
    alone.merge(valuesByGrid());
  }
  EXPECT_EQ(profileReplay({"--counters", list}).err, "");
  EXPECT_EQ(valuesByGrid(), alone);
  EXPECT_EQ(alone.size(), 12 * 7);
  const std::vector<Row> table = rows("counters.hsa.csv");
  ASSERT_EQ(table.size(), 12);
  for (const Row& row : table) {
    EXPECT_EQ(row.size(), 8 + 7);
    for (const auto& [heading, cell] : row) EXPECT_NE(cell, "NA") << heading;
  }
}

TEST_F(Counters, KernelsOnQueuesThatWaitForEachOtherAreCountedApart) {
  for (int seed = 0; seed < 12; ++seed) {
    const Outcome outcome = runSeeded({"--counters", "SQ_WAVES", "-o", out_}, scenario("pipeline"), seed);
    ASSERT_EQ(outcome.status, 0) << outcome;
    const std::vector<Row> found = rows("counter_collection.csv");
    ASSERT_EQ(found.size(), 12);
    std::map<Word, Word> intervals;
    for (const Row& row : found) {
      EXPECT_EQ(std::stod(row.at("Counter_Value")), std::stod(row.at("Grid_Size")));
      intervals[std::stoul(row.at("Start_Timestamp"))] = std::stoul(row.at("End_Timestamp"));
    }
    Word busyUntil = 0;
    for (const auto& [start, end] : intervals) EXPECT_GE(start, std::exchange(busyUntil, end));
  }
}

TEST_F(Counters, ASessionThatNeverCompletesTimesOutAndTheRunGoesOn) {
  compile({{"endless"}, {"quick"}});
  const Result result = profile(
      Strings{"--counters", "SQ_WAVES", "--session-timeout", "2s"} +
          withScenario("[[kernel]]\nname = 'endless'\nbehaviour = 'never'"),
      launches("1 1 1 1 1 1 0 endless\n3 1 1 1 1 1 0 quick\n1 1 1 1 1 1 0 quick\n5 1 1 1 1 1 0 quick\n", 2));
  EXPECT_THAT(result.err,
              ::testing::HasSubstr("error: the session of dispatch 1 (endless) timed out after 2 s"));
  EXPECT_EQ(counter("SQ_WAVES"), (Values{3, 5}));
  EXPECT_THAT(columnOf(rows("counters.hsa.csv"), "SQ_WAVES"),
              ::testing::UnorderedElementsAre("NA", "NA", "3", "5"));
}

TEST_F(Counters, EverySpellingOfAListGivesTheSameTable) {
  for (const std::string& list :
       {std::string("SQ_WAVES,VALUInsts"), std::string("pmc: SQ_WAVES VALUInsts"),
        fileWith("rcp.txt", "SQ_WAVES\nVALUInsts"),
        fileWith("v1.txt", "# rocprof\npmc : SQ_WAVES\npmc : VALUInsts SQ_WAVES\nrange: \n"),
        fileWith("v3.txt", "\xEF\xBB\xBF\r\npmc: SQ_WAVES\tVALUInsts  # two\r\n\r\n")}) {
    profile({"--counters", list}, scenario("times_itself"));
    EXPECT_EQ(columnOf(rows("counter_collection.csv"), "Counter_Name"), (Strings{"SQ_WAVES", "VALUInsts"}))
        << list;
  }
}

TEST_F(Counters, RocprofsRangeAndKernelLinesChooseDispatches) {
  compile({{"alpha"}, {"beta"}});
  profile({"--counters", fileWith("list.txt", "pmc : SQ_WAVES\nrange: 1:4\ngpu: 0\nkernel: alp\n")},
          launches("1 1 1 1 1 1 0 alpha\n2 1 1 1 1 1 0 alpha\n3 1 1 1 1 1 0 beta\n4 1 1 1 1 1 0 alpha\n5 1 1 "
                   "1 1 1 0 alpha\n"));
  EXPECT_EQ(counter("SQ_WAVES"), (Values{2, 4}));
}

TEST_F(Counters, ValuesComeFromTheScenarioThenTheFileThenTheModelAndTheOutputSaysWhich) {
  compile({{"_Z3addii"}, {"other"}});
  const std::string measured =
      fileWith("measured.csv",
               "\"Dispatch_Id\",\"Kernel_Name\",\"Counter_Name\",\"Counter_Value\"\n"
               "1,\"add(int, int)\",\"SQ_INSTS_VALU\",1.0\n1,\"add(int, int)\",\"SQ_INSTS_SALU\",70.0\n"
               "1,\"add(int, int)\",\"SQ_WAVES\",999\n9,\"add(int, int)\",\"SQ_INSTS_SALU\",9.0e+01\n");
  profile(
      Strings{"--counters", "SQ_WAVES,VALUInsts,SQ_INSTS_SALU,SQ_INSTS_SMEM", "--counter-values", measured} +
          withScenario("[[kernel]]\nname = 'add'\ncounters = { SQ_INSTS_VALU = 1000 }"),
      launches("128 1 1 64 1 1 0 _Z3addii\n128 1 1 64 1 1 0 _Z3addii\n128 1 1 64 1 1 0 other\n"));
  EXPECT_EQ(counter("SQ_WAVES"), (Values{2, 2, 2}));
  EXPECT_EQ(counter("VALUInsts"), (Values{500, 500, 64}));
  EXPECT_EQ(counter("SQ_INSTS_SALU"), (Values{70, 90, 32}));
  EXPECT_EQ(sourcesOfDispatch("1"), (Row{{"SQ_WAVES", "dispatch"},
                                         {"VALUInsts", "scenario"},
                                         {"SQ_INSTS_SALU", "file"},
                                         {"SQ_INSTS_SMEM", "model"}}));
  EXPECT_THAT(readFile(out_ + "/counters.hsa.csv"),
              ::testing::HasSubstr("#Source of SQ_INSTS_SALU=file model\n"));
}

TEST_F(Counters, EveryCounterThatADeviceListsCanBeCollected) {
  for (const auto& [device, processor] : Row{{"MI50", "gfx906"},
                                             {"MI210", "gfx90a"},
                                             {"MI300X", "gfx942"},
                                             {"MI355X", "gfx950"},
                                             {"RX9070XT", "gfx1201"},
                                             {"RX6800", "gfx1030"},
                                             {"RX7900XTX", "gfx1100"}}) {
    const nlohmann::json offer =
        nlohmann::json::parse(run(hsareplay({"counters", "--device", device, "--json"})).out)["devices"][0];
    Strings names;
    std::string list;
    for (const nlohmann::json& counter : offer["counters"])
      list += names.emplace_back(counter["name"]) + '\n';
    ASSERT_GT(names.size(), 20) << device;
    compile({{"k"}}, processor == "gfx950" ? "gfx942" : processor);
    // LLVM 19 does not know gfx950. The low byte of the ELF header's flags names the processor.
    if (processor == "gfx950")
      fileWith("kernels.hsaco", readFile(folder_ / "kernels.hsaco").replace(48, 1, 1, '\x4f'));
    profile({"--device", device, "--counters", fileWith("all.txt", list)},
            launches("4096 1 1 256 1 1 512 k\n"));
    EXPECT_EQ(columnOf(rows("counter_collection.csv"), "Counter_Name"), names) << device;
    for (const std::string& value : columnOf(rows("counter_collection.csv"), "Counter_Value"))
      EXPECT_TRUE(std::isfinite(std::stod(value)) && std::stod(value) >= 0) << device << ' ' << value;
  }
}

TEST_F(Counters, RealCodeIsDisassembledAndAStandInIsNot) {
  profile({"--agent", "counters", "--isa"}, scenario("times_itself"));
  const std::string listing = readFile(std::filesystem::directory_iterator(out_ + "/isa")->path());
  EXPECT_THAT(listing, ::testing::ContainsRegex("store_one.*global_store_dword.*s_endpgm"));
  record(scenario("times_itself"));
  std::filesystem::remove_all(out_);
  EXPECT_THAT(profileReplay({"--agent", "counters", "--isa"}).err,
              ::testing::HasSubstr("their code is not present"));
  EXPECT_FALSE(std::filesystem::exists(out_ + "/isa"));
}

class CountersOnRocr : public AgentFixture, public ::testing::WithParamInterface<std::string> {};

TEST_P(CountersOnRocr, WithoutAqlProfileKernelsAreStillSerialisedAndGetTheirOccupancy) {
  useVersion(GetParam());
  if (IsSkipped() || HasFatalFailure()) return;
  for (const Strings& command :
       {scenario("pipeline"), scenario("fills_behind_gate"), Strings{hipClient("hip_threads"), "20"}}) {
    std::filesystem::remove_all(out_);
    const Result result =
        run(onRocr(command, {"HSA_TOOLS_LIB=" + library("counters") + ' ' + library("trace"),
                             "HSAREPLAY_OUTPUT=" + out_}));
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, ::testing::HasSubstr("the runtime cannot load libhsa-amd-aqlprofile64.so"));
    const std::filesystem::path folder = std::filesystem::directory_iterator(out_)->path();
    const Strings kernels = columnOf(readCsv(folder / "kernel_trace.csv"), "Kernel_Name");
    EXPECT_GE(kernels.size(), 12);
    EXPECT_THAT(columnOf(readCsv(folder / "occupancy.csv"), "Kernel_Name"),
                ::testing::UnorderedElementsAreArray(kernels));
  }
}

INSTANTIATE_TEST_SUITE_P(, CountersOnRocr, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
