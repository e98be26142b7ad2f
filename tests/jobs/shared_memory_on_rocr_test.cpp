// The simulated driver carries a job whose ranks share GPU memory, on real HIP and ROCr.
#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

class RingOfRanks : public OnBothVersions {
 protected:
  void expectFourRanksAreRecorded(const Strings& variables) const {
    const Result result =
        run(onLoopback(recording(mpirun() + Strings{built("tests/jobs/hip_ring_" + version_)}, variables)));
    ASSERT_EQ(result.status, 0) << result;
    for (const char* line : {"rank 0 ok", "rank 1 ok", "rank 2 ok", "rank 3 ok"})
      EXPECT_THAT(result.out, ::testing::HasSubstr(line));
    EXPECT_EQ(findTraces(traces_).size(), 4);
  }
};

// ROCr 6 shares through dmabufs here. The parity cases cover its default, the driver's IPC handles.
TEST_P(RingOfRanks, PassesMessagesThroughTheMemoryOfFourGpus) {
  expectFourRanksAreRecorded({"SIMKFD_GPUS=4", "SIMKFD_VMEM=1", "HSA_ENABLE_IPC_MODE_LEGACY=0"});
}

INSTANTIATE_TEST_SUITE_P(, RingOfRanks, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
