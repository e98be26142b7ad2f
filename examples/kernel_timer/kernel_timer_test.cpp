#include "kernel_timer.h"

#include <hsareplay/testkit.h>

#include <thread>
#include <vector>

namespace {

using namespace hsareplay::kit;
using ::testing::_;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Return;
using ::testing::UnorderedElementsAreArray;

class KernelTimer : public hsareplay::kit::Test {
 protected:
  void SetUp() override { loadTool(TOOL); }

  static std::vector<KernelRecord> measured() {
    std::vector<KernelRecord> all;
    for (const auto& [name, start, end] : kernel_timer::records()) all.push_back({name, start, end});
    return all;
  }
};

HSAREPLAY_TEST_UNDER_SCHEDULES(KernelTimer, HasARecordByTheTimeThatTheProgramSeesItsKernelEnd, 100) {
  const hsa_signal_t done = createSignal();
  dispatch(createQueue(), "saxpy", {.completion = done});
  wait(done);
  EXPECT_THAT(measured(), UnorderedElementsAreArray(kernelsThatRan()));
}

HSAREPLAY_TEST_UNDER_SCHEDULES(KernelTimer, MeasuresTwoThreadsThatLaunchAtOnce, 200) {
  const auto launch = [&](const std::string& name) {
    hsa_queue_t* queue = createQueue();
    for (int i = 0; i < 4; ++i) {
      const hsa_signal_t done = createSignal();
      dispatch(queue, name, {.completion = done});
      wait(done);
    }
  };
  std::thread other(launch, "left");
  launch("right");
  other.join();
  EXPECT_THAT(measured(), UnorderedElementsAreArray(kernelsThatRan()));
}

HSAREPLAY_TEST(KernelTimer, HoldsTheProgramsSignalBackUntilItsHandlerHasRun) {
  holdHandlers();
  const hsa_signal_t done = createSignal();
  dispatch(createQueue(), "saxpy", {.completion = done});
  ASSERT_TRUE(stepDevice());
  EXPECT_THAT(done, HasValue(1));
  releaseHandlers();
  wait(done);
}

HSAREPLAY_TEST(KernelTimer, LetsAKernelRunUnmeasuredWhenSignalsRunOut) {
  const hsa_signal_t done = createSignal();
  EXPECT_CALL(HSAREPLAY_HOOK(hsa_signal_create), Call(1, _, _, _))
      .WillOnce(Return(HSA_STATUS_ERROR_OUT_OF_RESOURCES));
  dispatch(createQueue(), "saxpy", {.completion = done});
  wait(done);
  EXPECT_THAT(ran(), ElementsAre(::testing::AllOf(IsDispatchOf("saxpy"), Completes(done))));
  EXPECT_THAT(measured(), IsEmpty());
}

HSAREPLAY_TEST_UNDER_SCHEDULES(KernelTimer, MeasuresARecordedProgram, 10) {
  replay(TRACE);
  settle();
  EXPECT_THAT(measured(), UnorderedElementsAreArray(kernelsThatRan()));
}

}  // namespace
