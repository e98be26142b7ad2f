// A machine that lists an NPU, as one with a Ryzen AI processor does.
#include "tests/machines/machine_fixture.h"

namespace hsareplay::test {
namespace {

class Npus : public MachineFixture {
 protected:
  Result replayOnRocr() const { return run(onRocr(hsareplay({"replay", traces_, "--backend", "rocr"}))); }

  const Strings laptop_{"--device", HSAREPLAY_SOURCE_DIR "/tests/machines/rocminfo_with_npu.txt"};
};

TEST_F(Npus, OneFromRocminfoOrFromATraceIsNeitherACpuNorAGpu) {
  const Answers expected{{"1.0xa114", "8: 0x2"},
                         {"1.isas", "gfx1151 gfx11-generic"},
                         {"2.name", "aie2"},
                         {"2.kind", "3"},
                         {"2.pools", "5 4"},
                         {"2.isas", ""},
                         {"2.caches", "0x1022"},
                         {"2.0xa116", "refused"},
                         {"1>2.link", "type 0, distance 0, 0 MB/s"},
                         {"0>2.free", "error 0x1000"},
                         {"copy to last", "0x1000"}};
  expectAmong(recordOnMachine(laptop_, machineClient("try_out")), expected);
  expectAmong(onMachine({"--device", traces_}, machineClient("try_out")), expected);
  EXPECT_EQ(infoOf(traces_)["gpus"], nlohmann::json::array({"gfx1151"}));
  expectReplaysOk(1);
}

// A replay compares whole arrays, with whatever the program had in the parts that ROCr leaves alone.
TEST_F(Npus, OnlyTheStartOfSomeEmptyArraysIsWritten) {
  expectAmong(onMachine(laptop_),
              {{"2.0x12", "4: 0"}, {"2.0x9", "6: 0"}, {"2.0x3003", "4: 0"}, {"0.0x3003", "8: 0"}});
  EXPECT_EQ(onMachine({"--device", "MI300X"})["1.0x3003"], "4: 0");
}

TEST_F(Npus, ATraceThatOnlyListsOneReplaysOnAMachineWithout) {
  recordOnMachine(laptop_, {"rocminfo"});
  expectReplaysOk(1);
  const Result result = replayOnRocr();
  EXPECT_EQ(result.status, 0) << result;
}

TEST_F(Npus, ATraceThatUsesOneNeedsOne) {
  recordOnMachine(laptop_, machineClient("use_npu_memory"));
  const Result result = replayOnRocr();
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, ::testing::HasSubstr("hsa_amd_memory_pool_allocate uses an NPU"));

  const std::string source = folder_ / "program.cpp";
  ASSERT_EQ(run(hsareplay({"export", traces_, "--cpp", "-o", source})).status, 0);
  EXPECT_THAT(readFile(source),
              ::testing::ContainsRegex("npu[0-9]* = findAgent\\(hsa_device_type_t\\(3\\), 0\\)"));
}

}  // namespace
}  // namespace hsareplay::test
