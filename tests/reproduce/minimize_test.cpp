// `minimize`, on each kind of failure.
#include "harness/minimize/atoms.h"
#include "harness/minimize/minimizer.h"
#include "tests/reproduce/reproduce_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class Minimize : public ReproduceFixture {
 protected:
  static constexpr Word kGate = 0x1000;
  static constexpr Word kDone = 0x2000;

  // Barriers that complete, each with a signal of its own.
  static void addFinishedWork(TraceBuilder& trace, Word first, Word count) {
    for (Word index = first; index < first + count; ++index) {
      trace.createSignal(0x9000, 1);
      addBarrier(trace, index, 0, 0x9000);
      trace.call(FunctionId::hsa_signal_wait_scacquire, until(0x9000, 0))
          .call(FunctionId::hsa_signal_destroy, {0x9000});
    }
  }

  // Checks that the command that it prints fails in the same way.
  nlohmann::json minimized(const Strings& arguments) const {
    const Outcome outcome = reported("minimize", arguments + Strings{"-o", result_});
    EXPECT_EQ(outcome.status, 0) << outcome;
    const std::string repeat = outcome.report["repeat"];
    EXPECT_THAT(outcome.out, HasSubstr(repeat));
    EXPECT_THAT(run({"sh", "-c", repeat}).out, HasSubstr(outcome.report["digest"].get<std::string>()));
    return outcome.report;
  }

  const std::string result_ = folder_ / "small.hsatrace";
};

TEST_F(Minimize, FindsACauseThatLiesLongBeforeTheHang) {
  TraceBuilder trace = withQueue();
  addFinishedWork(trace, 0, 100);
  trace.createSignal(kGate, 1).createSignal(kDone, 1);
  addBarrier(trace, 100, kGate, kDone);
  trace.createSignal(1, 0);
  for (Word value = 0; value < 300; ++value) trace.call(FunctionId::hsa_signal_store_relaxed, {1, value});
  trace.enter(FunctionId::hsa_signal_wait_scacquire, until(kDone, 0));
  trace.onThread(999).add(Kind::QueueSample, FunctionId::None, {kQueue, 100, 101});
  const std::string input = saveStuck(trace);
  const std::string before = readFile(input);

  const nlohmann::json report = minimized({input});
  EXPECT_EQ(report["verdict"], "hang");
  EXPECT_EQ(report["before"]["packets"], 101);
  EXPECT_EQ(report["after"]["packets"], 1);
  // hsa_init, the queue, two signals and the wait.
  EXPECT_EQ(report["after"]["calls"], 5);
  EXPECT_EQ(infoOf(result_)["stuck"], true);
  EXPECT_THAT(run(hsareplay({"dump", result_})).out, HasSubstr("read_index=0 write_index=1"));
  EXPECT_EQ(readFile(input), before);
}

TEST_F(Minimize, KeepsTheCallsOfAViolation) {
  TraceBuilder trace = withQueue();
  trace.createSignal(kGate, 1);
  addFinishedWork(trace, 0, 40);
  trace.call(FunctionId::hsa_signal_destroy, {kGate});
  addFinishedWork(trace, 40, 40);
  trace.call(FunctionId::hsa_signal_store_relaxed, {kGate, 0});
  const nlohmann::json report = minimized({saveComplete(trace)});
  EXPECT_EQ(report["rule"], "use-after-destroy");
  EXPECT_EQ(report["after"]["calls"], 4);
  EXPECT_EQ(report["after"]["packets"], 0);
}

TEST_F(Minimize, KeepsUnusedObjectsThatAFaultNeeds) {
  TraceBuilder trace = withQueue();
  for (Word signal = 1; signal <= 30; ++signal) trace.createSignal(signal, 1);
  const nlohmann::json report = minimized({saveComplete(trace), "--fault", "fail:hsa_signal_create,nth=3"});
  EXPECT_EQ(report["verdict"], "diverged");
  EXPECT_EQ(report["after"]["calls"], 4);
  EXPECT_EQ(replayOf(result_)["verdict"], "ok");
}

TEST_F(Minimize, KeepsTheThreadSwitchThatARaceNeeds) {
  // A wait for a value that comes and goes.
  TraceBuilder trace = withQueue();
  addFinishedWork(trace, 0, 20);
  trace.createSignal(kDone, 2);
  addBarrier(trace, 20, 0, kDone);
  addBarrier(trace, 21, 0, kDone);
  trace.call(FunctionId::hsa_signal_wait_scacquire, until(kDone, 1), 1);
  const std::string input = saveComplete(trace);
  const Outcome found = reported("explore", {input, "-o", folder_.path()});
  ASSERT_EQ(found.report["verdict"], "hang") << found;

  const nlohmann::json report = minimized({input, "--schedule", found.report["schedule"]});
  EXPECT_EQ(report["verdict"], "hang");
  EXPECT_EQ(report["after"]["packets"], 2);
  EXPECT_LE(report["after"]["decisions"], 3);
  EXPECT_THAT(readFile(folder_ / "small.schedule"), HasSubstr("decisions"));
}

TEST_F(Minimize, SaysWhenThereIsNoFailureAndWritesNothing) {
  const Result result = run(hsareplay({"minimize", saveComplete(withQueue()), "-o", result_}));
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("does not fail"));
  EXPECT_FALSE(std::filesystem::exists(result_));
}

TEST_F(Minimize, RefusesToOverwriteItsInputOrToBlameAToolThatDoesNotLoad) {
  const std::string input = saveComplete(withQueue());
  const Result over = run(hsareplay({"minimize", input, "-o", input}));
  EXPECT_EQ(over.status, 2);
  EXPECT_THAT(over.err, HasSubstr("would overwrite"));
  const Result noTool = run(hsareplay({"minimize", input, "--tool", input, "-o", result_}));
  EXPECT_EQ(noTool.status, 2);
  EXPECT_THAT(noTool.err, HasSubstr("ELF"));
  EXPECT_FALSE(std::filesystem::exists(result_));
}

TEST_F(Minimize, ACutThatKeepsItsDoorbellsStillReplays) {
  TraceBuilder trace = withQueue();
  for (Word index = 0; index < 200; ++index) addBarrier(trace, index, 0, 0);
  const TraceSource source = trace.source(endingWith(fb::Reason::Exited));
  const harness::Atoms atoms = harness::atomsOf(source);
  harness::Selection kept(atoms.atoms.size(), true);
  for (const auto& [index, atom] : atoms.packets.begin()->second) kept[atom] = index % 2 == 1;
  atoms.dropDependents(kept);
  writeFile(result_, textOf(cutTrace(source, atoms, kept, harness::Contents::Whole)));
  EXPECT_EQ(infoOf(result_)["packets"], 100);
  EXPECT_EQ(infoOf(result_)["calls"], 2 + 2 * 100);
  EXPECT_EQ(replayOf(result_)["verdict"], "ok");
}

TEST(SameFailure, IgnoresNumberingButNotKernelsOriginsOrShape) {
  const auto failure = [](std::vector<diagnosis::Wait> waits) {
    std::map<std::string, std::uint32_t> nodes;
    for (diagnosis::Wait& wait : waits) {
      wait.waiterId.node = nodes.emplace(wait.waiter, nodes.size()).first->second;
      wait.waitsForId.node = nodes.emplace(wait.waitsFor, nodes.size()).first->second;
    }
    diagnosis::Report report;
    report.waits = std::move(waits);
    return harness::failureOf(report);
  };
  const std::string kernel = "queue#0[9] (kernel \"k1\")";
  const std::string original = failure({{"signal#7", kernel, "a"}, {kernel, "signal#7", "b"}});
  EXPECT_EQ(original, failure({{"queue#2[0] (kernel \"k1\")", "signal#0", "c"},
                               {"signal#0", "queue#2[0] (kernel \"k1\")", "d"}}));
  EXPECT_NE(original, failure({{"signal#7", "queue#0[9] (kernel \"k2\")", "a"},
                               {"queue#0[9] (kernel \"k2\")", "signal#7", "b"}}));
  EXPECT_NE(original, failure({{"signal#7", kernel, "a", Origin::Tool}, {kernel, "signal#7", "b"}}));
  EXPECT_NE(original, failure({{"signal#7", kernel, "a"}, {kernel, "signal#8", "b"}}));
}

}  // namespace
}  // namespace hsareplay::test
