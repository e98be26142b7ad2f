// What each ROCr version says of a machine, and which version a program gets.
#include "mock_hsa/machine/devices.h"
#include "mock_hsa/machine/rocr_choice.h"
#include "tests/machines/machine_fixture.h"
#include "trace/cut/anonymizer.h"
#include "trace/format/machine.h"

namespace hsareplay::test {
namespace {

class Versions : public MachineFixture {
 protected:
  static std::string fake(const std::string& name) { return built("tests/machines/lib" + name + ".so"); }

  // The minor version of AMD's extension, for a program that loads those libraries.
  static int extensionFor(const Strings& libraries, const Strings& options = {}) {
    const std::string answer = onMachine(options, machineClient("describe", libraries))["0x208"];
    return answer == "refused" ? 0 : std::stoi(answer.substr(answer.find(' ')), nullptr, 16);
  }
};

TEST_F(Versions, EachAnswersItsOwnAttributesInTheirWidths) {
  const auto under = [](const char* abi) { return onMachine({"--device", "MI300X", "--abi", abi}); };
  const std::string wideGrid = "12: 0xffffffffffffffff 0xffffffff";
  const std::string narrowGrid = "12: 0xffff7fffffff 0xffff";
  const std::string own = "gfx942:sramecc+:xnack-";
  expectAmong(under("6.3"), {{"1.isas", own}, {"1.0x9", wideGrid}, {"1.0xa116", "refused"}});
  expectAmong(under("6.4"), {{"0x208", "2: 0x7"},
                             {"1.isas", own + " gfx9-4-generic:sramecc+:xnack-"},
                             {"1.compatible", "10"},
                             {"1.isa_grid", wideGrid},
                             {"1.0xa116", "refused"}});
  expectAmong(under("7.0"), {{"1.0x9", narrowGrid},
                             {"1.isa_grid", narrowGrid},
                             {"0.0x9", "12: 0 0"},
                             {"1.0xa116", "8: 0x800000000"},
                             {"1.0xa117", "8: 0x600000000"},
                             {"0.0xa116", "8: 0"},
                             {"0.0xa118", "32: 0 0 0 0"},
                             {"1.0xa119", "refused"},
                             {"1.0x300d", "refused"},
                             {"0x209", "refused"}});
  Answers latest = under("latest");
  expectAmong(latest, {{"0x209", "1: 0"},
                       {"0x20a", "1: 0"},
                       {"0x20b", "refused"},
                       {"1.0x9", "12: 0xffffffffffff 0xffff"},
                       {"1.0x300d", "1: 0"},
                       {"1.0xa119", "1: 0"},
                       {"1.0xa11a", "8: 0"},
                       {"1.0xa11c", "16: 0 0"},
                       {"1.0xa120", "24: 0x1 0x1 0x1"},
                       {"1.0xa122", "24: 0xffffffff 0xffffffff 0xffffffff"},
                       {"1.0xa123", "4: 0"},
                       {"1.0xa124", "1: 0"},
                       {"1.0xa125", "refused"},
                       {"0.0xa119", "refused"}});
  EXPECT_THAT(latest["1.0xa118"], ::testing::MatchesRegex("32:( 0x[0-9a-f]+){3} 0x3b9aca00"));
}

TEST_F(Versions, AGenericIsaHasOnlyTheFeaturesOfItsFamily) {
  for (const auto& [device, isas] : Answers{{"MI50", "gfx906:sramecc+:xnack- gfx9-generic:xnack-"},
                                            {"MI210", "gfx90a:sramecc+:xnack-"},
                                            {"RX9070XT", "gfx1201 gfx12-generic"}})
    expectAmong(onMachine({"--device", device, "--gpus", "2", "--abi", "7.0"}),
                {{"1.isas", isas}, {"2.isas", isas}});
}

TEST_F(Versions, TheScratchLimitCanBeSetUpToItsMaximumWhereScratchIsReclaimed) {
  const auto tried = [](const char* device) {
    return onMachine({"--device", device, "--abi", "7.0", "--seed", "1"}, machineClient("try_out"));
  };
  expectAmong(tried("MI300X"),
              {{"scratch 0x100000", "0, 8: 0x100000"}, {"scratch 0x4000000000000", "0x1001, 8: 0x100000"}});
  EXPECT_EQ(tried("MI210")["scratch 0x100000"], "0x1001, 8: 0");
}

TEST_F(Versions, ATraceOfAnOlderRocrServesAsTheMachineOfANewerOne) {
  for (const char* version : {"52", "63"}) {
    SCOPED_TRACE(version);
    useVersion(version);
    if (IsSkipped()) return;
    std::filesystem::remove_all(traces_);
    record({client("hsa_start")});
    // What ROCr 1.18 answers on the simulated driver.
    expectAmong(onMachine({"--device", traces_}, machineClient("describe", {fake("like_hip_7")})),
                {{"0x208", "2: 0xb"},
                 {"0.pools", "2 8 3 4"},
                 {"0.0xa013", "1: 0x1"},
                 {"1.pools", "4 8"},
                 {"1.0x9", "12: 0xffff7fffffff 0xffff"},
                 {"1.0xa10a", "4: 0x2"},
                 {"1.0xa116", "8: 0x100000000"},
                 {"1.0xa117", "8: 0"}});
  }
  std::filesystem::remove_all(traces_);
  useVersion("52");
  record({client("hsa_start")});
  useVersion("63");
  EXPECT_EQ(runFreely({"--device", traces_}, {hipClient("hip_streams")}).status, 0);
}

TEST_F(Versions, TheMachineOfANewerTraceKeepsItsVersionUnlessHipCannotRunOnThat) {
  recordOnMachine({"--device", "MI50", "--abi", "7.0"}, {client("hsa_start")});
  EXPECT_EQ(extensionFor({}, {"--device", traces_}), 11);
  EXPECT_EQ(extensionFor({fake("importing_sampler")}, {"--device", traces_}), 11);
  expectAmong(onMachine({"--device", traces_}, machineClient("describe", {fake("like_hip_5_7")})),
              {{"0x208", "2: 0x6"}, {"1.isas", "gfx906:sramecc+:xnack-"}, {"1.0xa116", "refused"}});
}

// As a recorder that knew only the attributes of ROCr 6.3 describes a machine with that AMD extension.
Machine recordedWithExtension(std::uint16_t minor) {
  Machine machine = mock::buildMachine(mock::hostWith("MI210", 1).value_or(std::vector<mock::AgentSpec>{}));
  setAttribute(machine.entities.front(), 0x208, bytesOf<std::uint16_t>({&minor, 1}));
  return machine;
}

TEST_F(Versions, ATraceBetweenTwoRowsGetsTheLaterOneAndKeepsItsAttributes) {
  // ROCm 6.2, 7.1, 7.2, and one from the future.
  for (const auto& [minor, row] :
       std::map<std::uint16_t, std::string>{{5, "6.3"}, {14, "latest"}, {15, "latest"}, {99, "latest"}}) {
    EXPECT_EQ(mock::rocrOf(recordedWithExtension(minor)).name, row);
    EXPECT_EQ(mock::rocrFor({}, recordedWithExtension(minor)), nullptr);
  }
}

TEST_F(Versions, AMachineFromAnOlderRecorderGetsTheAttributesOfItsRocr) {
  const Machine recorded = recordedWithExtension(11);
  ASSERT_EQ(mock::rocrFor({}, recorded), &rocrNamed("7.0"));
  const Machine seen = mock::asSeenBy(rocrNamed("7.0"), recorded);
  EXPECT_FALSE(attributeOf(recorded.entities.at(1), 0xa116).has_value());
  EXPECT_TRUE(attributeOf(seen.entities.at(1), 0xa116).has_value());
}

TEST_F(Versions, TheMockExportsWhatHip7Imports) {
  const Result symbols = run(
      {"nm", "--dynamic", "--defined-only", "--just-symbols", built("lib/hsareplay/libhsa-runtime64.so.1")});
  for (const std::string name :
       {"hsa_amd_memory_get_preferred_copy_engine", "hsa_amd_portable_export_dmabuf_v2",
        "hsa_ext_sampler_create_v2", "hsa_amd_signal_wait_all"})
    EXPECT_THAT(symbols.out, ::testing::HasSubstr(name + "@@ROCR_1\n"));
}

TEST_F(Versions, AProgramGetsTheOldestThatHasAllItsImports) {
  EXPECT_EQ(extensionFor({}), 6);
  EXPECT_EQ(extensionFor({fake("importing_sampler")}), 7);
  EXPECT_EQ(extensionFor({fake("like_hip_7")}), 11);
  EXPECT_EQ(extensionFor({fake("like_hip_7"), fake("importing_sampler")}), 11);
  EXPECT_EQ(extensionFor({fake("like_hip_7"), fake("importing_queues")}), 33);
  EXPECT_EQ(extensionFor({fake("importing_queues_weakly")}), 6);
  EXPECT_EQ(extensionFor({fake("like_hip_without_imports")}), 33);
  EXPECT_EQ(extensionFor({fake("like_hip_7")}, {"--abi", "6.4"}), 7);
}

// A seeded run prepares its machine before main.
TEST_F(Versions, ALibraryThatIsLoadedLateCountsUnderASeedToo) {
  EXPECT_EQ(extensionFor({fake("like_hip_7")}, {"--seed", "1"}), 11);
}

TEST_F(Versions, OfTheHipsWithOneSonameOnlyTheOneWithoutNewerImportsGetsRocr52) {
  EXPECT_EQ(extensionFor({"libamdhip64.so.5"}), 0);
  EXPECT_EQ(extensionFor({"libamdhip64.so.5", fake("importing_queues")}), 0);
  expectAmong(onMachine({}, machineClient("describe", {fake("like_hip_5_7")})),
              {{"0x208", "2: 0x6"}, {"1.0xa10a", "4: 0x2"}});
}

TEST_F(Versions, AMachineThatTheProgramsHipCannotUseGetsAWarningWithWhatToTry) {
  using ::testing::HasSubstr;
  const auto warningFor = [&](const Strings& options, const std::string& hip) {
    return runFreely(options, machineClient("describe", {hip})).err;
  };
  EXPECT_THAT(warningFor({"--device", "MI300A"}, "libamdhip64.so.5"),
              HasSubstr("does not know gfx942, and will leave that GPU out. Use a newer HIP, or give "
                        "--device one of gfx906, gfx908, gfx90a, gfx1030\n"));
  EXPECT_THAT(warningFor({"--abi", "7.0"}, "libamdhip64.so.5"),
              HasSubstr("memory pool. Leave out --abi, or give --abi 5.2\n"));
  EXPECT_THAT(warningFor({"--device", "MI300X", "--abi", "6.4"}, fake("like_hip_5_7")),
              HasSubstr("two ISAs for it. Leave out --abi, or give --abi 6.3\n"));
  EXPECT_EQ(warningFor({"--device", "RX6800"}, "libamdhip64.so.5"), "");
  EXPECT_EQ(warningFor({"--abi", "6.1"}, "libamdhip64.so.5"), "");
  EXPECT_EQ(warningFor({"--abi", "7.0"}, fake("like_hip_5_7")), "");
  EXPECT_EQ(warningFor({"--device", "MI355X", "--abi", "7.0"}, fake("like_hip_7")), "");
}

TEST_F(Versions, DbgapiHasTheLaterVersionsOfItsFunctions) {
  const Result symbols = run(
      {"nm", "--dynamic", "--defined-only", "--just-symbols", built("lib/hsareplay/librocm-dbgapi.so.0")});
  for (const char* symbol :
       {"amd_dbgapi_process_get_info@AMD_DBGAPI_0.77\n", "amd_dbgapi_read_memory@AMD_DBGAPI_0.78\n",
        "amd_dbgapi_process_get_info@AMD_DBGAPI_0.80\n", "amd_dbgapi_wave_get_info@AMD_DBGAPI_0.82\n"})
    EXPECT_THAT(symbols.out, ::testing::HasSubstr(symbol));
}

TEST_F(Versions, AnonymizingRemovesTheNewerIdsOfADevice) {
  constexpr std::string_view kId = "serial_1";
  const auto shows = [&](const std::optional<Event>& event) {
    return event && !std::ranges::search(event->data, bytesOf(kId)).empty();
  };
  for (const auto& [attribute, isId] : {std::pair{0xa11a, true}, {0xa11c, true}, {0xa116, false}}) {
    fb::EntityT agent;
    agent.domain = static_cast<std::uint8_t>(Domain::Agent);
    setAttribute(agent, attribute, bytesOf(kId));
    const Buffer detail = packDetail(agent);
    Anonymizer anonymizer;
    EXPECT_EQ(shows(anonymizer.anonymize({.kind = Kind::Detail, .data = detail})), !isId) << attribute;

    const std::array<Word, 3> arguments{1, static_cast<Word>(attribute), 1};
    anonymizer.anonymize(
        {.kind = Kind::Enter, .function = FunctionId::hsa_agent_get_info, .words = arguments});
    const Event answer{
        .kind = Kind::Return, .function = FunctionId::hsa_agent_get_info, .data = bytesOf(kId)};
    EXPECT_EQ(shows(anonymizer.anonymize(answer)), !isId) << attribute;
  }
}

}  // namespace
}  // namespace hsareplay::test
