// The test kit, used as a tool's author would.
#include <hsareplay/testkit.h>

#include <chrono>
#include <thread>

#include "os/process/child_process.h"
#include "rocm/api/table_layout.h"

namespace hsareplay::kit {
namespace {

using namespace std::chrono_literals;
using namespace ::testing;

class Kit : public Test {
 protected:
  static bool countDown(hsa_signal_value_t /*value*/, void* count) {
    return --*static_cast<int*>(count), false;
  }
  static void callWhenDone(hsa_signal_t signal, int& count) {
    ASSERT_EQ(hsa_amd_signal_async_handler(signal, HSA_SIGNAL_CONDITION_LT, 1, countDown, &count),
              HSA_STATUS_SUCCESS);
  }
};

// Every failure of a test, as its runner would report them.
template <class Body>
std::string failuresOf(Body body, std::uint64_t schedules = 1) {
  class Isolated final : public Kit {
   public:
    void hsareplayRun(const detail::Forwarder& /*forwarder*/) { Body()(*this); }
  };
  static_cast<void>(body);
  TestPartResultArray results;
  {
    const ScopedFakeTestPartResultReporter reporter(ScopedFakeTestPartResultReporter::INTERCEPT_ALL_THREADS,
                                                    &results);
    detail::runTest<Isolated>(__FILE__, __LINE__, schedules);
  }
  std::string text;
  for (int i = 0; i < results.size(); ++i) text += results.GetTestPartResult(i).message();
  return text;
}

int gTestsInThisProcess = 0;

HSAREPLAY_TEST_UNDER_SCHEDULES(Kit, EachScheduleHasAFreshProcessAndMock, 3) {
  EXPECT_EQ(++gTestsInThisProcess, 1);
  EXPECT_EQ(hsa_shut_down(), HSA_STATUS_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(createQueue()->id, 0);
}

HSAREPLAY_TEST_UNDER_SCHEDULES(Kit, ABarrierOrdersTwoQueuesAndACopy, 20) {
  useDevice("MI300X", 2);
  hsa_queue_t* first = createQueue();
  hsa_queue_t* second = createQueue(64, 1);
  const std::array signals{createSignal(), createSignal(), createSignal()};
  auto* host = static_cast<char*>(allocateOnHost(64));
  auto* device = static_cast<char*>(allocateOnGpu(64));
  host[63] = 'x';
  barrier(second, {signals[1]});
  dispatch(second, "consumer", {.completion = signals[2]});
  copy(device, host, 64, signals[1], {signals[0]});
  dispatch(first, "producer", {.completion = signals[0], .grid = {256, 2, 1}});
  wait(signals[2]);
  EXPECT_THAT(
      ran(), ElementsAre(AllOf(IsDispatchOf("producer"), HasGrid(256, 2), IsOn(first), Completes(signals[0])),
                         IsCopyOf(64), AllOf(IsBarrier(), DependsOn(signals[1]), Not(IsAddedByTool())),
                         AllOf(IsDispatchOf("consumer"), IsOn(second))));
  EXPECT_EQ(device[63], 'x');
  EXPECT_THAT(signals, Each(HasValue(0)));
}

HSAREPLAY_TEST_UNDER_SCHEDULES(Kit, TheDeviceCompletesOnePacketForEachStep, 20) {
  holdDevice();
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t left = createSignal(3);
  for (int i = 0; i < 3; ++i) dispatch(queue, "kernel", {.completion = left, .barrier = i == 1});
  advance(1s);
  for (int expected = 3; expected > 0; --expected) {
    EXPECT_THAT(left, HasValue(expected));
    EXPECT_TRUE(stepDevice());
  }
  EXPECT_FALSE(stepDevice());
  dispatch(queue, "kernel", {.completion = left});
  releaseDevice();
  wait(left, -1);
}

HSAREPLAY_TEST_UNDER_SCHEDULES(Kit, HandlersWaitWhileTheyAreHeld, 20) {
  int pending = 1;
  const hsa_signal_t done = createSignal();
  callWhenDone(done, pending);
  settle();
  holdHandlers();
  dispatch(createQueue(), "kernel", {.completion = done});
  wait(done);
  advance(1s);
  EXPECT_EQ(pending, 1);
  releaseHandlers();
  settle();
  EXPECT_EQ(pending, 0);
}

HSAREPLAY_TEST(Kit, TimeIsVirtual) {
  kernelsTake("slow*", 2h);
  const hsa_signal_t done = createSignal();
  dispatch(createQueue(), "slow_kernel", {.completion = done});
  advance(119min);
  EXPECT_THAT(done, HasValue(1));
  advance(2min);
  ASSERT_THAT(kernelsThatRan(), SizeIs(1));
  EXPECT_NEAR(static_cast<double>(kernelsThatRan()[0].end - kernelsThatRan()[0].start), 7.2e12, 1e6);
}

HSAREPLAY_TEST(Kit, AKernelsBodyRunsWithItsArgumentsBeforeItsSignalDrops) {
  onKernel("add*", [](const hsa_kernel_dispatch_packet_t& packet) {
    const auto* arguments = static_cast<const std::uint64_t*>(packet.kernarg_address);
    *reinterpret_cast<std::uint64_t*>(arguments[0]) += arguments[1] * packet.grid_size_x;
  });
  std::uint64_t sum = 1;
  const hsa_signal_t done = createSignal();
  hsa_queue_t* queue = createQueue();
  dispatch(queue, "other");
  dispatch(queue, "add_all", {.completion = done, .grid = {10, 1, 1}, .arguments = {toWord(&sum), 4}});
  wait(done);
  EXPECT_EQ(sum, 41);
}

HSAREPLAY_TEST(Kit, AHostKernelGetsTheLaunchAndCanWaitForTheTest) {
  std::vector<std::uint64_t> numbers;
  onKernel("*", [&](hsareplay_launch* launch) { numbers.push_back(launch->number); });
  onKernel("add", [](hsareplay_launch* launch) {
    int* value = HSAREPLAY_POINTER(launch, 0, int);
    if (*value == 0) return hsareplay_call_again(launch);
    *value += HSAREPLAY_VALUE(launch, 1, int) * static_cast<int>(launch->blocks.x);
  });
  int packets = 0;
  onKernel("add", [&](const auto& packet) { packets += packet.grid_size_x == 40 ? 1 : 0; });
  auto* value = static_cast<int*>(allocateOnHost(sizeof(int)));
  const hsa_signal_t done = createSignal();
  hsa_queue_t* queue = createQueue();
  dispatch(queue, "other");
  dispatch(queue, "other");
  dispatch(queue, "add",
           {.completion = done, .grid = {40, 1, 1}, .workgroup = {4, 1, 1}, .arguments = {toWord(value), 4}});
  advance(10ms);
  EXPECT_EQ(hsa_signal_load_scacquire(done), 1);
  *value = 1;
  wait(done);
  EXPECT_EQ(*value, 41);
  EXPECT_THAT(numbers, ElementsAre(1, 2));
  EXPECT_EQ(packets, 1);
}

HSAREPLAY_TEST(Kit, ALibraryOfHostKernelsServesItsKernels) {
  useHostKernels(HSAREPLAY_STAND_INS);
  auto* value = static_cast<int*>(allocateOnHost(sizeof(int)));
  hsa_queue_t* queue = createQueue();
  dispatch(queue, "mark", {.arguments = {toWord(value)}});
  synchronize(queue);
  EXPECT_EQ(*value, 1);
}

HSAREPLAY_TEST(Kit, AHookSeesCallsPassesThemOnAndCanTakeTheirPlace) {
  const hsa_signal_t signal = createSignal();
  EXPECT_CALL(HSAREPLAY_HOOK(hsa_signal_store_relaxed), Call(IsHandle(signal), -7));
  EXPECT_CALL(HSAREPLAY_HOOK(hsa_signal_create), Call(5, 0, _, _))
      .WillOnce(Return(HSA_STATUS_ERROR_OUT_OF_RESOURCES))
      .WillOnce(DoDefault());
  hsa_signal_store_relaxed(signal, -7);
  EXPECT_THAT(signal, HasValue(-7));
  EXPECT_THAT([&] { createSignal(5); }, ThrowsMessage<std::runtime_error>(HasSubstr("OUT_OF_RESOURCES")));
  EXPECT_THAT(createSignal(5), HasValue(5));
}

HSAREPLAY_TEST(Kit, AFaultCountsFromWhenItIsInjected) {
  createQueue();
  injectFault("fail:hsa_queue_create,nth=2");
  createQueue();
  EXPECT_THROW(createQueue(), std::runtime_error);
  createQueue();
}

HSAREPLAY_TEST(Kit, AToolInTheTestIsLoadedAndUnloaded) {
  static int loads = 0;
  loadTool(
      +[](RootTable* /*table*/, std::uint64_t, std::uint64_t, const char* const*) { return ++loads > 0; },
      [] { loads += 10; });
  start();
  EXPECT_EQ(loads, 1);
  shutDown();
  EXPECT_EQ(loads, 11);
}

HSAREPLAY_TEST(Kit, AProgramThatTheTestExecutesGetsTheDeviceTheAbiAndTheTools) {
  const auto childsOutput = [] {
    const File output = File::inMemory("output");
    EXPECT_EQ(ChildProcess({.command = {HSAREPLAY_RIG_CHILD}, .output = output.descriptor()}).wait(), 0);
    return output.text();
  };
  useAbi("6.3");
  EXPECT_THAT(childsOutput(), AllOf(HasSubstr("gfx90a\nROCr 6.3\n"), Not(HasSubstr("load plain"))));
  useAbi("5.2");
  EXPECT_THAT(childsOutput(), HasSubstr("gfx90a\nROCr 5.2\n"));
  useDevice("MI300X", 2);
  EXPECT_THAT(childsOutput(), HasSubstr("gfx942\ngfx942\nROCr 5.2\n"));
  loadTool(HSAREPLAY_PLAIN_TOOL);
  EXPECT_THAT(childsOutput(), HasSubstr("load plain\n"));
}

HSAREPLAY_TEST_UNDER_SCHEDULES(Kit, ATraceReplays, 4) {
  replay(HSAREPLAY_FORMAT_1_TRACE);
  EXPECT_THAT(ran(), Contains(IsDispatchOf("_Z5emptyv")).Times(101));
}

HSAREPLAY_TEST(Kit, AHangCanBeWhatIsExpected) {
  expectVerdict(Verdict::Hang, "waits for nobody");
  wait(createSignal());
}

TEST(KitFailure, AHangHasItsDiagnosisAndItsSeed) {
  EXPECT_THAT(failuresOf([](Kit& kit) {
                kit.holdDevice();
                kit.synchronize(kit.createQueue());
              }),
              AllOf(HasSubstr("hang:"), HasSubstr("waits for signal#0"),
                    HasSubstr("the test is holding the device"), HasSubstr("HSAREPLAY_TEST_SEED=0")));
}

TEST(KitFailure, ARaceIsFoundWithALaterSeed) {
  const auto race = [](Kit& kit) {
    const hsa_signal_t count = kit.createSignal(0);
    const auto increment = [&] { hsa_signal_store_relaxed(count, hsa_signal_load_relaxed(count) + 1); };
    std::thread other(increment);
    increment();
    other.join();
    EXPECT_THAT(count, HasValue(2));
  };
  EXPECT_THAT(failuresOf(race, 100), AllOf(HasSubstr("is equal to 2"), HasSubstr("That was with seed")));
}

TEST(KitFailure, WhatFailedBeforeACrashIsKept) {
  EXPECT_THAT(failuresOf([](Kit& kit) {
                kit.start();
                ADD_FAILURE() << "first this";
                std::abort();
              }),
              AllOf(HasSubstr("first this"), HasSubstr("crash:"), HasSubstr("Aborted")));
}

TEST(KitFailure, EveryOtherWayToGoWrongIsNamed) {
  EXPECT_THAT(failuresOf([](Kit& kit) {
                const hsa_signal_t signal = kit.createSignal();
                hsa_signal_destroy(signal);
                hsa_signal_load_relaxed(signal);
              }),
              HasSubstr("use-after-destroy"));
  EXPECT_THAT(failuresOf([](Kit& kit) { EXPECT_CALL(kit.hook<hsa_status_t()>("hsa_init"), Call()); }),
              HasSubstr("never called"));
  EXPECT_THAT(failuresOf([](Kit& kit) { kit.expectVerdict(Verdict::Hang); }), HasSubstr("expected hang"));
  EXPECT_THAT(failuresOf([](Kit& kit) { kit.loadTool("libnowhere.so"); }),
              HasSubstr("cannot load the tool libnowhere.so"));
  EXPECT_THAT(failuresOf([](Kit& kit) { kit.start(), kit.useAbi("6.3"); }), HasSubstr("must come before"));
  EXPECT_THAT(failuresOf([](Kit& kit) { kit.useDevice("MI9"); }), HasSubstr("MI210"));
  EXPECT_THAT(failuresOf([](Kit& /*kit*/) { ::_exit(0); }), HasSubstr("exited before the end"));
  EXPECT_THAT([] { Kit(); }, ThrowsMessage<std::runtime_error>(HasSubstr("HSAREPLAY_TEST")));
}

}  // namespace
}  // namespace hsareplay::kit
