// The checks in the test kit, with HSA's own kinds of order, and the matchers for live objects.
#include <hsareplay/testkit.h>

#include <thread>

namespace hsareplay::kit {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Not;

class KitChecks : public Test {
 protected:
  static constexpr std::size_t kBytes = 256;

  void SetUp() override {
    useChecks("pointers,races");
    host_ = static_cast<char*>(allocateOnHost(kBytes));
    gpu_ = static_cast<char*>(allocateOnGpu(kBytes));
  }

  hsa_signal_t upload(const std::vector<hsa_signal_t>& after = {}, std::size_t offset = 0,
                      std::size_t bytes = kBytes) {
    const hsa_signal_t done = createSignal();
    copy(gpu_ + offset, host_, bytes, done, after);
    return done;
  }
  hsa_signal_t launchWithBuffer(hsa_queue_t* queue) {
    const hsa_signal_t done = createSignal();
    dispatch(queue, "k", {.completion = done, .arguments = {reinterpret_cast<std::uint64_t>(gpu_)}});
    return done;
  }

  char* host_ = nullptr;
  char* gpu_ = nullptr;
};

HSAREPLAY_TEST_UNDER_SCHEDULES(KitChecks, CopiesRaceEvenIfAnEngineTakesThemInTurn, 5) {
  expectVerdict(Verdict::Violation,
                "race: in a buffer of 256 bytes, a copy writes 256 bytes at offset 0, and a copy writes 8");
  const hsa_signal_t first = upload();
  const hsa_signal_t second = upload({}, 16, 8);
  wait(first);
  wait(second);
}

HSAREPLAY_TEST_UNDER_SCHEDULES(KitChecks, SignalsBarriersHandlersAndThreadsOrderCopies, 10) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t passed = createSignal();
  barrier(queue, {upload({upload()})});
  barrier(queue, {}, passed);
  std::thread([&, last = upload({passed})] { wait(last); }).join();

  // The later copy is submitted first, and a handler lets it go.
  const hsa_signal_t gate = createSignal();
  const hsa_signal_t later = createSignal();
  copy(host_, gpu_, kBytes, later, {gate});
  const auto open = [](hsa_signal_value_t /*value*/, void* signal) {
    return hsa_signal_store_screlease({reinterpret_cast<std::uint64_t>(signal)}, 0), false;
  };
  hsa_amd_signal_async_handler(upload(), HSA_SIGNAL_CONDITION_EQ, 0, open,
                               reinterpret_cast<void*>(gate.handle));
  wait(later);

  const hsa_signal_t low = upload({}, 0, 16);
  wait(upload({}, 16, 16));
  wait(low);
  wait(launchWithBuffer(queue));
  hsa_amd_memory_pool_free(gpu_);
}

HSAREPLAY_TEST_UNDER_SCHEDULES(KitChecks, ABarrierWithoutTheBarrierBitDoesNotWaitForAKernel, 5) {
  expectVerdict(Verdict::Violation, "freed although nothing has waited for the kernel to end");
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t kernelDone = launchWithBuffer(queue);
  const hsa_barrier_and_packet_t packet{.header = HSA_PACKET_TYPE_BARRIER_AND,
                                        .reserved0 = 0,
                                        .reserved1 = 0,
                                        .dep_signal = {},
                                        .reserved2 = 0,
                                        .completion_signal = createSignal()};
  submit(queue, &packet);
  wait(packet.completion_signal);
  hsa_amd_memory_pool_free(gpu_);
  wait(kernelDone);
}

HSAREPLAY_TEST_UNDER_SCHEDULES(KitChecks, AFreeRacesWithACopyWhicheverComesFirst, 5) {
  expectVerdict(Verdict::Violation, "hsa_amd_memory_pool_free frees the buffer. Nothing orders the two");
  const hsa_signal_t done = upload();
  hsa_amd_memory_pool_free(gpu_);
  wait(done);
}

HSAREPLAY_TEST(KitChecks, ACopyFromFreedMemoryIsStillAViolation) {
  expectVerdict(Verdict::Violation, "use-after-destroy");
  hsa_amd_memory_pool_free(gpu_);
  hsa_memory_copy(host_, gpu_, 8);
}

class KitObjects : public Test {
 protected:
  static bool makeSignal(void* /*table*/, std::uint64_t /*version*/, std::uint64_t /*failed*/,
                         const char* const* /*names*/) {
    hsa_signal_t signal{};
    return hsa_signal_create(0, 0, nullptr, &signal) == HSA_STATUS_SUCCESS;
  }
};

HSAREPLAY_TEST(KitObjects, AreListedByWhoMadeThem) {
  loadTool(makeSignal);
  hsa_queue_t* queue = createQueue();
  void* memory = allocateOnGpu(100);
  dispatch(queue, "k", {.arguments = {1}});
  synchronize(queue);
  EXPECT_THAT(liveObjects(), ElementsAre(AllOf(IsSignal(), IsMadeByTool()),
                                         AllOf(IsQueue(), IsMadeByProgram()), IsMemory(100)));
  hsa_amd_memory_pool_free(memory);
  hsa_queue_destroy(queue);
  shutDown();
  EXPECT_THAT(liveObjects(), AllOf(HasNoneOfProgram(), HasNoneOfTool(IsQueue()), Not(HasNoneOfTool())));
}

HSAREPLAY_TEST(KitObjects, AToolsLeakFailsTheTestAndTheHelpersObjectsDoNot) {
  useChecks("leaks");
  loadTool(makeSignal);
  expectVerdict(Verdict::Violation, "\n  leak: the tool never releases 1 signal\n");
  synchronize(createQueue());
}

}  // namespace
}  // namespace hsareplay::kit
