// Real ROCr is the oracle of many tests, so its own race in hsa_queue_destroy must not hang them.
#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

class QueueDestroyRace : public OnBothVersions {
 protected:
  std::string outcomeWith(const Strings& variables) const {
    const Result result = run(onRocr({built("tests/parity/queue_destroy_race")}, variables));
    EXPECT_EQ(result.status, 0) << result;
    return result.out;
  }
};

TEST_P(QueueDestroyRace, TheSimulatedDriverWakesTheThreadThatLostIt) {
  EXPECT_EQ(outcomeWith({}), "woken\n");
  EXPECT_EQ(outcomeWith({"SIMKFD_VMEM=1"}), "woken\n");
}

// This shows that the program does provoke the race. With SIMKFD_VMEM=1 the driver offers event ages.
TEST_P(QueueDestroyRace, ByTheKernelsRulesItHangsUnlessRocrPassesEventAges) {
  EXPECT_EQ(outcomeWith({"SIMKFD_LOSE_WAKEUPS=1"}), "would sleep for ever\n");
  EXPECT_EQ(outcomeWith({"SIMKFD_LOSE_WAKEUPS=1", "SIMKFD_VMEM=1"}),
            version_ == "52" ? "would sleep for ever\n" : "woken\n");
}

INSTANTIATE_TEST_SUITE_P(, QueueDestroyRace, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
