// The built-in devices, their links and their copy engines.
#include <fmt/format.h>

#include "tests/machines/machine_fixture.h"

namespace hsareplay::test {
namespace {

using Devices = MachineFixture;

TEST_F(Devices, EachHasItsFiguresByItsProductName) {
  struct Figures {
    const char* device;
    const char* target;
    unsigned chip, computeUnits, xccs, lds, xgmiEngines, properties;
  };
  for (const Figures& gpu : {Figures{"MI100", "gfx908", 0x738c, 120, 1, 64, 6, 0},
                             {"MI300X", "gfx942", 0x74a1, 304, 8, 64, 14, 0},
                             {"mi325x", "gfx942", 0x74a5, 304, 8, 64, 14, 0},
                             {"MI350X", "gfx950", 0x75a0, 256, 8, 160, 14, 0},
                             {"MI355X", "gfx950", 0x75a3, 256, 8, 160, 14, 0},
                             {"RX 9070 XT", "gfx1201", 0x7550, 64, 1, 64, 0, 0},
                             {"Strix Halo", "gfx1151", 0x1586, 40, 1, 64, 0, 2}}) {
    SCOPED_TRACE(gpu.device);
    const auto answer = [](int bytes, unsigned value) {
      return value == 0 ? fmt::format("{}: 0", bytes) : fmt::format("{}: {:#x}", bytes, value);
    };
    expectAmong(onMachine({"--device", gpu.device}), {{"1.name", gpu.target},
                                                      {"1.0xa000", answer(4, gpu.chip)},
                                                      {"1.0xa002", answer(4, gpu.computeUnits)},
                                                      {"1.0xa111", answer(4, gpu.xccs)},
                                                      {"1.lds", std::to_string(gpu.lds)},
                                                      {"1.0xa10b", answer(4, gpu.xgmiEngines)},
                                                      {"1.0xa114", answer(8, gpu.properties)},
                                                      {"1.0xa010", "1: 0x1"}});
  }
}

TEST_F(Devices, ATargetsNameGivesItsFirstProduct) {
  for (const auto& [target, product] : Answers{{"gfx906", "MI50"},
                                               {"gfx908", "MI100"},
                                               {"GFX90A", "MI210"},
                                               {"gfx942", "MI300X"},
                                               {"gfx950", "MI350X"},
                                               {"gfx1030", "RX6800"},
                                               {"gfx1100", "RX7900XTX"},
                                               {"gfx1151", "StrixHalo"},
                                               {"gfx1201", "RX9070XT"}})
    EXPECT_EQ(onMachine({"--device", target}), onMachine({"--device", product})) << target;
}

TEST_F(Devices, TheNamesThatRocminfoPrintsAreAccepted) {
  EXPECT_EQ(onMachine({"--device", "AMD Instinct MI355X"}), onMachine({"--device", "MI355X"}));
  EXPECT_EQ(onMachine({"--device", "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-"}),
            onMachine({"--device", "MI300X"}));
  expectAmong(onMachine({"--device", "gfx942:xnack+"}),
              {{"1.isas", "gfx942:sramecc+:xnack+"}, {"0x206", "1: 0x1"}});
  for (const char* wrong : {"gfx1100:xnack+", "gfx942:xnack", "gfx942:"})
    EXPECT_EQ(runFreely({"--device", wrong}, {"true"}).status, 2) << wrong;
}

TEST_F(Devices, AnMi300aNodeHasFourCpusAndEachGpuIsNearestToItsOwn) {
  expectAmong(onMachine({"--device", "MI300A", "--gpus", "2"}),
              {{"3.kind", "0"},
               {"3.0xa002", "4: 0x30"},
               {"4.name", "gfx942"},
               {"4.0xa111", "4: 0x6"},
               {"4.0xa114", "8: 0x2"},
               {"4.0xa013", "1: 0x1"},
               {"4>0.link", "type 4, distance 15, 64000 MB/s, atomics"},
               {"5>0.link", "type 4, distance 30, 64000 MB/s, atomics"},
               {"5>1.link", "type 4, distance 15, 64000 MB/s, atomics"}});
}

TEST_F(Devices, InstinctGpusAreLinkedByXgmiAndRadeonsByPcie) {
  const std::string toHost = "type 2, distance 20, 32000 MB/s, atomics";
  expectAmong(onMachine({"--device", "MI300X", "--gpus", "2"}),
              {{"1>2.link", "type 4, distance 15, 64000 MB/s, atomics"}, {"1>0.link", toHost}});
  expectAmong(onMachine({"--device", "RX9070XT", "--gpus", "2"}),
              {{"1>2.link", "type 2, distance 40, 32000 MB/s, atomics"}, {"0>2.link", toHost}});
}

TEST_F(Devices, OnlyXgmiEnginesCarryACopyBetweenXgmiPeers) {
  const auto tried = [](const char* device) {
    return onMachine({"--device", device, "--gpus", "2", "--seed", "1"}, machineClient("try_out"));
  };
  expectAmong(tried("MI350X"), {{"1>2.accepted", "0xfffc"},
                                {"1>2.free", "0xfffc"},
                                {"0>2.accepted", "0xffff"},
                                {"2>0.accepted", "0xffff"},
                                {"2>0.free", "0xffff"}});
  expectAmong(tried("MI250X"),
              {{"1>2.accepted", "0x1c"}, {"0>2.accepted", "0x1f"}, {"2>0.accepted", "0x1e"}});
  // It has the links, but no engines for them.
  expectAmong(tried("MI50"), {{"1>2.accepted", "0x3"}, {"1>2.free", "0x3"}});
}

TEST_F(Devices, AnEngineIsPreferredOnlyBetweenTheGpusOfAFullBoard) {
  Answers board = onMachine({"--device", "MI300X", "--gpus", "8"});
  std::set<std::string> engines;
  for (const int peer : {1, 2, 4, 5, 6, 7, 8}) engines.insert(board[fmt::format("3>{}.preferred", peer)]);
  EXPECT_THAT(engines,
              ::testing::UnorderedElementsAre("0x4", "0x10", "0x40", "0x100", "0x400", "0x1000", "0x4000"));
  expectAmong(board, {{"0>1.preferred", "0"}, {"1>0.preferred", "0"}, {"1>1.preferred", "error 0x1004"}});
  EXPECT_EQ(onMachine({"--device", "MI300X", "--gpus", "4"})["1>2.preferred"], "0");
  EXPECT_EQ(onMachine({"--device", "MI250X", "--gpus", "8"})["1>2.preferred"], "0");
  EXPECT_EQ(onMachine({"--device", "MI300A"})["0>1.preferred"], "error 0x1000");
}

TEST_F(Devices, ABlockedCopyHoldsUpCopiesToOtherAgentsOnlyOverPcie) {
  const auto verdict = [&](const char* device, const char* gpus) {
    return runSeeded({"--device", device, "--gpus", gpus}, machineClient("copy_past_blocked"))
        .report["verdict"];
  };
  EXPECT_EQ(verdict("MI300X", "8"), "ok");
  EXPECT_EQ(verdict("MI210", "4"), "ok");
  // Its three xGMI engines do not suffice for four peers.
  EXPECT_EQ(verdict("MI210", "5"), "hang");
  EXPECT_EQ(verdict("RX7900XTX", "2"), "hang");
}

TEST_F(Devices, CopiesOnXgmiEnginesReplay) {
  recordOnMachine({"--device", "MI355X", "--gpus", "2", "--abi", "latest"}, machineClient("try_out"));
  expectReplaysOk(1);
}

TEST_F(Devices, RocminfosOutputGetsTheLinksEnginesAndVersionOfItsGpus) {
  const std::string shown =
      run(hsareplay({"run", "--device", "MI350X", "--gpus", "2", "--", "rocminfo"})).out;
  const std::string path = folder_ / "rocminfo.txt";
  writeFile(path, shown);
  expectAmong(onMachine({"--device", path}), {{"0x208", "2: 0x6"},
                                              {"1.lds", "160"},
                                              {"1.0xa111", "4: 0x8"},
                                              {"1.0xa010", "1: 0x1"},
                                              {"1>2.free", "0xfffc"},
                                              {"1>2.link", "type 4, distance 15, 76800 MB/s, atomics"}});
  writeFile(path, "> Runtime Ext Version:     1.11\n" + shown);
  expectAmong(onMachine({"--device", path}), {{"0x208", "2: 0xb"}, {"1.0xa116", "8: 0x800000000"}});
}

TEST_F(Devices, TheHostHasItsFourthPoolOnceAVersionIsAskedFor) {
  EXPECT_EQ(onMachine({})["0.pools"], "2 3 4");
  const Strings withHip = machineClient("describe", {built("tests/machines/liblike_hip_5_7.so")});
  EXPECT_EQ(onMachine({}, withHip)["0.pools"], "2 8 3 4");
  expectAmong(onMachine({"--device", "RX9070XT", "--abi", "7.0"}),
              {{"0.pools", "2 8 3 4"}, {"1.pools", "4"}});
}

class HostPools : public MachineFixture, public ::testing::WithParamInterface<std::string> {};

TEST_P(HostPools, AreThoseOfRealRocr) {
  useVersion(GetParam());
  if (IsSkipped()) return;
  EXPECT_EQ(onMachine({"--abi", version_ == "52" ? "5.2" : "6.3"})["0.pools"],
            answersOf(onRocr(machineClient("describe")))["0.pools"]);
}

INSTANTIATE_TEST_SUITE_P(Devices, HostPools, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
