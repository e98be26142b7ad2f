// Traces that lack their front: the flight recorder's, and trim's.
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>
#include <utility>

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class Cuts : public OnBothVersions {
 protected:
  std::string trimmed(const Strings& options, const std::string& from) const {
    const std::string path = folder_ / (from == traces_ ? "trimmed.hsatrace" : "again.hsatrace");
    std::filesystem::remove(path);
    const Result result = run(hsareplay(Strings{"trim", from, "-o", path} + options));
    EXPECT_EQ(result.status, 0) << result;
    return path;
  }

  static std::string rangeOf(Word first, Word last) {
    return std::to_string(first) + ':' + std::to_string(last);
  }

  void expectTrimsReplay(int places) const {
    const Word events = infoOf(traces_)["events"];
    for (int place = 1; place <= places; ++place) {
      const Word first = events * place / (places + 1);
      const std::string range = rangeOf(first, place % 2 == 0 ? events : first + events / 8);
      const nlohmann::json report = replayOf(trimmed({"--range", range}, traces_), place);
      ASSERT_EQ(report["verdict"], "ok") << range << '\n' << report["stdout"].get<std::string>();
    }
  }
};

TEST_P(Cuts, TheFlightRecorderStaysWithinItsSizeAndKeepsTheEnd) {
  constexpr std::uintmax_t kLimit = 512 << 10;
  Running recorder(recordingWith({"--keep-last", "512K"}, {hipClient("hip_streams"), "300000"}));
  std::uintmax_t largest = 0;
  while (recorder.outputSoFar().err.find("recorded") == std::string::npos) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(traces_, error)) {
      if (entry.path().extension() == kTraceSuffix) largest = std::max(largest, entry.file_size());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  ASSERT_EQ(recorder.wait().status, 0);
  EXPECT_THAT(largest, ::testing::AllOf(::testing::Gt(kLimit / 2), ::testing::Le(kLimit)));
  const nlohmann::json info = infoOf(traces_);
  EXPECT_GT(info["header"]["first_event"], 0);
  EXPECT_EQ(info["complete"], true);
  EXPECT_THAT(kernelCounts(info), ::testing::Contains(::testing::Pair("empty()", ::testing::Gt(1000))));
  expectReplaysOk(2);
  EXPECT_EQ(run(onRocr(hsareplay({"replay", traces_, "--backend", "rocr"}))).status, 0);
}

TEST_P(Cuts, AnyRangeOfAHipProgramWithEightThreadsReplays) {
  record({hipClient("hip_threads"), "1000"});
  expectTrimsReplay(12);
}

TEST_P(Cuts, AnyRangeOfTheOtherClientsReplays) {
  for (const Strings& command : {Strings{hipClient("hip_streams")}, Strings{hipClient("hip_features")},
                                 scenario("handler_chain"), scenario("ping_pong"), scenario("wait_any"),
                                 scenario("thread_churn"), scenario("atomics"), scenario("locked_memory")}) {
    SCOPED_TRACE(command.size() > 2 ? command[2] : command[0]);
    std::filesystem::remove_all(traces_);
    record(command);
    expectTrimsReplay(6);
  }
}

TEST_P(Cuts, ATrimOfATrimCountsFromTheOriginal) {
  record({hipClient("hip_threads"), "1000"});
  const std::string once = trimmed({"--range", "30000:"}, traces_);
  const std::string twice = trimmed({"--range", "20000:"}, once);
  EXPECT_GT(infoOf(twice)["header"]["first_event"], 40'000);
  EXPECT_EQ(replayOf(twice)["verdict"], "ok");
}

TEST_P(Cuts, TheEndOfAHangIsDiagnosedAndReplayedLikeAllOfIt) {
  for (const auto& [command, cause] :
       {std::pair{scenario("barrier_cycle"), "(barrier_and) waits for signal#"},
        std::pair{Strings{hipClient("hip_threads"), "hang"}, "(kernel \"spin()\") waits for the device"}}) {
    std::filesystem::remove_all(traces_);
    ASSERT_EQ(run(recordingWith({"--hang-timeout", "1s"}, command, {"SIMKFD_ENDLESS_GRID=666"})).status, 124);
    const Word wait = infoOf(traces_)["in_flight"][0]["event"];
    const std::string end = trimmed({"--range", std::to_string(wait - 2) + ':'}, traces_);
    EXPECT_THAT(run(hsareplay({"diagnose", end})).out, HasSubstr(cause));
    const nlohmann::json report = replayOf(end);
    EXPECT_EQ(report["verdict"], "hang");
    EXPECT_THAT(report["stdout"].get<std::string>(), HasSubstr(cause));
  }
}

TEST_P(Cuts, PacketsThatTheDeviceCannotSeeSurviveATrimBehindTheirSamples) {
  for (const auto& [name, cause] : {std::pair{"unfilled_slot", "the slot was never filled"},
                                    std::pair{"forgotten_doorbell", "the doorbell was never rung"}}) {
    std::filesystem::remove_all(traces_);
    ASSERT_EQ(run(recordingWith({"--hang-timeout", "1s"}, scenario(name))).status, 124);
    const std::vector<OwnedEvent> events = recordedEvents();
    const auto lastSample =
        std::ranges::find(events.rbegin(), events.rend(), Kind::SlotSample, &OwnedEvent::kind);
    ASSERT_NE(lastSample, events.rend());
    const std::string end = trimmed({"--range", std::to_string(events.rend() - lastSample) + ':'}, traces_);
    EXPECT_THAT(run(hsareplay({"diagnose", end})).out, HasSubstr(cause));
    const nlohmann::json report = replayOf(end);
    EXPECT_EQ(report["verdict"], "hang");
    EXPECT_THAT(report["stdout"].get<std::string>(), HasSubstr(cause));
  }
}

INSTANTIATE_TEST_SUITE_P(, Cuts, kBothVersions, versionName);

TEST(Trim, StartsAheadOfARangeThatLiesInsideACallWhichCannotBeCut) {
  const TemporaryFolder folder;
  const std::vector<OwnedEvent> events = readEvents(TraceSource::open(HSAREPLAY_FORMAT_1_TRACE));
  const auto reservation = std::ranges::find_if(events, [](const OwnedEvent& event) {
    return event.kind == Kind::Enter && describe(event.function).role == Role::AddWriteIndex;
  });
  ASSERT_NE(reservation, events.end());
  const auto entry = reservation - events.begin();
  const std::string inside = std::to_string(entry + 1);
  const Result result = run(
      hsareplay({"trim", HSAREPLAY_FORMAT_1_TRACE, "--range", inside + ':' + inside, "-o", folder / "new"}));
  EXPECT_THAT(result.out, HasSubstr("has events " + std::to_string(entry) + " to " + inside)) << result;
}

TEST(Trim, RefusesWhatItCannotDoAndLeavesNoFile) {
  const TemporaryFolder folder;
  const auto refusal = [&](const Strings& options) {
    const Result result =
        run(hsareplay(Strings{"trim", HSAREPLAY_FORMAT_1_TRACE, "-o", folder / "new"} + options));
    EXPECT_EQ(result.status, 2);
    return result.err;
  };
  EXPECT_THAT(refusal({"--range", "99999999:"}), HasSubstr("nothing to keep"));
  EXPECT_THAT(refusal({"--from", "soon"}), HasSubstr("--from"));
  EXPECT_FALSE(std::filesystem::exists(folder / "new"));
  writeFile(folder / "new", "mine");
  EXPECT_THAT(refusal({}), HasSubstr("exists"));
  EXPECT_EQ(readFile(folder / "new"), "mine");
  EXPECT_THAT(run(hsareplay({"record", "--keep-last", "1K", "--", "true"})).err, HasSubstr("at least 256K"));
}

}  // namespace
}  // namespace hsareplay::test
