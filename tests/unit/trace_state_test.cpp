// Which object a handle names, and what proves work complete.
#include "trace/state/trace_state.h"

#include <gmock/gmock.h>

#include "tests/unit/event_script.h"

namespace hsareplay::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class TraceStateTest : public ::testing::Test, protected EventScript {
 protected:
  static constexpr Word kA = 0x1000;
  static constexpr Word kB = 0x2000;
  static constexpr Word kC = 0x3000;
  static constexpr Word kQueue = 0x10000;
  static constexpr Word kOtherQueue = 0x20000;

  // After all the events so far.
  const TraceState& state() {
    for (; observed_ < events.size(); ++observed_) {
      const Event event = events[observed_].view();
      state_.observe(nesting_.see(event, EventId{observed_}));
    }
    return state_;
  }

  SignalId signalId(Word handle) { return state().idOf<Type::Signal>(handle); }

  std::vector<Word> unfinished(Word queue = kQueue) {
    std::vector<Word> positions;
    for (const TracedPacket& packet : state().queue(queue)->packets) {
      if (!packet.isComplete) positions.push_back(packet.position);
    }
    return positions;
  }

  void launch(const std::vector<AqlPacket>& packets, Word queue = kQueue) {
    if (state().queue(queue) == nullptr) createQueue(queue);
    for (const AqlPacket& packet : packets) submit(queue, state().queue(queue)->nextIndex, packet);
  }

 private:
  TraceState state_{Tracking::Completion};
  Nesting nesting_;
  std::size_t observed_ = 0;
};

TEST_F(TraceStateTest, AReusedHandleGetsANewIdAndANewName) {
  createSignal(kA, 1);
  const SignalId first = signalId(kA);
  call(hsa_signal_destroy, {kA});
  EXPECT_FALSE(signalId(kA));
  EXPECT_EQ(state().nameOf(Type::Signal, kA), "signal#0");
  createSignal(kA, 1);
  EXPECT_GT(signalId(kA), first);
  EXPECT_EQ(state().nameOf(Type::Signal, kA), "signal#1");
}

TEST_F(TraceStateTest, ADestructionThatReturnsLateSparesTheHandlesNextObject) {
  createSignal(kA, 1);
  enter(hsa_signal_destroy, {kA});
  onThread(1);
  createSignal(kA, 7);
  onThread(0);
  leave(hsa_signal_destroy);
  ASSERT_TRUE(signalId(kA));
  EXPECT_EQ(state().signal(kA)->value, 7);
}

TEST_F(TraceStateTest, IdsGoOnInANewRuntime) {
  createSignal(kA, 1);
  const SignalId first = signalId(kA);
  detail(fb::EntityT{});
  EXPECT_FALSE(signalId(kA));
  createSignal(kA, 1);
  EXPECT_GT(signalId(kA), first);
}

TEST_F(TraceStateTest, ACreationThatBothTapsSeeMakesOneObject) {
  wrap({hsa_signal_create});
  enter(hsa_signal_create, {1, 0, 0, 1});
  become(Origin::Program, Tap::Lower);
  createSignal(kA, 1);
  const SignalId beneath = signalId(kA);
  becomeProgram();
  leave(hsa_signal_create, 0, kA);
  EXPECT_EQ(signalId(kA), beneath);
  EXPECT_EQ(state().nameOf(Type::Signal, kA), "signal#0");
}

TEST_F(TraceStateTest, ADoorbellEndsWithItsQueueAndItsHandleCanBecomeASignal) {
  createQueue(kQueue);
  EXPECT_EQ(state().queueOfDoorbell(doorbellOf(kQueue)), kQueue);
  call(hsa_queue_destroy, {kQueue});
  EXPECT_EQ(state().queueOfDoorbell(doorbellOf(kQueue)), 0);
  createSignal(doorbellOf(kQueue), 1);
  EXPECT_EQ(state().nameOf(Type::Signal, doorbellOf(kQueue)), "signal#0");
}

TEST_F(TraceStateTest, ACooperativeQueueThatIsAskedForAgainIsTheSameQueue) {
  constexpr Word kCooperative = 2;
  createQueue(kQueue, kCooperative);
  const QueueId first = state().queue(kQueue)->id;
  launch({kernelPacket()});
  createQueue(kQueue, kCooperative, 1);
  call(hsa_queue_destroy, {kQueue});
  EXPECT_EQ(state().idOf<Type::Queue>(kQueue), first);
  EXPECT_THAT(unfinished(), ElementsAre(0));
}

TEST_F(TraceStateTest, NewMemoryReplacesWhatItOverlaps) {
  call(hsa_amd_memory_pool_allocate, {0, 0x2000, 0, 1}, 0, kA);
  const AllocationId first = state().idOf<Type::Address>(kA);
  EXPECT_EQ(state().findMemory(kB, 0x1000)->id, first.object);
  EXPECT_EQ(state().findMemory(kB, 0x1001), nullptr);
  call(hsa_amd_memory_pool_allocate, {0, 0x10, 0, 1}, 0, kB);
  EXPECT_EQ(state().findMemory(kA), nullptr);
  EXPECT_GT(state().findMemory(kB)->id, first.object);
}

TEST_F(TraceStateTest, TheSymbolsOfUnloadedCodeHideNoNewOnes) {
  const auto loadVariable = [&](Word address, std::uint32_t size) {
    call(hsa_executable_create_alt, {0, 0, 0, 1}, 0, kC);
    fb::CodeObjectT code;
    code.executable = kC;
    fb::SymbolT& symbol = *code.symbols.emplace_back(std::make_unique<fb::SymbolT>());
    symbol.handle = symbol.address = address;
    symbol.size = size;
    detail(code);
  };
  loadVariable(kA + 8, 8);
  call(hsa_executable_destroy, {kC});
  EXPECT_EQ(state().findMemory(kA + 8), nullptr);
  loadVariable(kA, 64);
  ASSERT_NE(state().findMemory(kA + 8), nullptr);
  EXPECT_EQ(state().findMemory(kA + 8)->base, kA);
}

TEST_F(TraceStateTest, BothAddressesOfALockNameItUntilItIsUnlocked) {
  call(hsa_amd_memory_lock, {kA, 0x10, 0, 0, 1}, 0, kB);
  EXPECT_EQ(state().findMemory(kA + 1)->id, state().findMemory(kB + 1)->id);
  call(hsa_amd_memory_unlock, {kA});
  EXPECT_EQ(state().findMemory(kB), nullptr);
}

TEST_F(TraceStateTest, ADestroyedSignalTakesItsHandlersAlong) {
  createSignal(kA, 1);
  createSignal(kB, 1);
  addHandler(kA, 1);
  addHandler(kB, 2);
  call(hsa_signal_destroy, {kA});
  EXPECT_THAT(state().handlers(), ElementsAre(::testing::Key(2)));
}

TEST_F(TraceStateTest, ADropFromTwoToOneProvesThePacketComplete) {
  createSignal(kA, 0);
  store(kA, 1);
  call(hsa_signal_add_screlease, {kA, 1});
  launch({kernelPacket(kA)});
  sample(kA, 2);
  EXPECT_THAT(unfinished(), ElementsAre(0));
  sample(kA, 1);
  EXPECT_THAT(unfinished(), IsEmpty());
}

TEST_F(TraceStateTest, SweepsWithoutASampleShowThatTheValueIsBackWhereItWas) {
  createSignal(kA, 0);
  store(kA, 1);
  launch({kernelPacket(kA)});
  sweep();
  EXPECT_THAT(unfinished(), ElementsAre(0)) << "this sweep may have read the signal before the store";
  sweep();
  EXPECT_THAT(unfinished(), IsEmpty());
}

TEST_F(TraceStateTest, AReadingThatBeganBeforeAWriteProvesNothing) {
  createSignal(kA, 0);
  enter(hsa_signal_load_scacquire, {kA});
  onThread(1);
  store(kA, 1);
  launch({kernelPacket(kA)});
  onThread(0);
  leave(hsa_signal_load_scacquire, 0);
  EXPECT_THAT(unfinished(), ElementsAre(0));
}

TEST_F(TraceStateTest, AHandlerThatFiresProvesThePacketComplete) {
  createSignal(kA, 1);
  addHandler(kA, 1);
  launch({kernelPacket(kA)});
  add(Kind::CallbackEnter, hsa_amd_signal_async_handler, {1, 0});
  EXPECT_THAT(unfinished(), IsEmpty());
}

TEST_F(TraceStateTest, ALaterKernelProvesAnEarlierOneOnlyByTheBarrierBit) {
  createSignal(kA, 2);
  launch({kernelPacket(), kernelPacket(kA, false), kernelPacket(kA, true)});
  load(kA, 1);
  EXPECT_THAT(unfinished(), ElementsAre(0, 2));
  sampleQueue(kQueue, 3, 3);
  EXPECT_THAT(unfinished(), ElementsAre(2));
}

TEST_F(TraceStateTest, WorkThatCompletesProvesWhatItDependedOn) {
  for (const Word signal : {kA, kB, kC}) createSignal(signal, 1);
  launch({kernelPacket(kA)}, kOtherQueue);
  copy(kB, {kA});
  launch({barrierPacket(kB), kernelPacket(kC, false)});
  load(kC, 0);
  EXPECT_THAT(unfinished(kOtherQueue), IsEmpty());
  EXPECT_THAT(state().copies(), IsEmpty());
}

TEST_F(TraceStateTest, ASignalThatIsReusedTooEarlyProvesNothing) {
  createSignal(kA, 1);
  createSignal(kB, 1);
  launch({barrierPacket(kB), kernelPacket(kA)});
  store(kA, 1);
  call(hsa_signal_destroy, {kA});
  EXPECT_THAT(unfinished(), ElementsAre(0, 1));
}

TEST_F(TraceStateTest, AQueueThatNobodyWatchesKeepsABoundedNumberOfPackets) {
  createSignal(kA, 1);
  launch({kernelPacket(kA, false)});
  launch(std::vector(100, kernelPacket(0, false)));
  call(hsa_queue_load_read_index_scacquire, {kQueue}, 100);
  launch({kernelPacket(0, false)});
  EXPECT_EQ(unfinished().front(), 0) << "the others can have passed a kernel that never ends";
  launch(std::vector(10 * kQueueSize, kernelPacket(0, false)));
  EXPECT_LT(unfinished().size(), 2 * kQueueSize);
}

TEST_F(TraceStateTest, AToolsBarrierThatCompletesDoesNotProveTheKernelBehindIt) {
  wrap({hsa_queue_create});
  createInterceptedQueue(kQueue);
  createSignal(kA, 1);
  submit(kQueue, 0, kernelPacket());
  rewrite(kQueue, 0, {barrierPacket(0, kA), kernelPacket()});
  load(kA, 0);
  EXPECT_THAT(unfinished(), ElementsAre(1));
  EXPECT_TRUE(state().queue(kQueue)->packets.front().original);
}

TEST_F(TraceStateTest, ASignalThatAToolReplacedDropsOnlyWhenTheToolPassesTheCompletionOn) {
  wrap({hsa_queue_create});
  createInterceptedQueue(kQueue);
  createSignal(kA, 1);
  createSignal(kB, 1);
  submit(kQueue, 0, kernelPacket(kA));
  rewrite(kQueue, 0, {kernelPacket(kB)});
  becomeTool();
  load(kB, 0);
  EXPECT_THAT(unfinished(), IsEmpty());
  EXPECT_EQ(state().signal(kA)->value, 1);
  call(hsa_signal_subtract_screlease, {kA, 1});
  EXPECT_EQ(state().signal(kA)->value, 0);
  EXPECT_THAT(state().signal(kA)->producers, IsEmpty());
}

// rocprofiler-sdk's gate: a barrier whose dependency is also its completion signal.
TEST_F(TraceStateTest, EachOpeningOfAGateLetsOneBarrierPass) {
  createSignal(kA, 1);
  launch({barrierPacket(kA, kA), kernelPacket(), barrierPacket(kA, kA), kernelPacket()});
  store(kA, 0);
  EXPECT_THAT(unfinished(), ElementsAre(0, 1, 2, 3));
  load(kA, ~Word{0});
  EXPECT_THAT(unfinished(), ElementsAre(1, 2, 3));
  store(kA, 1);
  const TracedPacket second = *state().queue(kQueue)->packetAt(2);
  EXPECT_EQ(second.completion, signalId(kA));
  EXPECT_TRUE(state().stillDependsOn(kA, second.event));
  store(kA, 0);
  load(kA, ~Word{0});
  EXPECT_THAT(unfinished(), ElementsAre(1, 3));
}

TEST_F(TraceStateTest, AGateThatIsSeenOpenHasNotPassed) {
  createSignal(kA, 1);
  launch({barrierPacket(kA, kA), barrierPacket(kA, kA)});
  enter(hsa_signal_store_screlease, {kA, 0});
  onThread(1);
  load(kA, 0);
  EXPECT_THAT(unfinished(), ElementsAre(0, 1));
  load(kA, ~Word{0});
  onThread(0);
  leave(hsa_signal_store_screlease);
  EXPECT_THAT(unfinished(), ElementsAre(1));
  EXPECT_EQ(state().signal(kA)->value, -1);
}

}  // namespace
}  // namespace hsareplay::test
