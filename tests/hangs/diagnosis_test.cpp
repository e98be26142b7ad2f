#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/hangs/snapshot_maker.h"

namespace hsareplay::test {
namespace {

using diagnosis::Cause;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Diagnosis : public ::testing::Test, protected SnapshotMaker {
 protected:
  // What is waited for on the way to the cause. A guess is marked with "?", and a tool's edge with "*".
  void expectPath(Cause cause, const std::string& expected) {
    report_ = diagnose();
    std::string path;
    for (const diagnosis::Wait& wait : report_.waits) {
      if (!wait.isCause) continue;
      path += (path.empty() ? wait.waiter : "") + " >" + (wait.origin == Origin::Tool ? "*" : "") +
              (wait.inferred ? "? " : " ") + wait.waitsFor.substr(0, wait.waitsFor.find(" ("));
    }
    EXPECT_EQ(path, expected) << toText(report_);
    EXPECT_EQ(report_.cause, cause) << toText(report_);
  }

  // A tool's gate, and a kernel whose completion the tool handles.
  void gatedKernel(Word queue, const std::string& name, bool open, Word completion = 0) {
    barrier(queue, signal("gate-" + name, Origin::Tool, open ? 0 : 1), Origin::Tool);
    HangSnapshot::Work& work = kernel(queue, name, State::Behind, signal("done-" + name, Origin::Tool));
    work.label.rewritten = true;
    work.label.originalCompletion = completion;
    handler(work.completion, Origin::Tool);
  }

  Word withheld(Word replacement) {
    const Word done = signal("done");
    HangSnapshot::Work& work = kernel(1, "k", State::Withheld, replacement);
    work.label.rewritten = true;
    work.label.originalCompletion = done;
    return done;
  }

  diagnosis::Report report_;
};

TEST_F(Diagnosis, AGateWaitsForTheKernelThatIsPastItsOwnAmongManyThatAreNot) {
  const Word produced = signal("produced");
  const Word consumed = signal("consumed");
  barrier(1, signal("never"));
  for (const char* name : {"a", "b", "c", "d"}) gatedKernel(1, name, false);
  barrier(2, produced);
  gatedKernel(2, "consumer", true, consumed);
  gatedKernel(3, "producer", false, produced);
  threadAwaiting(consumed);
  expectPath(
      Cause::Cycle,
      "thread 0 > consumed >* q2[2] > q2[0] > produced >* q3[1] >* q3[0] >* gate-producer >*? the tool's "
      "handler on done-consumer >* done-consumer >* q2[2]");
  EXPECT_THAT(report_.message, HasSubstr("holds q3[1] (kernel \"producer\") back, presumably until q2[2]"));
}

TEST_F(Diagnosis, AGateThatOnlyGatedKernelsCouldOpenIsLeftShut) {
  const Word done = signal("done");
  gatedKernel(1, "a", false, done);
  gatedKernel(2, "b", false);
  handler(signal("leaked", Origin::Tool), Origin::Tool);
  threadAwaiting(done);
  expectPath(Cause::Unsatisfiable, "thread 0 > done >* q1[1] >* q1[0] >* gate-a >* nobody");
}

TEST_F(Diagnosis, AGateCanWaitForAToolsThreadInPlaceOfAHandler) {
  const Word done = signal("done");
  const Word timed = signal("timed", Origin::Tool);
  gatedKernel(1, "a", false, done);
  kernel(2, "b", State::Endless, timed);
  threadAwaiting(done);
  threadAwaiting(timed, Origin::Tool);
  expectPath(Cause::Device,
             "thread 0 > done >* q1[1] >* q1[0] >* gate-a >*? thread 1 >* timed > q2[0] > the device");
}

TEST_F(Diagnosis, AFlagIsItsThreadsToSetIfOnlyAToolTiesThatThreadToIt) {
  const Word produced = signal("produced");
  barrier(1, signal("flag"));
  gatedKernel(1, "consumer", true);
  gatedKernel(2, "producer", false, produced);
  threadAwaiting(produced);
  expectPath(
      Cause::Cycle,
      "thread 0 > produced >* q2[1] >* q2[0] >* gate-producer >*? the tool's handler on done-consumer >* "
      "done-consumer >* q1[2] > q1[0] > flag >? thread 0");
}

TEST_F(Diagnosis, ABarrierThatTheProgramLeftShutIsNotTheToolsFault) {
  const Word done = signal("done");
  barrier(1, signal("flag"));
  gatedKernel(1, "a", false, done);
  handler(done, Origin::Program);
  threadAwaiting(done);
  expectPath(Cause::Unsatisfiable, "thread 0 > done >* q1[2] > q1[0] > flag > nobody");
}

TEST_F(Diagnosis, ACompletionThatAToolKeepsIsLaidAtItsDoor) {
  threadAwaiting(withheld(signal("own", Origin::Tool, 0)));
  expectPath(Cause::Unsatisfiable, "thread 0 > done >* q1[0] >* the tool");
  EXPECT_THAT(report_.message, HasSubstr("the device has finished it, but the tool, which put own in it"));
}

TEST_F(Diagnosis, ACompletionWaitsForTheHandlerThatCannotRun) {
  const Word own = signal("own", Origin::Tool, 0);
  threadAwaiting(withheld(own));
  handler(own, Origin::Tool);
  thread(HostWait::Mutex, 0).runsHandlers = true;
  expectPath(Cause::Cycle,
             "thread 0 > done >* q1[0] >*? the tool's handler on own > thread 1 > mutex#1 > thread 0");
}

TEST_F(Diagnosis, AToolThatRaisedASignalAndDidNotLowerItIsNamed) {
  threadAwaiting(signal("done"));
  snapshot.signals.back().written = site(FunctionId::hsa_signal_add_relaxed, Origin::Tool);
  snapshot.signals.back().completedSince = true;
  expectPath(Cause::Unsatisfiable, "thread 0 > done >* nobody");
  EXPECT_THAT(report_.message, HasSubstr("The tool added to done, and has not taken that off again."));
}

TEST_F(Diagnosis, AWaitForAValueThatHasGoneByIsExplained) {
  threadAwaiting(signal("done", Origin::Program, -1)).signals.front() = {1, Condition::Equal, 0};
  snapshot.signals.back().completedSince = true;
  expectPath(Cause::Unsatisfiable, "thread 0 > done > nobody");
  EXPECT_THAT(report_.message, HasSubstr("waits for exactly 0, and the value is already below that"));
}

TEST_F(Diagnosis, AThreadThatWaitsOnTheHostLeadsToTheWorkerThatPollsTheDevice) {
  for (const auto& [wait, object] :
       {std::pair{HostWait::Condition, " > condition#0"}, {HostWait::Sleep, ""}, {HostWait::Kernel, ""}}) {
    snapshot = {};
    const Word done = signal("done");
    kernel(1, "k", State::Endless, done);
    thread(wait);
    threadAwaiting(signal("more-work")).polls = true;
    threadAwaiting(done).polls = true;
    expectPath(Cause::Device, std::string("thread 0") + object + " >? thread 2 > done > q1[0] > the device");
  }
}

TEST_F(Diagnosis, ThreadsThatWaitForWorkAreNoPartOfAHang) {
  threadAwaiting(signal("done"));
  thread(HostWait::Condition);
  idleHandlerThread();
  expectPath(Cause::Unsatisfiable, "thread 0 > done > nobody");
  EXPECT_EQ(report_.waits.size(), 2);
}

TEST_F(Diagnosis, ALockThatAHandlerKeptIsNotTheRuntimesFault) {
  thread(HostWait::Mutex, 1);
  idleHandlerThread();
  expectPath(Cause::Unsatisfiable, "thread 0 > mutex#0 > nobody");
  EXPECT_THAT(report_.message, HasSubstr("a handler took it, and returned without releasing it"));
  EXPECT_THAT(report_.message, Not(HasSubstr("runtime")));
}

TEST_F(Diagnosis, RunningWorkIsMerelySlowExceptInAForkedChild) {
  const Word done = signal("done");
  kernel(1, "k", State::Running, done);
  threadAwaiting(done);
  expectPath(Cause::Slow, "thread 0 > done > q1[0] > the device");
  thread(HostWait::OnlyInParent);
  expectPath(Cause::Unsatisfiable, "thread 0 > done > q1[0] > nobody");
}

TEST_F(Diagnosis, InATraceACallThatIsStuckInAToolLeadsToTheToolsOwnWait) {
  HangSnapshot::Thread& caller = thread();
  caller.call = site(FunctionId::hsa_queue_destroy);
  caller.inTool = true;
  threadAwaiting(signal("unrelated"));
  expectPath(Cause::Unsatisfiable, "thread 0 >* the tool");
  threadAwaiting(signal("collected", Origin::Tool), Origin::Tool);
  expectPath(Cause::Unsatisfiable, "thread 0 >*? thread 2 >* collected >* nobody");
}

TEST_F(Diagnosis, InATraceAWaitThatAToolHasNotReturnedFromIsNoLostWakeUp) {
  threadAwaiting(signal("done", Origin::Program, 0)).inTool = true;
  expectPath(Cause::Unsatisfiable, "thread 0 >* the tool");
}

TEST_F(Diagnosis, AWaitForAllLeadsOnlyToTheSignalsThatAreNotMet) {
  HangSnapshot::Thread& waiter = threadAwaiting(signal("met", Origin::Program, 0));
  waiter.signals.push_back({signal("unmet"), Condition::Less, 1});
  waiter.call.function = FunctionId::hsa_amd_signal_wait_all;
  expectPath(Cause::Unsatisfiable, "thread 0 > unmet > nobody");
  EXPECT_EQ(report_.waits.size(), 2) << toText(report_);

  // One met condition would have ended a wait for any.
  waiter.call.function = FunctionId::hsa_amd_signal_wait_any;
  expectPath(Cause::Unsatisfiable, "thread 0 > the runtime");
}

TEST_F(Diagnosis, AWaitForAllWhoseSignalsAreAllMetHasLostItsWakeUp) {
  HangSnapshot::Thread& waiter = threadAwaiting(signal("first", Origin::Program, 0));
  waiter.signals.push_back({signal("second", Origin::Program, 0), Condition::Less, 1});
  waiter.call.function = FunctionId::hsa_amd_signal_wait_all;
  expectPath(Cause::Unsatisfiable, "thread 0 > the runtime");
  EXPECT_THAT(report_.message, HasSubstr("first is as it should be, but the wake-up was lost"));
}

TEST_F(Diagnosis, FullRingsGiveAShortGraph) {
  const Word done = signal("done");
  const Word flag = signal("flag");
  barrier(1, flag);
  const HangSnapshot::Work marker = barrier(1, 0);
  for (int i = 0; i < 16'000; ++i) {
    snapshot.work.emplace_back(marker).completion = signal("marker" + std::to_string(i));
    handler(snapshot.work.back().completion, Origin::Program);
  }
  snapshot.work.back().completion = done;
  snapshot.handlers.pop_back();
  threadAwaiting(done);
  EXPECT_EQ(diagnose().waits.size(), 5);
}

TEST_F(Diagnosis, TwoHandlersOnOneSignalAreTwoNodes) {
  const Word trigger = signal("trigger");
  threadAwaiting(signal("flag"));
  for (const Word call : {7, 8}) {
    handler(trigger, Origin::Program);
    snapshot.handlers.back().registered.call = call;
  }
  EXPECT_THAT(toText(diagnose()),
              ::testing::AllOf(ContainsRegex("handler on trigger waits for trigger[^\n]*call 7"),
                               ContainsRegex("handler 2 on trigger waits for trigger[^\n]*call 8")));
}

TEST_F(Diagnosis, TwoFunctionsForTheHandlerThreadAreTwoNodes) {
  threadAwaiting(signal("flag"));
  idleHandlerThread();
  handler(0, Origin::Program);
  handler(0, Origin::Program);
  std::set<diagnosis::NodeId> functions;
  for (const diagnosis::Wait& wait : diagnose().waits) {
    if (wait.waitsFor == "the runtime") functions.insert(wait.waiterId);
  }
  EXPECT_EQ(functions.size(), 2);
}

TEST_F(Diagnosis, TwoSignalsWithOneNameMakeNoCycle) {
  const Word done = signal("same");
  barrier(1, signal("same"), Origin::Program, done);
  threadAwaiting(done);
  expectPath(Cause::Unsatisfiable, "thread 0 > same > q1[0] > same > nobody");
}

TEST_F(Diagnosis, IdsLinkTheWaitsAndNameTheProcess) {
  snapshot.process = 3;
  threadAwaiting(signal("flag"));
  const nlohmann::json waits = nlohmann::json::parse(toJson(diagnose()))["waits"];
  ASSERT_EQ(waits.size(), 2);
  EXPECT_EQ(waits[0]["waiter_id"].dump(), R"({"node":0,"process":3})");
  EXPECT_EQ(waits[0]["waits_for_id"], waits[1]["waiter_id"]);
  EXPECT_EQ(waits[1]["waits_for_id"].dump(), R"({"node":2,"process":3})");
}

TEST_F(Diagnosis, TheSummaryHasTheWholeReasonButNotTheHistory) {
  const Word done = signal("done");
  threadAwaiting(done);
  EXPECT_THAT(diagnose().message, Not(HasSubstr("was created")));
  EXPECT_THAT(diagnose().waits.back().reason, HasSubstr("; it was created by the program"));
  kernel(1, "k", State::Endless, done).detail = "it never ends; it was told so";
  EXPECT_THAT(diagnose().message, HasSubstr("it never ends; it was told so."));
}

TEST(FunctionNames, LoseTheirSignatures) {
  for (const auto& [name, brief] : std::map<std::string, std::string>{
           {"tool::(anonymous namespace)::flush(int) const", "tool::flush"},
           {"(anonymous namespace)::gLock", "gLock"},
           {"std::vector<int> tool::make<int, long>(void (*)(int)) [clone .cold]", "tool::make"},
           {"f(int)::{lambda(long)#1}::operator()(long) const", "f::{lambda#1}::operator()"},
           {"operator<(A, A)", "operator<(A, A)"},
           {"main", "main"}})
    EXPECT_EQ(diagnosis::withoutSignature(name), brief);
}

}  // namespace
}  // namespace hsareplay::test
