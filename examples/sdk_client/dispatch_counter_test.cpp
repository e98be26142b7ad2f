#include <dlfcn.h>
#include <hsareplay/testkit.h>

#include <thread>

namespace {

class DispatchCounter : public hsareplay::kit::Test {
 protected:
  void SetUp() override { loadTool(TOOL); }

  static std::uint64_t workItems() {
    return reinterpret_cast<std::uint64_t (*)()>(dlsym(RTLD_DEFAULT, "dispatch_counter_work_items"))();
  }
};

HSAREPLAY_TEST(DispatchCounter, HearsOfAKernelOnlyWhenTheHandlerThreadRuns) {
  hsa_queue_t* queue = createQueue();
  holdHandlers();
  const hsa_signal_t done = createSignal();
  dispatch(queue, "saxpy", {.completion = done, .grid = {256, 2, 1}});
  wait(done);
  EXPECT_EQ(workItems(), 0);
  releaseHandlers();
  settle();
  EXPECT_EQ(workItems(), 512);
}

HSAREPLAY_TEST_UNDER_SCHEDULES(DispatchCounter, CountsTheKernelsOfTwoGpus, 10) {
  useDevice("MI300X", 2);
  const auto launch = [&](unsigned gpu) {
    hsa_queue_t* queue = createQueue(64, gpu);
    for (int i = 0; i < 3; ++i) dispatch(queue, "saxpy", {.grid = {10, 1, 1}});
    synchronize(queue);
  };
  std::thread other(launch, 1);
  launch(0);
  other.join();
  settle();
  EXPECT_EQ(workItems(), 60);
}

}  // namespace
