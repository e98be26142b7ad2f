// Occupancy, from compiled code to the agent's files, against what the compiler says of the same kernels.
#include <fmt/core.h>

#include <random>
#include <regex>

#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

struct CompiledFor {
  std::string name;
  std::string processor;
  std::string features;
  std::string device;
};

class Occupancies : public AgentFixture, public ::testing::WithParamInterface<CompiledFor> {
 protected:
  static constexpr int kKernels = 170;

  static std::vector<KernelSource> kernelsFor(const CompiledFor& target) {
    std::seed_seq seed(target.name.begin(), target.name.end());
    std::mt19937 random(seed);
    const auto upTo = [&](unsigned most) { return static_cast<unsigned>(1 + random() % most); };
    const bool hasAccumulation = target.processor == "gfx90a" || target.processor == "gfx942";
    std::vector<KernelSource> kernels;
    // Mostly one resource is scarce, so that each is often the limit.
    for (int i = 0; i < kKernels; ++i) {
      const auto isScarce = [&](int resource) { return i % 5 == resource || i % 5 == 4; };
      const unsigned group = isScarce(0) ? upTo(256) : i % 2 == 0 ? upTo(1024) : 32U << (upTo(6) - 1);
      kernels.push_back({.name = fmt::format("k{}", i),
                         .vgprs = upTo(isScarce(0) ? 256 : 24),
                         .sgprs = isScarce(1) ? 60 + upTo(36) : upTo(40),
                         .accumulationVgprs = hasAccumulation && isScarce(0) && i % 2 == 0 ? upTo(200) : 0,
                         .lds = isScarce(2) ? upTo(65536 >> (i % 4)) : 0,
                         .group = group});
    }
    return kernels;
  }

  static Strings figuresIn(const std::string& listing, const std::string& label) {
    Strings figures;
    for (std::size_t at = 0; (at = listing.find("; " + label + ": ", at)) != std::string::npos;) {
      at += label.size() + 4;
      figures.push_back(listing.substr(at, listing.find('\n', at) - at));
    }
    return figures;
  }

  // No gfx803 is built in.
  std::string deviceFor(const CompiledFor& target) const {
    if (target.processor != "gfx803") return target.device;
    const std::string listing = run(hsareplay({"run", "--device", target.device, "--", "rocminfo"})).out;
    return fileWith("rocminfo.txt", std::regex_replace(listing, std::regex("gfx906[^ \n]*"), "gfx803"));
  }
};

TEST_P(Occupancies, AreTheCompilers) {
  const CompiledFor& target = GetParam();
  const std::vector<KernelSource> kernels = kernelsFor(target);
  const std::string listing = compile(kernels, target.processor, target.features);
  std::string list;
  for (const KernelSource& kernel : kernels)
    list += fmt::format("{0} 1 1 {0} 1 1 0 {1}\n", kernel.group, kernel.name);
  profile({"--device", deviceFor(target), "--counters", "SQ_WAVES"}, launches(list));

  const std::vector<Row> found = rows("occupancy.csv");
  ASSERT_EQ(found.size(), kKernels);
  const Strings expected = figuresIn(listing, "Occupancy");
  for (std::size_t i = 0; i < found.size(); ++i)
    EXPECT_EQ(found[i].at("Waves_Per_SIMD"), expected.at(i)) << ::testing::PrintToString(found[i]);
  EXPECT_GE(std::set(expected.begin(), expected.end()).size(), 6);
  const Strings limiters = columnOf(found, "Limiter");
  EXPECT_THAT(std::set(limiters.begin(), limiters.end()),
              ::testing::IsSupersetOf({"VGPR", "LDS", "work-group", "none"}));
  EXPECT_EQ(columnOf(rows("counters.hsa.csv"), "SGPRs"), figuresIn(listing, "NumSgprs"));
}

INSTANTIATE_TEST_SUITE_P(
    , Occupancies,
    ::testing::Values(CompiledFor{"gfx803", "gfx803", "", "MI50"},
                      CompiledFor{"gfx906", "gfx906", "", "MI50"},
                      CompiledFor{"gfx90a", "gfx90a", "", "MI210"},
                      CompiledFor{"gfx942", "gfx942", "", "MI300X"},
                      CompiledFor{"gfx1030", "gfx1030", "", "RX6800"},
                      CompiledFor{"gfx1030wave64", "gfx1030", "+wavefrontsize64", "RX6800"},
                      CompiledFor{"gfx1100", "gfx1100", "", "RX7900XTX"},
                      CompiledFor{"gfx1100wave64", "gfx1100", "+wavefrontsize64", "RX7900XTX"},
                      CompiledFor{"gfx1100cu", "gfx1100", "+cumode", "RX7900XTX"}),
    [](const auto& info) { return info.param.name; });

using Resources = AgentFixture;

TEST_F(Resources, DynamicLdsCountsAndAReplayWithoutCodeGivesTheSameFigures) {
  compile({{.name = "tiled", .vgprs = 70, .sgprs = 50, .lds = 1000}});
  record(launches("256 1 1 256 1 1 0 tiled\n256 1 1 256 1 1 31000 tiled\n"));
  profileReplay({"--agent", "counters"});
  const std::vector<Row> found = rows("occupancy.csv");
  EXPECT_EQ(columnOf(found, "Waves_Per_SIMD"), (Strings{"7", "2"}));
  EXPECT_EQ(columnOf(found, "Limiter"), (Strings{"VGPR", "LDS"}));
  const std::vector<Row> rcp = rows("kernels.occupancy");
  EXPECT_EQ(columnOf(rcp, "Amount of LDS used"), (Strings{"1000", "32000"}));
  EXPECT_EQ(columnOf(rcp, "Number of VGPR used"), (Strings{"70", "70"}));
  EXPECT_EQ(columnOf(rcp, "Kernel occupancy"), (Strings{"87.5", "25"}));
  EXPECT_EQ(rcp.at(0).size(), 26);
}

}  // namespace
}  // namespace hsareplay::test
