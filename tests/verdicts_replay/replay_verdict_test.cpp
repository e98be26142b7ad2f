// A replay finds nothing in a correct program, wherever its trace is cut, and repeats a hang under any agent.
#include <filesystem>
#include <sstream>

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

class ReplayVerdict : public RocrFixture {
 protected:
  using Lines = std::vector<nlohmann::json>;

  static Strings program(const std::string& scenario) {
    return {built("tests/verdicts_replay/replay_verdict_client"), client("kernel.hsaco"), scenario};
  }

  void recordHang(const std::string& scenario, const Strings& options = {}) const {
    const Result result = run(recordingWith(options + Strings{"--hang-timeout", "1s"}, program(scenario),
                                            {"SIMKFD_ENDLESS_GRID=777"}));
    ASSERT_THAT(result.err, HasSubstr("makes no progress")) << result;
  }

  Lines lines() const {
    Lines all;
    std::istringstream text(run(hsareplay({"dump", "--format", "jsonl", traces_})).out);
    for (std::string line; std::getline(text, line);) all.push_back(nlohmann::json::parse(line));
    return all;
  }

  // The program's nth event of that kind and function, counted from 0.
  static Lines::iterator find(Lines& all, const std::string& kind, const std::string& function, int nth = 0) {
    const auto found = std::ranges::find_if(all, [&](const nlohmann::json& line) {
      return line.value("kind", "") == kind && line.value("function", "") == function &&
             line["origin"] == "program" && nth-- == 0;
    });
    if (found == all.end()) throw std::runtime_error("the trace has no such " + kind + " of " + function);
    return found;
  }

  // Replaces the trace. Events that have been moved keep no earlier time than those before them.
  void assemble(const Lines& all) {
    std::string text;
    Word time = 0;
    for (nlohmann::json line : all) {
      if (line.contains("time")) line["time"] = time = std::max(time, line["time"].get<Word>());
      text += line.dump() + '\n';
    }
    writeFile(folder_ / "events.jsonl", text);
    traces_ = folder_ / "edited.hsatrace";
    const Result result = run(hsareplay({"assemble", folder_ / "events.jsonl", "-o", traces_}));
    ASSERT_EQ(result.status, 0) << result;
  }

  // As if the second copy's call had begun just before the first one's, and had then been slow.
  void overlapCopies() {
    Lines all = lines();
    const auto first = find(all, "enter", "hsa_amd_memory_async_copy");
    const auto second = find(all, "enter", "hsa_amd_memory_async_copy", 1);
    (*second)["time"] = (*first)["time"];
    std::rotate(first, second, second + 1);
    assemble(all);
  }

  std::string cutAt(Word event) const {
    std::string cut = folder_ / "cut.hsatrace";
    std::filesystem::remove(cut);
    const Result result =
        run(hsareplay({"trim", traces_, "-o", cut, "--range", std::to_string(event) + ':'}));
    EXPECT_EQ(result.status, 0) << result;
    return cut;
  }

  void expectNoFinding(const std::string& trace, const std::string& schedules = "40") const {
    const Result result =
        run(hsareplay({"explore", trace, "--schedules", schedules, "--jobs", "1", "-o", folder_ / "found"}));
    EXPECT_EQ(result.status, 0) << result;
  }

  // Cuts the front off at each of the program's events, from the first one of that kind and function on.
  void expectNoFindingInAnyCutFrom(const std::string& kind, const std::string& function) const {
    Lines all = lines();
    for (auto line = find(all, kind, function); line != all.end() && !HasFailure(); ++line) {
      if (!line->contains("function") || (*line)["origin"] != "program") continue;
      SCOPED_TRACE("cut at " + line->dump());
      expectNoFinding(cutAt((*line)["event"]), "4");
    }
  }

  nlohmann::json replayUnder(const std::string& agent) const {
    const std::string report = folder_ / "report.json";
    run(hsareplay({"replay", traces_, "--report", report}) +
        (agent.empty() ? Strings{} : Strings{"--agent", agent, "-o", folder_ / ("files of " + agent)}));
    return nlohmann::json::parse(readFile(report));
  }

  // What waits along the path to the cause.
  static Strings waitersOf(const nlohmann::json& report) {
    Strings waiters;
    for (const nlohmann::json& wait : report.value("waits", nlohmann::json::array())) {
      if (wait["leads_to_cause"].get<bool>()) waiters.push_back(wait["waiter"]);
    }
    return waiters;
  }

  void expectHangUnderEachAgent(const std::string& cause, const std::string& culprit) const {
    for (const char* agent : {"", "trace", "counters", "debug", "rgp"}) {
      const nlohmann::json report = replayUnder(agent);
      SCOPED_TRACE(std::string("under the agent '") + agent + "': " + report.dump(1));
      EXPECT_EQ(report["verdict"], "hang");
      EXPECT_EQ(report.value("cause", ""), cause);
      EXPECT_THAT(waitersOf(report), Contains(StartsWith(culprit)));
    }
  }
};

TEST_F(ReplayVerdict, ACutInsideAHandlerKeepsItsResetOfTheSignal) {
  ASSERT_NO_FATAL_FAILURE(record(program("handler_resets_its_signal")));
  Lines all = lines();
  for (const int round : {0, 1})
    expectNoFinding(cutAt((*find(all, "enter", "hsa_signal_add_screlease", round))["event"]));
}

TEST_F(ReplayVerdict, AHandlerThatRunsAtTheCutDoesNotWaitForItsOwnWork) {
  ASSERT_NO_FATAL_FAILURE(record(program("handler_submits_behind_gate")));
  expectNoFindingInAnyCutFrom("callback_enter", "hsa_amd_signal_async_handler");
}

TEST_F(ReplayVerdict, ACutRepeatsNoCallWhoseEffectHasBeenSeen) {
  ASSERT_NO_FATAL_FAILURE(record(program("effects_seen_by_other_thread")));
  Lines all = lines();
  // Each call returns only after the other thread has destroyed its signal.
  int nth = 0;
  for (const char* function : {"hsa_signal_subtract_screlease", "hsa_amd_memory_async_copy"}) {
    const auto returned = find(all, "return", function);
    std::rotate(returned, returned + 1, find(all, "return", "hsa_signal_destroy", nth++) + 1);
  }
  ASSERT_NO_FATAL_FAILURE(assemble(all));
  all = lines();
  for (nth = 0; nth < 2; ++nth)
    expectNoFinding(cutAt((*find(all, "return", "hsa_signal_destroy", nth))["event"].get<Word>() + 1), "4");
}

TEST_F(ReplayVerdict, AKeptHandlerIsNotRegisteredAgainOnADestroyedSignal) {
  ASSERT_NO_FATAL_FAILURE(record(program("signal_destroyed_before_handler_returns")));
  expectNoFinding(traces_);
}

TEST_F(ReplayVerdict, NoReadIndexIsLoadedFromAQueueThatIsBeingDestroyed) {
  ASSERT_NO_FATAL_FAILURE(record(program("signal_and_queue_destroyed")));
  Lines all = lines();
  const auto returned = find(all, "return", "hsa_queue_destroy");
  std::rotate(returned, returned + 1, find(all, "return", "hsa_signal_destroy") + 1);
  ASSERT_NO_FATAL_FAILURE(assemble(all));
  expectNoFinding(traces_);
}

TEST_F(ReplayVerdict, CompletionThatWasSeenInMemoryIsAwaited) {
  for (const char* scenario :
       {"completion_seen_in_memory", "earlier_work_seen_in_memory", "signal_reused_in_memory"}) {
    SCOPED_TRACE(scenario);
    traces_ = folder_ / scenario;
    ASSERT_NO_FATAL_FAILURE(record(program(scenario)));
    expectNoFinding(traces_);
    for (const char* agent : {"trace", "counters"}) EXPECT_EQ(replayUnder(agent)["verdict"], "ok") << agent;
  }
}

TEST_F(ReplayVerdict, AnExtensionThatTheNodeLacksIsNoDivergence) {
  ASSERT_NO_FATAL_FAILURE(record(program("probes_extension")));
  expectReplaysOk(1);
}

TEST_F(ReplayVerdict, CopiesThatOverlappedBeforeACutMayPassEachOther) {
  ASSERT_NO_FATAL_FAILURE(record(program("two_copies")));
  ASSERT_NO_FATAL_FAILURE(overlapCopies());
  expectNoFindingInAnyCutFrom("enter", "hsa_amd_memory_async_copy");
}

TEST_F(ReplayVerdict, CopiesThatOverlappedBeforeAHangMayPassEachOther) {
  ASSERT_NO_FATAL_FAILURE(recordHang("two_copies_then_hang"));
  ASSERT_NO_FATAL_FAILURE(overlapCopies());
  for (int seed = 0; seed < 8; ++seed)
    EXPECT_THAT(waitersOf(replayOf(traces_, seed)), Contains("signal#3")) << "seed " << seed;
}

TEST_F(ReplayVerdict, ACopyThatNeverCompletedPassesNoOther) {
  ASSERT_NO_FATAL_FAILURE(recordHang("copies_in_wrong_order"));
  EXPECT_EQ(nlohmann::json::parse(run(hsareplay({"diagnose", traces_, "--json"})).out)["cause"], "cycle");
  Lines all = lines();
  const auto returned = find(all, "return", "hsa_amd_memory_async_copy");
  std::rotate(returned, returned + 1, find(all, "return", "hsa_amd_memory_async_copy", 1) + 1);
  ASSERT_NO_FATAL_FAILURE(assemble(all));
  expectHangUnderEachAgent("cycle", "copy#1");
}

TEST_F(ReplayVerdict, AStuckCopyIsNamedUnderEachAgent) {
  ASSERT_NO_FATAL_FAILURE(recordHang("blocked_copy"));
  expectHangUnderEachAgent("unsatisfiable", "copy#0");

  // With its dependency met, only the device can have kept the copy from completing.
  Lines all = lines();
  (*find(all, "enter", "hsa_signal_create", 1))["args"]["initial_value"] = 0;
  ASSERT_NO_FATAL_FAILURE(assemble(all));
  expectHangUnderEachAgent("device", "copy#0");
}

TEST_F(ReplayVerdict, AnUnfilledSlotIsNamedUnderEachAgent) {
  traces_ = HSAREPLAY_SOURCE_DIR "/fixtures/release-0.1/traces/hung-unfilled_slot-52.hsatrace";
  expectHangUnderEachAgent("unsatisfiable", "queue#0[10]");
}

TEST_F(ReplayVerdict, AHangAmongHostLocksIsNoted) {
  ASSERT_NO_FATAL_FAILURE(recordHang("host_deadlock"));
  const nlohmann::json report = replayUnder("");
  EXPECT_EQ(report["verdict"], "ok") << report;
  EXPECT_THAT(report["notes"].get<Strings>(), Contains(HasSubstr("ends in a hang outside HSA")));
  EXPECT_THAT(waitersOf(report), IsEmpty());
}

struct RepeatedHang {
  std::string scenario;
  std::string version;
  std::string cause;
  std::string culprit;
};

class ReplayOfHang : public ReplayVerdict, public ::testing::WithParamInterface<RepeatedHang> {
 protected:
  void SetUp() override { useVersion(GetParam().version); }
};

TEST_P(ReplayOfHang, HasTheTracesCauseUnderEachAgent) {
  const auto& [scenario, version, cause, culprit] = GetParam();
  // Stacks would show that this host waits on a semaphore, which no kernel posts.
  const Strings options = scenario == "host_behind_kernel" ? Strings{"--without", "stacks"} : Strings{};
  ASSERT_NO_FATAL_FAILURE(recordHang(scenario, options));
  const auto diagnosed = nlohmann::json::parse(run(hsareplay({"diagnose", "--json", traces_})).out);
  EXPECT_EQ(diagnosed.value("cause", ""), cause) << diagnosed;
  expectHangUnderEachAgent(cause, culprit);
}

INSTANTIATE_TEST_SUITE_P(
    Each, ReplayOfHang,
    ::testing::Values(RepeatedHang{"full_ring_behind_barrier", "63", "unsatisfiable", "signal#0"},
                      RepeatedHang{"full_ring_behind_kernel", "63", "device", "queue#0[2] "},
                      RepeatedHang{"handler_behind_barrier", "52", "unsatisfiable", "signal#1"},
                      RepeatedHang{"handler_behind_kernel", "63", "device", "queue#0[0] "},
                      RepeatedHang{"host_behind_kernel", "52", "device", "queue#0[0] "},
                      RepeatedHang{"reset_forgotten", "52", "unsatisfiable", "signal#0"}),
    [](const ::testing::TestParamInfo<RepeatedHang>& hang) { return hang.param.scenario; });

TEST_F(ReplayVerdict, AHandlerThatNeverReturnedIsAHang) {
  ASSERT_NO_FATAL_FAILURE(recordHang("handler_never_returns"));
  expectHangUnderEachAgent("cycle", "thread 1");
}

}  // namespace
}  // namespace hsareplay::test
