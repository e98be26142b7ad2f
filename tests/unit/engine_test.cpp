// The engine's verdicts, on traces made by hand.
#include "replay/engine.h"

#include <gmock/gmock.h>

#include "diagnosis/explain.h"
#include "tests/support/trace_builder.h"
#include "tests/unit/controlled.h"

namespace hsareplay::test {
namespace {

using diagnosis::Report;
using protocol::Verdict;
using ::testing::HasSubstr;
using enum FunctionId;

constexpr Word kSignal = 0x1000;
constexpr Word kGate = 0x2000;
constexpr Word kQueue = 0x3000;
constexpr Word kDoorbell = 0x4000;
const fb::EndingT kExited = endingWith(fb::Reason::Exited);
const fb::EndingT kKilled = endingWith(fb::Reason::Signalled, 9);

std::vector<Word> untilZero(Word signal) { return {signal, 0, 0, ~Word{0}, 0}; }

class Engine : public ::testing::Test {
 protected:
  Engine() { trace_.createSignal(kSignal, 1).createSignal(kGate, 1); }

  // A barrier that waits for kGate, and then completes kSignal.
  void submitBarrier() {
    const Machine machine = summarize(trace_.source(kExited)).machine;
    Word gpu = 0;
    for (const fb::EntityT& entity : machine.entities)
      gpu = domainOf(entity) == Domain::Agent ? entity.handle : gpu;
    fb::QueueInfoT info;
    info.queue = kQueue;
    info.doorbell = kDoorbell;
    info.size = 64;
    trace_.call(hsa_queue_create, {gpu, 64, 0, 0, 0, 0, 0, 1}, 0, kQueue)
        .add(Kind::Detail, None, {}, packDetail(info));
    trace_.call(hsa_queue_add_write_index_relaxed, {kQueue, 1}, 0)
        .enter(hsa_signal_store_relaxed, {kDoorbell, 0});
    trace_.add(Kind::Packet, None, {kQueue, 0, 3, kGate, 0, 0, 0, 0, 0, kSignal})
        .leave(hsa_signal_store_relaxed);
  }

  // HIP's calls for each, into the slots after the barrier's. Returns the id of each one's first event.
  std::vector<Word> launch(
      Word count, const std::function<Word(Word slot)>& gridAt = [](Word) { return 1; }) {
    constexpr Word kDispatchOfOneItem = 0x0001'0001'0001'0002;
    std::vector<Word> starts;
    for (Word slot = 1; slot <= count; ++slot) {
      starts.push_back(trace_.events().size());
      trace_.call(hsa_queue_add_write_index_screlease, {kQueue, 1}, slot)
          .call(hsa_queue_load_read_index_relaxed, {kQueue}, 0)
          .enter(hsa_signal_store_screlease, {kDoorbell, slot})
          .add(Kind::Packet, None,
               {kQueue, slot, kDispatchOfOneItem, gridAt(slot) << 32 | 1, 0x1'0000'0001, 0, 0x7000, 0, 0, 0})
          .leave(hsa_signal_store_screlease);
    }
    return starts;
  }

  Report run(const fb::EndingT& ending = kExited) const {
    return diagnosis::explain(replay::replay(trace_.source(ending), freshMock()));
  }

  TraceBuilder trace_ = TraceBuilder::onMachineOf(HSAREPLAY_FORMAT_1_TRACE);
};

TEST_F(Engine, ReplaysTheFrozenTraceOfVersion1) {
  const Report report =
      diagnosis::explain(replay::replay(TraceSource::open(HSAREPLAY_FORMAT_1_TRACE), freshMock()));
  EXPECT_EQ(report.verdict, Verdict::Ok) << toText(report);
  EXPECT_EQ(report.dispatches, 109);
}

TEST_F(Engine, AnAlteredStatusOfAnyFunctionInARealTraceDivergesAtThatEvent) {
  const std::vector<OwnedEvent> original = readEvents(TraceSource::open(HSAREPLAY_FORMAT_1_TRACE));
  std::set<FunctionId> tried;
  for (std::size_t i = 0; i < original.size(); ++i) {
    const OwnedEvent& event = original[i];
    if (event.kind != Kind::Return || event.origin != Origin::Program ||
        describe(event.function).result != Type::Status || !tried.insert(event.function).second)
      continue;
    std::vector<OwnedEvent> altered = original;
    altered[i].words[0] = tried.size() % 2 == 0 ? 0x1001 : 0x1008;
    const replay::Backend mock = freshMock();
    const Report report = diagnosis::explain(
        replay::replay(TraceSource::fromBytes("altered", encodeTrace(altered, kExited)), mock));
    // Threads that can still run would otherwise call into the next mock.
    mock.control->awaitStall();

    EXPECT_EQ(report.divergence.value_or(protocol::Divergence{}).event, EventId{i})
        << describe(event.function).name;
  }
  EXPECT_GT(tried.size(), 30);
}

TEST_F(Engine, AWaitThatTimedOutDoesNotWait) {
  trace_.call(hsa_signal_wait_scacquire, untilZero(kSignal), 1);
  EXPECT_EQ(run().verdict, Verdict::Ok);
}

TEST_F(Engine, AWrongResultNamesTheEventTheThreadAndBothValues) {
  trace_.onThread(3).call(hsa_signal_exchange_relaxed, {kSignal, 5}, 99);
  const Report report = run();
  ASSERT_EQ(report.verdict, Verdict::Diverged);
  const protocol::Divergence divergence = report.divergence.value_or(protocol::Divergence{});
  EXPECT_EQ(number(divergence.event), trace_.events().size() - 1);
  EXPECT_EQ(number(divergence.thread), 3);
  EXPECT_EQ(divergence.call, "hsa_signal_exchange_relaxed(signal=signal#0, value=5)");
  EXPECT_EQ(divergence.recorded, "99");
  EXPECT_EQ(divergence.replayed, "1");
}

TEST_F(Engine, AHandleThatWasReusedDuringItsDestructionMeansTheNewObject) {
  trace_.onThread(1).enter(hsa_signal_destroy, {kSignal});
  trace_.onThread(2).createSignal(kSignal, 7);
  trace_.onThread(1).leave(hsa_signal_destroy);
  trace_.onThread(2).call(hsa_signal_exchange_relaxed, {kSignal, 0}, 7);
  EXPECT_EQ(run().verdict, Verdict::Ok);
}

TEST_F(Engine, ADestructionWaitsForAWaitThatReturnedLate) {
  trace_.onThread(1).enter(hsa_signal_wait_scacquire, untilZero(kSignal));
  trace_.onThread(2).call(hsa_signal_store_relaxed, {kSignal, 0}).call(hsa_signal_destroy, {kSignal});
  trace_.onThread(1).leave(hsa_signal_wait_scacquire, 0);
  for (int i = 0; i < 20; ++i) ASSERT_EQ(run().verdict, Verdict::Ok);
}

TEST_F(Engine, AWaitThatOnlyALaterCallCouldEndIsDivergedAndNotAHang) {
  submitBarrier();
  trace_.call(hsa_signal_wait_scacquire, untilZero(kSignal), 0);
  trace_.onThread(1).call(hsa_signal_store_relaxed, {kGate, 0});
  const Report report = run();
  EXPECT_EQ(report.verdict, Verdict::Diverged) << toText(report);
  EXPECT_EQ(report.divergence.value_or(protocol::Divergence{}).field, "order");
}

TEST_F(Engine, AWaitThatNothingCouldEndIsAHangThatNamesTheChain) {
  submitBarrier();
  trace_.call(hsa_signal_wait_scacquire, untilZero(kSignal), 0);
  trace_.onThread(1).createSignal(0x5000, 0);
  const Report report = run();
  ASSERT_EQ(report.verdict, Verdict::Hang) << toText(report);
  std::string chain;
  for (const diagnosis::Wait& wait : report.waits) chain += wait.waiter + " > " + wait.waitsFor + "; ";
  EXPECT_EQ(chain,
            "thread 0 > signal#0; signal#0 > queue#0[0] (barrier_and); queue#0[0] (barrier_and) > signal#1; "
            "signal#1 > nobody; ");
}

TEST_F(Engine, AWaitInFlightIsAHangOnlyWithSamplesToShowIt) {
  trace_.enter(hsa_signal_wait_scacquire, untilZero(kSignal));
  EXPECT_EQ(run(kKilled).verdict, Verdict::Ok);
  trace_.sweepFor(2'000'000'000);
  EXPECT_EQ(run(kKilled).verdict, Verdict::Hang);
}

TEST_F(Engine, ARecordedHangThatDoesNotHappenAgainIsDiverged) {
  trace_.call(hsa_signal_store_relaxed, {kSignal, 0})
      .enter(hsa_signal_wait_scacquire, untilZero(kSignal))
      .sweepFor(2'000'000'000);
  EXPECT_EQ(run(kKilled).verdict, Verdict::Diverged);
}

TEST_F(Engine, AStoreInFlightThatAnotherThreadSawIsIssued) {
  submitBarrier();
  trace_.onThread(1).enter(hsa_signal_store_relaxed, {kGate, 0});
  trace_.onThread(0).call(hsa_signal_wait_scacquire, untilZero(kSignal), 0);
  EXPECT_EQ(run(kKilled).verdict, Verdict::Ok);
}

TEST_F(Engine, ARunOfLaunchesLapsItsRingAndLeavesTheRecordedWriteIndex) {
  submitBarrier();
  trace_.call(hsa_signal_store_screlease, {kGate, 0});
  launch(1000);
  trace_.call(hsa_queue_add_write_index_relaxed, {kQueue, 1}, 1001)
      .enter(hsa_signal_store_relaxed, {kDoorbell, 1001});
  trace_.add(Kind::Packet, None, {kQueue, 1001, 0x103, 0, 0, 0, 0, 0, 0, kGate})
      .leave(hsa_signal_store_relaxed);
  trace_.call(hsa_signal_wait_scacquire, {kGate, 0, ~Word{0}, ~Word{0}, 0}, ~Word{0});
  const Report report = run();
  EXPECT_EQ(report.verdict, Verdict::Ok) << toText(report);
  EXPECT_EQ(report.dispatches, 1000);
}

TEST_F(Engine, AMalformedPacketInARunOfLaunchesIsNamedByItsOwnDoorbell) {
  submitBarrier();
  const std::vector<Word> starts = launch(40, [](Word slot) { return slot == 21 ? 0 : 1; });
  const Report report = run();
  EXPECT_EQ(report.verdict, Verdict::Violation);
  EXPECT_THAT(toText(report), HasSubstr("its grid size in x is 0"));
  EXPECT_THAT(toText(report), HasSubstr("event " + std::to_string(starts[20] + 4)));
}

TEST_F(Engine, ARunOfLaunchesBehindAShutBarrierHangsWhenTheRingIsFull) {
  submitBarrier();
  launch(200);
  const Report report = run();
  EXPECT_EQ(report.verdict, Verdict::Hang);
  EXPECT_THAT(toText(report), HasSubstr("signal#1"));
}

TEST_F(Engine, ACopyBetweenHeapBuffersStaysInsideTheEnginesOwnMemory) {
  trace_.call(hsa_memory_copy, {0x10, 0x20, Word{1} << 20});
  EXPECT_EQ(run().verdict, Verdict::Ok);
  trace_.call(hsa_memory_copy, {0x10, 0x20, ~Word{0}});
  const Report report = run();
  EXPECT_EQ(report.verdict, Verdict::Failed);
  EXPECT_THAT(report.message, HasSubstr("no host buffer can have"));
}

}  // namespace
}  // namespace hsareplay::test
