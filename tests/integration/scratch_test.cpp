// The scratch events of the tools table. The expected sizes follow ROCr's rules for kernels of ten waves.
#include <elf.h>

#include "rocm/gpu/processor.h"
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class ScratchEvents : public MockFixture {
 protected:
  Outcome runWithListener(const std::string& device, const std::string& words) const {
    return runSeeded({"--device", device, "--abi", "6.3", "--tool", client("libscratch_tool.so")},
                     {client("hsa_scenario"), code_, "scratch", words});
  }

  // The mock runs no instruction, so the ELF header's flags alone say which processor code is for.
  void relabelCodeAs(std::string_view processor) {
    std::string image = readFile(code_);
    image.at(offsetof(Elf64_Ehdr, e_flags)) = static_cast<char>(Processor::named(processor).elfMachine);
    writeFile(code_ = folder_ / "relabelled.hsaco", image);
  }

  std::string code_ = client("kernel.hsaco");
};

// An MI210 has 104 compute units in 8 engines, and so 3,328 slots. Ten groups take two on each engine.
TEST_F(ScratchEvents, AQueueKeepsItsScratchUntilAKernelNeedsMoreOrItIsDestroyed) {
  const Outcome outcome = runWithListener("MI210", "0 20 32 33");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out,
              ::testing::StartsWith("alloc_start queue=0 flags=0 dispatch=1\n"
                                    "alloc_end queue=0 flags=0 dispatch=1 size=6815744 slots=16\n"
                                    "alloc_start queue=0 flags=0 dispatch=3\n"
                                    "free_start queue=0 flags=0\n"
                                    "free_end queue=0 flags=0\n"
                                    "alloc_end queue=0 flags=0 dispatch=3 size=10223616 slots=16\n"
                                    "free_start queue=0 flags=0\n"
                                    "free_end queue=0 flags=0\n"));
}

TEST_F(ScratchEvents, ScratchAboveTheLimitServesOneDispatch) {
  const Outcome outcome = runWithListener("MI210", "1024 1024");
  std::string expected;
  for (const std::string dispatch : {"0", "1"}) {
    expected += "alloc_start queue=0 flags=0 dispatch=" + dispatch + '\n';
    expected += "alloc_end queue=0 flags=1 dispatch=" + dispatch + " size=1048576 slots=16\n";
    expected += "free_start queue=0 flags=1\nfree_end queue=0 flags=1\n";
  }
  EXPECT_EQ(outcome.out, expected + "PASS\n") << outcome;
}

TEST_F(ScratchEvents, ALowerLimitTakesScratchBack) {
  relabelCodeAs("gfx942");
  const Outcome outcome = runWithListener("MI300X", "1024 limit");
  EXPECT_THAT(outcome.out,
              ::testing::EndsWith("reclaim_start queue=0 flags=0\nfree_start queue=0 flags=0\n"
                                  "free_end queue=0 flags=0\nreclaim_end queue=0 flags=0\nPASS\n"))
      << outcome;
}

TEST_F(ScratchEvents, AKernelThatNeedsScratchWaitsForABlockedHandlerThread) {
  const Outcome outcome = runWithListener("MI210", "block 16");
  EXPECT_EQ(outcome.report["cause"], "unsatisfiable") << outcome;
  EXPECT_THAT(outcome.report["waits"].dump(), HasSubstr("the kernel needs scratch memory"));
}

TEST_F(ScratchEvents, WithoutAListenerScratchChangesNoSchedule) {
  const Outcome without = runSeeded({}, scenario("scratch", "0 0"));
  ASSERT_TRUE(without.report.contains("digest")) << without;
  EXPECT_EQ(runSeeded({}, scenario("scratch", "16 1024")).report["digest"], without.report["digest"]);
}

}  // namespace
}  // namespace hsareplay::test
