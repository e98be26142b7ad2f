// When the end of a trace shows a stuck program, and when it merely stops.
#include <gmock/gmock.h>

#include "tests/support/trace_builder.h"

namespace hsareplay::test {
namespace {

using enum FunctionId;

constexpr Word kSignal = 0x1000;
const fb::EndingT kKilled = endingWith(fb::Reason::Signalled, 9);

TraceBuilder waiting() {
  TraceBuilder trace;
  trace.createSignal(kSignal, 1).enter(hsa_signal_wait_scacquire, {kSignal, 0, 0, ~Word{0}, 0});
  return trace;
}

TEST(Summary, AWaitInFlightWithoutSamplesIsNotStuck) {
  const Summary summary = summarize(waiting().source(kKilled));
  ASSERT_EQ(summary.inFlight.size(), 1);
  EXPECT_EQ(summary.inFlight[0].call.function, hsa_signal_wait_scacquire);
  EXPECT_FALSE(summary.complete);
  EXPECT_FALSE(summary.isStuck());
}

TEST(Summary, ItTakesASecondOfSweepsWithoutProgress) {
  EXPECT_FALSE(summarize(waiting().sweepFor(kSecond * 8 / 10).source(kKilled)).isStuck());
  EXPECT_TRUE(summarize(waiting().sweepFor(kSecond).source(kKilled)).isStuck());
}

TEST(Summary, AChangedSampleIsProgress) {
  TraceBuilder trace = waiting();
  trace.sweepFor(2 * kSecond).add(Kind::SignalSample, None, {kSignal, 5}).sweepFor(kSecond / 2);
  EXPECT_FALSE(summarize(trace.source(kKilled)).isStuck());
}

TEST(Summary, AnotherThreadsWorkIsProgressButItsQueriesAreNot) {
  TraceBuilder working = waiting();
  working.sweepFor(2 * kSecond).onThread(1).createSignal(0x2000, 0);
  TraceBuilder asking = waiting();
  asking.sweepFor(2 * kSecond).onThread(1).call(hsa_system_get_info, {2, 1}, 0, 12345);
  EXPECT_FALSE(summarize(working.source(kKilled)).isStuck());
  EXPECT_TRUE(summarize(asking.source(kKilled)).isStuck());
}

TEST(Summary, TimeInWhichTheProcessWasStoppedDoesNotCount) {
  EXPECT_FALSE(summarize(waiting().sweepFor(0).after(60 * kSecond).sweepFor(0).source(kKilled)).isStuck());
}

TEST(Summary, AProgramThatExitedIsNotStuckWhateverItsThreadsWereDoing) {
  const Summary summary = summarize(waiting().sweepFor(5 * kSecond).source(endingWith(fb::Reason::Exited)));
  EXPECT_TRUE(summary.complete);
  EXPECT_FALSE(summary.isStuck());
}

TEST(Summary, ATrailingRunOfPollsIsACallInFlight) {
  TraceBuilder trace;
  trace.createSignal(kSignal, 1).call(hsa_signal_load_relaxed, {kSignal}, 1).sweepFor(2 * kSecond);
  EXPECT_THAT(summarize(trace.source(kKilled)).inFlight, ::testing::IsEmpty());

  trace.add(Kind::Repeat, hsa_signal_load_relaxed, {500, trace.events().back().time, 1, kSignal});
  const Summary summary = summarize(trace.source(kKilled));
  ASSERT_EQ(summary.inFlight.size(), 1);
  EXPECT_EQ(summary.inFlight[0].pollResult, 1);
  EXPECT_EQ(summary.calls, 502);
  EXPECT_TRUE(summary.isStuck());
}

TEST(Summary, AProcessThatNobodyWatchedIsCompleteOnlyIfItRanItsExitHandlers) {
  TraceBuilder trace;
  trace.createSignal(kSignal, 1);
  EXPECT_FALSE(summarize(trace.source(endingWith(fb::Reason::Ended))).complete);
  trace.add(Kind::Detail, None, {}, packDetail(fb::ExitingT{}));
  EXPECT_TRUE(summarize(trace.source(endingWith(fb::Reason::Ended))).complete);
  EXPECT_FALSE(summarize(trace.source(std::nullopt)).complete);
}

}  // namespace
}  // namespace hsareplay::test
