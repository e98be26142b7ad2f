// hsa_amd_signal_wait_all through every verb. Only its row of the API table and its mock function name it, so
// this shows that those two are all that a waiting function needs.
#include "tests/reproduce/reproduce_fixture.h"
#include "trace/format/pointees.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class WaitAll : public ReproduceFixture {
 protected:
  static constexpr FunctionId kWaitAll = FunctionId::hsa_amd_signal_wait_all;
  static constexpr std::array<Word, 2> kAwaited{0x100, 0x200};

  // A barrier completes the first signal. No work completes the second.
  static TraceBuilder enteringWait() {
    TraceBuilder trace = withQueue();
    for (const Word signal : kAwaited) trace.createSignal(signal, 1);
    for (Word index = 0; index < 20; ++index) addBarrier(trace, index, 0, index == 19 ? kAwaited[0] : 0);
    Buffer inputs;
    appendPointee(inputs, bytesOf<Word>(kAwaited));
    appendPointee(inputs, Buffer(2 * sizeof(Condition)));
    appendPointee(inputs, Buffer(2 * sizeof(Word)));
    trace.add(Kind::Enter, kWaitAll, {2, 1, 1, 1, ~Word{0}, 0, 1}, inputs);
    return trace;
  }
};

TEST_F(WaitAll, OneThatEndedIsReplayedAndExported) {
  TraceBuilder trace = enteringWait();
  Buffer outputs;
  appendPointee(outputs, Buffer(2 * sizeof(Word)));
  trace.add(Kind::Return, kWaitAll, {0}, outputs);
  // These results are right only if replay has waited for the first signal and supplied the second's value.
  for (const Word signal : kAwaited) trace.call(FunctionId::hsa_signal_exchange_relaxed, {signal, 7}, 0);
  const std::string input = saveComplete(trace);
  for (int seed = 1; seed <= 5; ++seed) EXPECT_EQ(replayOf(input, seed)["verdict"], "ok");
  const Outcome outcome = runSeeded({}, {exportAndCompile(input)});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(readFile(source_), HasSubstr("NEWER(hsa_amd_signal_wait_all)"));
}

TEST_F(WaitAll, AHangIsDiagnosedTrimmedReplayedMinimizedAndExported) {
  TraceBuilder trace = enteringWait();
  trace.onThread(9).add(Kind::SignalSample, FunctionId::None, {kAwaited[0], 0});
  trace.add(Kind::SignalSample, FunctionId::None, {kAwaited[1], 1});
  trace.add(Kind::QueueSample, FunctionId::None, {kQueue, 20, 20});
  const std::string input = saveStuck(trace);
  const std::string trimmed = folder_ / "trimmed.hsatrace";
  const std::string minimized = folder_ / "minimized.hsatrace";
  ASSERT_EQ(run(hsareplay({"trim", input, "--from", "60us", "-o", trimmed})).status, 0);
  ASSERT_EQ(run(hsareplay({"minimize", input, "-o", minimized})).status, 0);
  EXPECT_LT(readEvents(TraceSource::open(minimized)).size(), trace.events().size());

  const auto expectSecondSignalBlamed = [](const Result& result) {
    const std::string text = result.out + result.err;
    EXPECT_THAT(text, HasSubstr("hsa_amd_signal_wait_all"));
    EXPECT_THAT(text, HasSubstr("signal#1"));
  };
  for (const std::string& path : {input, trimmed, minimized}) {
    SCOPED_TRACE(path);
    EXPECT_EQ(infoOf(path)["stuck"], true);
    expectSecondSignalBlamed(run(hsareplay({"diagnose", path})));
    const Outcome replayed = reported("replay", {path});
    EXPECT_EQ(replayed.report["verdict"], "hang");
    expectSecondSignalBlamed(replayed);
  }
  const Outcome exported = runSeeded({}, {exportAndCompile(input)});
  EXPECT_EQ(exported.report["verdict"], "hang");
  expectSecondSignalBlamed(exported);
}

}  // namespace
}  // namespace hsareplay::test
