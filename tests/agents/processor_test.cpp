// The table of GPU processors, against LLVM.
#include <elf.h>

#include <cstring>

#include "agents/counters/occupancy.h"
#include "mock_hsa/pal/gpu.h"
#include "rocm/code/target.h"
#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

using Processors = AgentFixture;

rgp::AsicInfo asicInfoOf(const std::string& name) {
  pal::GpuProperties properties;
  properties.name = name;
  rgp::RgpFile file;
  pal::Gpu(properties).describe(file, {});
  return file.gpu;
}

TEST_F(Processors, EveryRowThatTheCompilerKnowsAgreesWithTheCompiler) {
  // Each count of registers lies just past a step for one of the sizes and granules.
  std::vector<KernelSource> kernels;
  for (const unsigned vgprs : {1, 25, 49, 65, 73, 97, 121, 129, 169, 241})
    kernels.push_back({.name = "v" + std::to_string(vgprs), .vgprs = vgprs, .group = 64});
  kernels.push_back({.name = "lds", .lds = 16384, .group = 256});
  const std::string known = run({"llc-19", "-mtriple=amdgcn", "-mcpu=help", "/dev/null", "-o", "-"}).err;

  int compared = 0;
  for (const Processor& processor : Processor::all()) {
    const std::string name(processor.name);
    if (name.ends_with("generic") || known.find("  " + name + ' ') == std::string::npos) continue;
    SCOPED_TRACE(name);
    const std::string listing = compile(kernels, name);
    Elf64_Ehdr header{};
    std::memcpy(&header, readFile(folder_ / "kernels.o").data(), sizeof header);
    EXPECT_EQ(rocm::Target{name}.elfFlags(), header.e_flags);

    std::size_t at = 0;
    for (const KernelSource& kernel : kernels) {
      const std::string label = "; Occupancy: ";
      at = listing.find(label, at) + label.size();
      const KernelResources used{.vgprs = kernel.vgprs,
                                 .sgprs = 8,
                                 .waveSize = processor.narrowestWave(),
                                 .spansTwoCus = processor.isRdna()};
      // LLVM reserves 96 scalar registers on these, for a hardware fault.
      const Word limit = name == "gfx802" || name == "gfx805" ? 8 : processor.wavesPerSimd;
      EXPECT_EQ(std::min(agents::Occupancy::of(processor, used, kernel.group, kernel.lds).waves(), limit),
                std::stoul(listing.substr(at, 3)))
          << kernel.name;
    }
    ++compared;
  }
  EXPECT_GE(compared, 39);
}

TEST_F(Processors, Gfx1102HasTheSmallerRegisterFileInACaptureToo) {
  EXPECT_EQ(asicInfoOf("gfx1102").vgprsPerSimd, 1024);
  EXPECT_EQ(asicInfoOf("gfx1100").vgprsPerSimd, 1536);
}

// LLVM 19 does not know gfx950. Later versions give it FeatureAddressableLocalMemorySize163840.
TEST_F(Processors, Gfx950Has160KibibytesOfLds) {
  const auto wavesOn = [](const char* name) {
    return agents::Occupancy::of(Processor::named(name), {.vgprs = 8, .sgprs = 8}, 256, 32768).waves();
  };
  EXPECT_EQ(wavesOn("gfx942"), 2);
  EXPECT_EQ(wavesOn("gfx950"), 5);
  EXPECT_EQ(asicInfoOf("gfx950").ldsBytes, 163840);
}

TEST_F(Processors, OneThatIsNewerThanTheTableIsLikeTheNearestBeforeIt) {
  EXPECT_EQ(Processor::find("gfx1037"), nullptr);
  EXPECT_EQ(Processor::named("gfx1037:xnack-").counters, CounterSet::kGfx10);
  EXPECT_EQ(Processor::named("gfx2000").major, 20);
  EXPECT_TRUE(Processor::named("gfx2000").isRdna());
  for (const char* name : {"", "gfx", "gfx9", "gfxzzzz", "AMD EPYC"})
    EXPECT_EQ(Processor::named(name).major, 0) << name;
}

}  // namespace
}  // namespace hsareplay::test
