// The mock is as untidy as real hardware. Each of these behaviours hides a real bug if it is tidied away.
#include <gmock/gmock.h>

#include <fstream>
#include <numeric>
#include <thread>

#include "mock_hsa/api/bindings.h"
#include "tests/unit/controlled.h"

namespace hsareplay::test {
namespace {

using namespace std::chrono_literals;
using namespace trace;
using Id = FunctionId;

constexpr Word kDispatch = HSA_PACKET_TYPE_KERNEL_DISPATCH;
constexpr Word kBarrier = HSA_PACKET_TYPE_BARRIER_AND;
// What is left to chance happens in a good share of tries.
constexpr int kTries = 300;

Word residentBytes() {
  Word pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * 4096;
}

class Mock : public ::testing::Test {
 protected:
  Mock() {
    api_.call<Id::hsa_init>();
    const std::vector<Word> agents = collect(api_, Id::hsa_iterate_agents);
    cpu_ = agents.at(0);
    gpu_ = agents.at(1);
    api_.call<Id::hsa_queue_create>(gpu_, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue_);
  }
  ~Mock() override { api_.call<Id::hsa_shut_down>(); }

  Word signal(Word value) const {
    Word handle = 0;
    api_.call<Id::hsa_signal_create>(value, 0, nullptr, &handle);
    return handle;
  }
  Word load(Word signal) const { return api_.call<Id::hsa_signal_load_relaxed>(signal); }
  void store(Word signal, Word value) const { api_.call<Id::hsa_signal_store_relaxed>(signal, value); }
  Word wait(Word signal, Word condition, Word value, Word timeout = ~Word{0}) const {
    return api_.call<Id::hsa_signal_wait_relaxed>(signal, condition, value, timeout, 0);
  }
  Word readIndex() const { return api_.call<Id::hsa_queue_load_read_index_relaxed>(queue_); }
  Word reserve() const { return api_.call<Id::hsa_queue_add_write_index_relaxed>(queue_, 1); }
  void publish(Word index, Word header, Word completion, Word dependency = 0) const {
    AqlPacket packet{{header, dependency, 0, 0, 0, 0, 0, completion}};
    // One item in one dimension, of a kernel that the program has loaded by itself.
    if (packet.isDispatch())
      packet.words = {header | 1 << 16 | Word{1} << 32, Word{1} << 32, 0, 0, toWord(this), 0, 0, completion};
    packet.publishTo(static_cast<Word*>(queue_->base_address) + index % 64 * kPacketWords);
  }
  void ring(Word index) const { store(queue_->doorbell_signal.handle, index); }
  Word submit(Word header, Word completion, Word dependency = 0) const {
    const Word index = reserve();
    publish(index, header, completion, dependency);
    ring(index);
    return index;
  }
  void settle() const { backend_.control->awaitStall(); }
  char* allocate(Word agent, Word bytes) const {
    char* address = nullptr;
    api_.call<Id::hsa_amd_memory_pool_allocate>(
        collect(api_, Id::hsa_amd_agent_iterate_memory_pools, agent).at(0), bytes, 0, &address);
    return address;
  }
  // Without a call, which would let the device move on.
  static std::int64_t peek(Word signal) { return toPointer<amd_signal_t>(signal)->value; }
  static Word endOf(Word signal) { return toPointer<amd_signal_t>(signal)->end_ts; }

  replay::Backend backend_ = freshMock();
  ApiEntries& api_ = backend_.api;
  Word cpu_ = 0;
  Word gpu_ = 0;
  hsa_queue_t* queue_ = nullptr;
};

TEST_F(Mock, APublishedPacketWaitsForItsDoorbell) {
  const Word done = signal(1);
  publish(reserve(), kDispatch, done);
  settle();
  EXPECT_EQ(load(done), 1);
  ring(0);
  EXPECT_EQ(wait(done, HSA_SIGNAL_CONDITION_EQ, 0), 0);
}

TEST_F(Mock, TheDeviceKeepsTheHighestDoorbellAndWaitsAtAnInvalidHeader) {
  const Word done = signal(2);
  const Word first = reserve();
  submit(kDispatch, done);
  ring(first);
  settle();
  EXPECT_EQ(load(done), 2);
  publish(first, kDispatch, done);
  EXPECT_EQ(wait(done, HSA_SIGNAL_CONDITION_EQ, 0), 0);
}

TEST_F(Mock, CompletionAndTheReadIndexComeInEitherOrder) {
  std::set<std::pair<bool, bool>> seen;
  for (int i = 0; i < kTries; ++i, nextSchedule()) {
    const Word done = signal(1);
    const Word index = submit(kBarrier, done);
    for (std::pair<bool, bool> state; state != std::pair{true, true}; seen.insert(state)) {
      signal(0);
      state = {peek(done) == 0, reinterpret_cast<amd_queue_t*>(queue_)->read_dispatch_id > index};
    }
  }
  EXPECT_TRUE(seen.contains({true, false}));
  EXPECT_TRUE(seen.contains({false, true}));
}

TEST_F(Mock, OnlyTheBarrierBitKeepsAKernelFromOvertaking) {
  const auto overtakings = [&](Word header) {
    int count = 0;
    for (int i = 0; i < kTries; ++i, nextSchedule()) {
      const Word first = signal(1);
      const Word second = signal(1);
      publish(reserve(), kDispatch, first);
      submit(header, second);
      settle();
      count += endOf(second) < endOf(first) ? 1 : 0;
    }
    return count;
  };
  EXPECT_GT(overtakings(kDispatch), 0);
  EXPECT_EQ(overtakings(kDispatch | AqlPacket::kBarrierBit), 0);
}

TEST_F(Mock, ABarrierCanMissADependencyThatCameAndWent) {
  int missed = 0;
  for (int i = 0; i < kTries; ++i, nextSchedule()) {
    const Word gate = signal(1);
    const Word done = signal(1);
    submit(kBarrier, done, gate);
    store(gate, 0);
    store(gate, 1);
    settle();
    missed += static_cast<int>(load(done));
    store(gate, 0);
    settle();
  }
  EXPECT_THAT(missed, ::testing::AllOf(::testing::Gt(0), ::testing::Lt(kTries)));
}

TEST_F(Mock, AWaitReturnsTheValueAtWakeUp) {
  std::set<Word> seen;
  for (int i = 0; i < kTries; ++i, nextSchedule()) {
    const Word counter = signal(0);
    const std::jthread waiter([&] { seen.insert(wait(counter, HSA_SIGNAL_CONDITION_NE, 0)); });
    settle();
    store(counter, 1);
    store(counter, 2);
  }
  EXPECT_THAT(seen, ::testing::ElementsAre(1, 2));
}

TEST_F(Mock, AWaitTimesOutInVirtualTime) {
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(wait(signal(7), HSA_SIGNAL_CONDITION_EQ, 0, 3'600'000'000'000), 7);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 1h);
}

TEST_F(Mock, HandlersShareOneThreadSoOneThatBlocksHoldsUpTheNext) {
  using Body = std::function<void()>;
  const auto onZero = [&](Word watched, Body& body) {
    const auto run = +[](Word, Body* what) { return (*what)(), false; };
    api_.call<Id::hsa_amd_signal_async_handler>(watched, HSA_SIGNAL_CONDITION_EQ, 0, run, &body);
    settle();
  };
  const Word gate = signal(1);
  std::vector<std::thread::id> ran;
  Body blocks = [&] {
    wait(gate, HSA_SIGNAL_CONDITION_EQ, 0);
    ran.push_back(std::this_thread::get_id());
  };
  Body next = [&] { ran.push_back(std::this_thread::get_id()); };
  onZero(signal(0), blocks);
  onZero(signal(0), next);
  EXPECT_THAT(ran, ::testing::IsEmpty());
  store(gate, 0);
  settle();
  ASSERT_EQ(ran.size(), 2);
  EXPECT_EQ(ran[0], ran[1]);
  EXPECT_NE(ran[0], std::this_thread::get_id());
}

TEST_F(Mock, ADestroyedSignalsHandleIsReusedAtOnce) {
  const Word first = signal(1);
  api_.call<Id::hsa_signal_destroy>(first);

  EXPECT_EQ(signal(2), first);
  EXPECT_EQ(toPointer<mock::Signal>(first)->value(), 2);
}

TEST_F(Mock, AStoreToADestroyedSignalIsAViolation) {
  const Word gone = signal(1);
  api_.call<Id::hsa_signal_destroy>(gone);
  store(gone, 0);
  EXPECT_THAT(backend_.control->violation().value_or(protocol::Violation{}).message,
              ::testing::HasSubstr("hsa_signal_store_relaxed"));
}

TEST_F(Mock, ACopyMovesItsBytesOnlyAfterItsDependency) {
  constexpr Word kBytes = 3 * 4096 + 5;
  char* from = allocate(cpu_, kBytes);
  char* to = allocate(gpu_, kBytes);
  std::iota(from, from + kBytes, char{1});
  const Word gate = signal(1);
  const Word done = signal(1);
  ASSERT_EQ(api_.call<Id::hsa_amd_memory_async_copy>(to, gpu_, from, cpu_, kBytes, 1, &gate, done),
            HSA_STATUS_SUCCESS);
  settle();
  EXPECT_EQ(to[0], 0);
  store(gate, 0);
  wait(done, HSA_SIGNAL_CONDITION_EQ, 0);
  EXPECT_EQ(std::string_view(to, kBytes), std::string_view(from, kBytes));
}

TEST_F(Mock, ARectangleMovesItsRowsAndNothingElse) {
  char* from = allocate(cpu_, 4096);
  char* to = allocate(gpu_, 4096);
  std::ranges::copy(std::string_view("abcdefghijklmnopqrstuvwx"), from);
  std::fill_n(to, 12, '.');
  const hsa_pitched_ptr_t destination{to, 4, 0};
  const hsa_pitched_ptr_t source{from, 8, 0};
  const hsa_dim3_t toOffset{1, 0, 0};
  const hsa_dim3_t fromOffset{2, 1, 0};
  const hsa_dim3_t range{2, 2, 1};
  const Word done = signal(1);
  api_.call<Id::hsa_amd_memory_async_copy_rect>(&destination, &toOffset, &source, &fromOffset, &range, gpu_,
                                                hsaHostToDevice, 0, nullptr, done);
  wait(done, HSA_SIGNAL_CONDITION_EQ, 0);
  EXPECT_EQ(std::string_view(to, 12), ".kl..st.....");
}

TEST_F(Mock, CopyingMemoryThatWasNeverWrittenDoesNotMakeItReal) {
  constexpr Word kBytes = Word{256} << 20;
  char* from = allocate(gpu_, kBytes);
  char* to = allocate(gpu_, kBytes);
  from[kBytes - 1] = 9;
  const Word before = residentBytes();
  api_.call<Id::hsa_memory_copy>(to, from, kBytes);
  EXPECT_EQ(to[kBytes - 1], 9);
  EXPECT_LT(residentBytes(), before + kBytes / 4);
}

TEST_F(Mock, TheGpuHoldsOnlyAsMuchAsTheRecordedOneDid) {
  EXPECT_NE(allocate(gpu_, Word{5} << 30), nullptr);
  EXPECT_EQ(allocate(gpu_, Word{5} << 30), nullptr);
}

TEST_F(Mock, AFunctionThatItLacksFailsAndNamesItself) {
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(api_.call<Id::hsa_amd_spm_acquire>(gpu_), HSA_STATUS_ERROR);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::HasSubstr("does not support hsa_amd_spm_acquire"));
}

TEST(MockBindings, EveryFunctionThatAProgramCanCallIsImplementedUnlessTheTableSaysOtherwise) {
  const mock::Bindings bindings;
  // These are the process's own.
  const std::set<Id> elsewhere{Id::hsa_init, Id::hsa_shut_down};
  for (const Function& function : kFunctions)
    EXPECT_EQ(bindings[function.id] != nullptr,
              function.kind != Class::Unsupported && !elsewhere.contains(function.id))
        << function.name;
}

}  // namespace
}  // namespace hsareplay::test
