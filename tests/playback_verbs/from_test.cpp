// --from in run, explore, suites and the test kit.
#include <filesystem>
#include <sstream>

#include "tests/playback_verbs/stepper_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class From : public StepperFixture {
 protected:
  // "stepper.h:31"
  static std::string lineWith(const std::string& file, const std::string& text) {
    std::istringstream lines(readFile(std::filesystem::path(HSAREPLAY_THIS_FOLDER) / file));
    int number = 1;
    for (std::string line; std::getline(lines, line) && line.find(text) == std::string::npos;) ++number;
    return std::filesystem::path(file).filename().string() + ':' + std::to_string(number);
  }

  // The ranks run one after the other. `ofSecond` are variables for rank 1.
  static Strings twoRanks(const Strings& command, const std::string& ofFirst = "",
                          const std::string& ofSecond = "") {
    return Strings{"sh", "-c",
                   "RANK=0 WORLD_SIZE=2 " + ofFirst + R"( "$@" & wait $! || exit; RANK=1 WORLD_SIZE=2 )" +
                       ofSecond + R"( "$@")",
                   "-"} +
           command;
  }
  // Ranks that do not overlap in time are still one run, because no rank occurs twice.
  void recordTwoRanks() const {
    const Result result = recordResults(twoRanks(stepper()));
    EXPECT_EQ(result.out, std::string(kSteps) + "11\n22\n") << result;
  }

  std::string refusalOf(const Strings& options) const {
    const Outcome result = runFreely(options, stepper());
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_EQ(result.out, "");
    return result.err;
  }
};

TEST_F(From, GivesAProgramItsResultsFromAnyFolder) {
  recordSteps();
  EXPECT_NE(runFreely({}, stepper()).out, kSteps);
  const Result result = run(Strings{"env", "-C", folder_.path()} +
                            hsareplay({"run", "--from", "traces", "--", "env", "-C", "/"}) + stepper());
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, kSteps);
  EXPECT_EQ(result.err, "");
}

TEST_F(From, RefusesWhatCannotBePlayedBack) {
  recordSteps();
  const std::string cut = folder_ / "cut.hsatrace";
  const std::string anonymized = folder_ / "anonymized.hsatrace";
  const int events = infoOf(traces_)["events"];
  run(hsareplay({"trim", traces_, "--range", std::to_string(events - 20) + ":", "-o", cut}));
  run(hsareplay({"trim", traces_, "--anonymize", "-o", anonymized}));

  EXPECT_THAT(refusalOf({"--from", HSAREPLAY_FORMAT_1_TRACE}),
              AllOf(HasSubstr("holds no results"), HasSubstr("record --with results")));
  EXPECT_THAT(refusalOf({"--from", cut}), HasSubstr("lacks its first"));
  EXPECT_THAT(refusalOf({"--from", anonymized}), HasSubstr("is anonymized"));
  EXPECT_THAT(refusalOf({"--from", traces_, "--device", "MI300X"}), HasSubstr("does not go with --device"));
  EXPECT_THAT(refusalOf({"--from", traces_, "--gpus", "2"}), HasSubstr("does not go with --gpus"));
  EXPECT_THAT(refusalOf({"--from", traces_, "--rank", "3"}), HasSubstr("no trace of rank 3"));
  EXPECT_THAT(refusalOf({"--from", folder_ / "absent"}), HasSubstr("absent"));
  EXPECT_THAT(refusalOf({"--from", ""}), HasSubstr("empty"));
  EXPECT_THAT(run(hsareplay({"explore", traces_, "--from", traces_})).err,
              HasSubstr("goes with a command only"));
  EXPECT_THAT(run(hsareplay({"run", "--from", traces_, "--report", findOneTrace(traces_), "--", "true"})).err,
              HasSubstr("would overwrite the trace"));
}

TEST_F(From, RestoresTheRecordedSwitchesUnlessTheUserHasSetThem) {
  const Result recorded = recordResults(stepper({"gpus"}), {"HIP_LAUNCH_BLOCKING=1", "SIMKFD_GPUS=2"});
  ASSERT_EQ(recorded.out, "gpus=2 HIP_LAUNCH_BLOCKING=1 ROC_ENABLE_LARGE_BAR=0\n7\n") << recorded;
  EXPECT_EQ(playBack(stepper({"gpus"})).out, recorded.out);

  const Result own = run(Strings{"env", "HIP_LAUNCH_BLOCKING=0"} +
                         hsareplay({"run", "--from", traces_, "--"}) + stepper({"gpus"}));
  EXPECT_THAT(own.out, HasSubstr("HIP_LAUNCH_BLOCKING=0"));
  EXPECT_THAT(own.err, HasSubstr("the recording has HIP_LAUNCH_BLOCKING=1"));
}

TEST_F(From, ATraceCanSetOnlyTheKnownSwitches) {
  recordResults(stepper(), {"HIP_LAUNCH_BLOCKING=1"});
  std::string lines = run(hsareplay({"dump", traces_, "--format", "jsonl"})).out;
  const std::string name = "HIP_LAUNCH_BLOCKING";
  writeFile(folder_ / "edited.jsonl", lines.replace(lines.find(name), name.size(), "NO_SWITCH"));
  ASSERT_EQ(run(hsareplay({"assemble", folder_ / "edited.jsonl", "-o", folder_ / "edited.hsatrace"})).status,
            0);
  EXPECT_THAT(runFreely({"--from", folder_ / "edited.hsatrace"}, {"env"}).out,
              AllOf(HasSubstr("ROC_ENABLE_LARGE_BAR=0"), Not(HasSubstr("NO_SWITCH"))));
}

TEST_F(From, EachRankGetsItsOwnMachineSwitchesAndResults) {
  const Result recorded = recordResults(
      twoRanks(stepper({"gpus"}), "HIP_VISIBLE_DEVICES=1", "HIP_VISIBLE_DEVICES=0 ROCR_VISIBLE_DEVICES=1"),
      {"SIMKFD_GPUS=2"});
  ASSERT_EQ(recorded.status, 0) << recorded;
  const Outcome played = playBack(twoRanks(stepper({"gpus"})));
  EXPECT_EQ(played.status, 0) << played;
  EXPECT_EQ(played.out,
            "gpus=2 HIP_VISIBLE_DEVICES=1 ROC_ENABLE_LARGE_BAR=0\n7\n"
            "gpus=1 HIP_VISIBLE_DEVICES=0 ROC_ENABLE_LARGE_BAR=0\n11\n");
  EXPECT_EQ(playBack(stepper({"gpus"}), {"--rank", "1"}).out,
            "gpus=1 HIP_VISIBLE_DEVICES=0 ROC_ENABLE_LARGE_BAR=0\n11\n");
}

TEST_F(From, AChangedLaunchIsReportedWithBothFormsAndItsLine) {
  recordSteps();
  const Outcome outcome = playBack(stepper({"20", "2"}));
  EXPECT_EQ(outcome.status, 1) << outcome;
  ASSERT_EQ(outcome.report["verdict"], "diverged");
  const nlohmann::json& divergence = outcome.report["divergence"];
  const std::string line = lineWith("../clients/hsa_client.h", "hsa_queue_add_write_index_relaxed(queue, 1)");
  EXPECT_EQ(divergence["playback"], true);
  EXPECT_EQ(divergence["line"], line);
  // A trace has the places of spans only. The example's test has one.
  EXPECT_EQ(divergence["recorded_line"], nullptr);
  EXPECT_EQ(divergence["trace"], findOneTrace(traces_));
  EXPECT_THAT(divergence["field"].get<std::string>(), HasSubstr("grid"));
  EXPECT_NE(divergence["recorded"], divergence["replayed"]);
  for (const char* form : {"call", "recorded_call"})
    EXPECT_THAT(divergence[form].get<std::string>(), HasSubstr("store_one"));
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("hsareplay: diverged\n"), HasSubstr("\n  live "), HasSubstr("\n  recorded "),
                    HasSubstr(line), HasSubstr(lineWith("stepper.h", "submit(queue")),
                    HasSubstr("playback tests host code, not kernels")));
}

TEST_F(From, MoreWorkLessWorkAndNoWorkAllDiverge) {
  recordSteps();
  const auto expectDiverges = [&](const Strings& command, const std::string& words) {
    const Outcome outcome = playBack(command);
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_EQ(outcome.report["verdict"], "diverged");
    EXPECT_THAT(outcome.report["message"].get<std::string>(), HasSubstr(words));
    EXPECT_THAT(outcome.err, HasSubstr("store_one"));
  };
  expectDiverges(stepper({"30"}), "work that its recording does not have");
  expectDiverges(stepper({"10"}), "ends without work that its recording has");
  expectDiverges({"true"}, "No process of the command started the runtime");
  // A failure of the command's own says more.
  EXPECT_EQ(playBack({"sh", "-c", "exit 5"}).status, 5);
}

TEST_F(From, ADivergenceNamesItsRankAndSoDoesARankThatNeverRan) {
  recordTwoRanks();
  const Outcome changed = playBack(twoRanks(Strings{"sh", "-c", R"(exec "$@" $RANK)", "-"} + stepper()));
  EXPECT_EQ(changed.status, 1) << changed;
  EXPECT_EQ(changed.report["rank"], 1);
  EXPECT_THAT(changed.err, HasSubstr("diverged in rank 1 of 2"));

  const Strings asFirst{"env", "RANK=0", "WORLD_SIZE=2"};
  const Outcome alone = playBack(asFirst + stepper());
  EXPECT_EQ(alone.status, 1) << alone;
  EXPECT_THAT(alone.report["message"].get<std::string>(),
              HasSubstr("has rank 1, which never started the runtime"));
  // Under a launcher, the other rank has a supervisor of its own.
  EXPECT_EQ(run(asFirst + hsareplay({"run", "--from", traces_, "--"}) + stepper()).status, 0);
}

TEST_F(From, ARecordedHangHappensAgain) {
  ASSERT_EQ(recordResults(stepper(), {"SECOND_STEP=hang"}, {"--hang-timeout", "1500ms"}).status, 124);
  const Outcome outcome = playBack(stepper(), {"--seed", "1"});
  EXPECT_EQ(outcome.status, 124) << outcome;
  EXPECT_EQ(outcome.report["dispatches"], 2);
  EXPECT_THAT(outcome.err, HasSubstr("store_one"));
}

// The simulated driver finishes every copy, so the recording is cut where it waits for its second download.
TEST_F(From, ARecordedCopyThatNeverEndedNeverEnds) {
  recordSteps();
  const std::string path = folder_ / "stuck.hsatrace";
  Buffer bytes;
  const TraceSource source = TraceSource::open(findOneTrace(traces_));
  TraceWriter writer(
      [&](std::uint64_t, hsareplay::Bytes frame) { bytes.insert(bytes.end(), frame.begin(), frame.end()); },
      TraceReader(source).header());
  int copies = 0;
  Word signal = 0;
  for (const OwnedEvent& event : recordedEvents()) {
    const bool isEntry = event.kind == Kind::Enter;
    if (isEntry && event.function == FunctionId::hsa_amd_memory_async_copy) ++copies;
    if (copies == 2 &&
        (factOf<fb::Content>(event.view()) != nullptr || factOf<fb::Blob>(event.view()) != nullptr))
      continue;
    writer.append(event.view());
    if (copies < 2 || !isEntry || event.function != FunctionId::hsa_signal_wait_scacquire) continue;
    signal = event.words[0];
    break;
  }
  TraceBuilder silence;
  silence.after(writer.lastTime())
      .onThread(999)
      .add(Kind::SignalSample, FunctionId::None, {signal, 1})
      .sweepFor(2'000'000'000);
  for (const OwnedEvent& event : silence.events()) writer.append(event.view());
  writer.finish(endingWith(fb::Reason::TimedOut));
  writeFile(path, textOf(bytes));

  const Outcome outcome = runSeeded({"--from", path}, stepper());
  EXPECT_EQ(outcome.status, 124) << outcome;
  EXPECT_EQ(outcome.report["dispatches"], 2);
  EXPECT_THAT(outcome.err, HasSubstr("copy#1"));
}

TEST_F(From, ARecordedGpuFaultHappensAgain) {
  const Result recorded = recordResults(stepper(), {"SECOND_STEP=fault"});
  ASSERT_THAT(recorded.err, HasSubstr("Memory access fault")) << recorded;
  const Outcome outcome = playBack(stepper());
  EXPECT_EQ(outcome.status, recorded.status) << outcome;
  EXPECT_EQ(outcome.report["dispatches"], 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("Memory access fault"), HasSubstr("0x7000")));
}

TEST_F(From, ExploreSearchesWithResultsAndItsCommandRepeatsADivergence) {
  recordSteps();
  const Strings search{"--from", traces_, "--schedules", "20", "--jobs", "1", "-o", folder_.path(), "--"};
  const Outcome sound = reported("explore", search + stepper());
  EXPECT_EQ(sound.status, 0) << sound;
  EXPECT_EQ(sound.report["schedules"], 20);
  EXPECT_EQ(sound.report["deterministic"], true);

  const Outcome changed = reported("explore", search + stepper({"20", "3"}));
  EXPECT_EQ(changed.status, 1) << changed;
  ASSERT_EQ(changed.report["verdict"], "diverged");
  const Result repeated = run({"sh", "-c", changed.report["repeat"]});
  EXPECT_EQ(repeated.status, 1) << repeated;
  EXPECT_THAT(repeated.err, AllOf(HasSubstr("departs from its recording"),
                                  HasSubstr(changed.report["digest"].get<std::string>())));
}

TEST_F(From, ASuitesCaseNamesItsRecording) {
  recordSteps();
  const auto addCase = [&](const std::string& name, const Strings& command, const std::string& keys) {
    writeFile(folder_ / (name + ".toml"),
              "from = 'traces'\ncommand = " + nlohmann::json(command).dump() + '\n' + keys);
  };
  addCase("same", stepper(), "seeds = [0, 1]\nsays = '21'");
  addCase("searched", stepper(), "schedules = 5");
  addCase("changed", stepper({"20", "1"}), "verdict = 'diverged'");
  const Result result = run(hsareplay({"test", folder_.path()}));
  EXPECT_THAT(result.out, HasSubstr("3 passed, 0 failed")) << result;

  addCase("mistaken", stepper(), "gpus = 2");
  EXPECT_THAT(run(hsareplay({"test", folder_ / "mistaken.toml"})).out,
              HasSubstr("gpus does not go with from"));
}

TEST_F(From, TheKitPlaysResultsToATestsOwnCode) {
  recordSteps();
  const Result result = run({"env", "TRACE=" + traces_, "CODE_OBJECT=" + client("kernel.hsaco"),
                             built("tests/playback_verbs/stepper_in_kit")});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("[  PASSED  ] 4 tests"));
}

}  // namespace
}  // namespace hsareplay::test
