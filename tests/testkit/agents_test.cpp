// Our own agents, where their tests need a hand on the device or on the handler thread.
#include <hsareplay/testkit.h>

#include <chrono>
#include <map>
#include <vector>

#include "tests/agents/csv.h"
#include "tests/support/temporary_folder.h"

namespace hsareplay::kit {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAreArray;

class KitAgent : public Test {
 protected:
  std::vector<test::Row> rowsOf(const std::string& file) {
    shutDown();
    return test::readCsv(folder_ / file);
  }

  std::vector<KernelRecord> traced() {
    std::vector<KernelRecord> records;
    for (test::Row& row : rowsOf("kernel_trace.csv"))
      records.push_back(
          {row["Kernel_Name"], std::stoull(row["Start_Timestamp"]), std::stoull(row["End_Timestamp"])});
    return records;
  }

  test::TemporaryFolder folder_;
};

class TraceAgent : public KitAgent {
  void SetUp() override {
    ::setenv("HSAREPLAY_NO_DEMANGLE", "1", 1);
    loadAgent("trace", folder_.path());
  }
};

HSAREPLAY_TEST_UNDER_SCHEDULES(TraceAgent, ListsExactlyWhatRanInAReplay, 8) {
  replay(HSAREPLAY_FORMAT_1_TRACE);
  const std::vector<KernelRecord> records = traced();
  EXPECT_THAT(records, UnorderedElementsAreArray(kernelsThatRan()));
  EXPECT_EQ(records.size(), 109);
}

HSAREPLAY_TEST_UNDER_SCHEDULES(TraceAgent, KeepsTimesApartWhenOverlappingKernelsShareASignal, 40) {
  const std::array queues{createQueue(), createQueue()};
  const hsa_signal_t left = createSignal(6);
  for (std::size_t i = 0; i < 6; ++i)
    dispatch(queues.at(i % 2), "kernel" + std::to_string(i), {.completion = left, .barrier = false});
  wait(left);
  const std::vector<KernelRecord> records = traced();
  EXPECT_THAT(records, UnorderedElementsAreArray(kernelsThatRan()));
}

HSAREPLAY_TEST_UNDER_SCHEDULES(TraceAgent, DoesNotCompleteTheProgramsSignalBeforeItsKernel, 20) {
  holdDevice();
  const hsa_signal_t done = createSignal();
  dispatch(createQueue(), "kernel", {.completion = done});
  advance(1s);
  EXPECT_THAT(done, HasValue(1));
  releaseDevice();
  wait(done);
}

HSAREPLAY_TEST(TraceAgent, LetsAKernelRunWhenThereIsNoSignalToTimeItWith) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal();
  injectFault("out-of-signals");
  dispatch(queue, "kernel", {.completion = done});
  wait(done);
  EXPECT_THAT(ran(), ::testing::Contains(IsDispatchOf("kernel")));
}

HSAREPLAY_TEST_UNDER_SCHEDULES(KitAgent, CountersRunOneKernelAtATimeAndCountItsWaves, 40) {
  ::setenv("HSAREPLAY_COUNTERS", "SQ_WAVES", 1);
  loadAgent("counters", folder_.path());
  kernelsTake("*", 1ms);
  const hsa_signal_t left = createSignal(2);
  dispatch(createQueue(), "small", {.completion = left, .grid = {64, 1, 1}, .workgroup = {64, 1, 1}});
  dispatch(createQueue(), "large", {.completion = left, .grid = {1024, 1, 1}, .workgroup = {256, 1, 1}});
  wait(left);
  std::map<std::string, double> waves;
  for (test::Row& row : rowsOf("counter_collection.csv"))
    waves[row["Kernel_Name"]] = std::stod(row["Counter_Value"]);
  EXPECT_THAT(waves, ElementsAre(::testing::Pair("large", 16), ::testing::Pair("small", 1)));
  ASSERT_EQ(kernelsThatRan().size(), 2);
  EXPECT_LE(kernelsThatRan()[0].end, kernelsThatRan()[1].start);
  EXPECT_THAT(ran(), ::testing::Contains(::testing::AllOf(IsA(Work::Kind::Vendor), IsAddedByTool())));
}

}  // namespace
}  // namespace hsareplay::kit
