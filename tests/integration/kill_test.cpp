// Hung jobs end by SIGKILL, and so do healthy ones.
#include <csignal>
#include <random>
#include <thread>

#include "tests/integration/rocr_fixture.h"
#include "trace/ring/ring_recovery.h"

namespace hsareplay::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

enum class Victim : std::uint8_t { Program, Both };

class Killing : public RocrFixture {
 protected:
  static void kill(Running& recorder, Victim victim) {
    const pid_t program = recorder.child();
    ::kill(victim == Victim::Both ? -recorder.pid() : program, SIGKILL);
    EXPECT_EQ(recorder.wait().status, 128 + SIGKILL);
    awaitDeath(program);
  }

  // Records the command, and kills it as soon as its growing trace shows that it is stuck.
  nlohmann::json killWhenStuck(const Strings& command, Victim victim) {
    Running recorder(recording(command, {"SIMKFD_ENDLESS_GRID=666"}));
    recorder.awaitOutput("ready");
    while (infoOf(traces_)["stuck"] == false) std::this_thread::sleep_for(200ms);
    kill(recorder, victim);
    nlohmann::json info = infoOf(traces_);
    EXPECT_EQ(info["complete"], false);
    return info;
  }

  std::string expectHang() const {
    std::string output;
    for (int seed = 0; seed < 3; ++seed) {
      const nlohmann::json report = replayOf(traces_, seed);
      output = report["stdout"];
      EXPECT_EQ(report["verdict"], "hang") << output;
      EXPECT_EQ(report["status"], 1);
      EXPECT_GE(report["waits"].size(), 2) << output;
    }
    return output;
  }
};

class Kills : public Killing, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }

  // Kills a launch loop at a random moment. Returns how many of its doorbell stores had returned.
  Word killLaunchLoop(Running& recorder, Victim victim) {
    std::this_thread::sleep_for(std::chrono::microseconds(random_() % 40'000));
    kill(recorder, victim);
    return elementOf(bytesOf(readFile(countFile_)), Type::U64);
  }

  Strings freshLaunchLoop(const std::string& name, const Strings& options) const {
    std::filesystem::remove_all(traces_);
    std::filesystem::remove(countFile_);
    return recordingWith(options, scenario(name, countFile_));
  }

  // Like killLaunchLoop(), but only once the flight recorder has dropped the start of the trace.
  Word killFlightRecording(const std::string& name, Victim victim) {
    Running recorder(freshLaunchLoop(name, {"--keep-last", "256K"}));
    recorder.awaitOutput("ready");
    while (infoOf(traces_)["header"]["first_event"] == 0) std::this_thread::sleep_for(10ms);
    return killLaunchLoop(recorder, victim);
  }

 private:
  const std::string countFile_ = folder_ / "count";
  std::mt19937 random_{std::stoul(GetParam())};
};

TEST_P(Kills, ABlockedProgramKeepsEveryEventAndItsCallInFlight) {
  for (const Victim victim : {Victim::Program, Victim::Both}) {
    std::filesystem::remove_all(traces_);
    const nlohmann::json info = killWhenStuck(scenario("nobody_writes"), victim);
    EXPECT_EQ(info["dispatches"], 10);
    ASSERT_EQ(info["in_flight"].size(), 1);
    EXPECT_EQ(info["in_flight"][0]["function"], "hsa_signal_wait_scacquire");
    EXPECT_EQ(info["in_flight"][0]["thread"], 0);
    EXPECT_EQ(std::filesystem::exists(ringFileOf(findOneTrace(traces_))), victim == Victim::Both);
    EXPECT_THAT(expectHang(), HasSubstr("waits for nobody"));
  }
}

TEST_P(Kills, AHipKernelThatNeverEndsIsInferredByName) {
  EXPECT_EQ(killWhenStuck({hipClient("hip_threads"), "hang"}, Victim::Both)["dispatches"], 3);
  EXPECT_THAT(expectHang(), HasSubstr("(kernel \"spin()\") waits for the device: inferred"));
}

TEST_P(Kills, AFlightRecordingKilledAtRandomKeepsItsLastPacket) {
  for (const Victim victim : {Victim::Program, Victim::Both, Victim::Program, Victim::Both}) {
    const Word finished = killFlightRecording("lone_launch_loop", victim);
    Word packets = 0;
    for (const OwnedEvent& event : recordedEvents()) {
      if (event.kind == Kind::Packet) packets = event.words[1] + 1;
    }
    // One more doorbell may have been under way.
    EXPECT_THAT(packets, ::testing::AnyOf(finished, finished + 1));
    expectReplaysOk(1);
  }
}

// With two producers, a packet behind the other's unfilled slot is not recorded until the device can reach
// it.
TEST_P(Kills, AFlightRecordingOfTwoProducersKilledAtRandomKeepsItsLastDoorbell) {
  for (const Victim victim : {Victim::Program, Victim::Both, Victim::Program, Victim::Both}) {
    const Word finished = killFlightRecording("launch_loop", victim);
    Word doorbells = 0;
    for (const OwnedEvent& event : recordedEvents()) {
      if (event.kind == Kind::Enter && event.function == FunctionId::hsa_signal_store_screlease)
        doorbells = std::max(doorbells, event.words[1] + 1);
    }
    // Each thread may have had one more doorbell under way.
    EXPECT_THAT(doorbells, ::testing::AllOf(::testing::Ge(finished), ::testing::Le(finished + 2)));
    expectReplaysOk(1);
  }
}

TEST_P(Kills, AHealthyLaunchLoopKilledAtRandomLosesNothingAndIsNeverAHang) {
  const char* wanted = std::getenv("HSAREPLAY_TEST_KILLS");
  for (int i = 0; i < (wanted != nullptr ? std::stoi(wanted) : 24); ++i) {
    Running recorder(freshLaunchLoop("launch_loop", {}));
    recorder.awaitOutput("ready");
    const Word finished = killLaunchLoop(recorder, i % 2 == 0 ? Victim::Program : Victim::Both);
    Word doorbells = 0;
    const TraceSource source = TraceSource::open(findOneTrace(traces_));
    for (TraceReader reader(source); const Event* event = reader.next();)
      doorbells +=
          event->kind == Kind::Return && event->function == FunctionId::hsa_signal_store_screlease ? 1 : 0;
    // Each of the two threads may have had one more doorbell under way.
    ASSERT_THAT(doorbells, ::testing::AllOf(::testing::Ge(finished), ::testing::Le(finished + 2)));
    const nlohmann::json report = replayOf(traces_, i);
    ASSERT_EQ(report["verdict"], "ok") << report["stdout"].get<std::string>();
  }
}

INSTANTIATE_TEST_SUITE_P(, Kills, kBothVersions, versionName);

struct Hang {
  std::string scenario;
  std::string explanation;
};
class Hangs : public Killing, public ::testing::WithParamInterface<Hang> {};

TEST_P(Hangs, ReplayFindsTheSameCause) {
  killWhenStuck(scenario(GetParam().scenario), Victim::Program);
  EXPECT_THAT(expectHang(), HasSubstr(GetParam().explanation));
  const Result diagnosed = run(hsareplay({"diagnose", traces_}));
  EXPECT_EQ(diagnosed.status, 1);
  EXPECT_THAT(diagnosed.out, HasSubstr(GetParam().explanation));
}

constexpr const char* kEndlessKernel = "queue#0[11] (kernel \"store_one\") waits for the device: inferred";

INSTANTIATE_TEST_SUITE_P(
    , Hangs,
    ::testing::Values(Hang{"barrier_cycle", "queue#1[0] (barrier_and) waits for signal#"},
                      Hang{"endless_kernel", kEndlessKernel}, Hang{"polls_for_ever", kEndlessKernel},
                      Hang{"timed_waits_for_ever", kEndlessKernel}, Hang{"blocked_copy", kEndlessKernel},
                      Hang{"full_ring", "queue#0[10] (kernel \"store_one\") waits for the device: inferred"},
                      Hang{"shut_by_plain_store", "waits for nobody: its value is 3"},
                      Hang{"unfilled_slot", "the slot was never filled, and the device cannot pass it"},
                      Hang{"forgotten_doorbell", "the doorbell was never rung for it"},
                      Hang{"blocked_handler", "it is due, but that thread is busy"}),
    [](const auto& info) { return info.param.scenario; });

TEST_F(Killing, AThreadThatAlwaysWaitsIsNoHangWhileAnotherWorks) {
  Running recorder(recording(scenario("idle_listener")));
  recorder.awaitOutput("ready");
  // The worker launches at most every 20 ms, so by then the wait has outlasted the second that means a hang.
  constexpr int kLaunches = 80;
  while (infoOf(traces_)["dispatches"] < kLaunches) std::this_thread::sleep_for(200ms);
  kill(recorder, Victim::Program);
  EXPECT_GE(infoOf(traces_)["in_flight"].size(), 1);
  expectReplaysOk();
}

TEST_F(Killing, RecoverFoldsTheRingFileIntoTheTrace) {
  const nlohmann::json before = killWhenStuck(scenario("nobody_writes"), Victim::Both);
  ASSERT_EQ(run(hsareplay({"recover", traces_, "-o", folder_ / "copy.hsatrace"})).status, 0);
  EXPECT_THAT(run(hsareplay({"recover", traces_})).out, HasSubstr("came from the ring file"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(traces_), {}), 1);
  EXPECT_EQ(infoOf(traces_), before);
  EXPECT_EQ(readFile(folder_ / "copy.hsatrace"), readFile(findOneTrace(traces_)));
  EXPECT_THAT(run(hsareplay({"recover", traces_})).out, HasSubstr("nothing to recover"));
}

TEST_F(Killing, TheProgramOutlivesItsRecorderAndSaysOnceThatRecordingStopped) {
  Running recorder(recording(scenario("launch_past_file", folder_ / "go")));
  recorder.awaitOutput("ready");
  const pid_t program = recorder.child();
  ::kill(recorder.pid(), SIGKILL);
  awaitDeath(recorder.pid());
  writeFile(folder_ / "go", "");
  recorder.awaitOutput("PASS");
  awaitDeath(program);
  const std::string said = recorder.outputSoFar().err;
  EXPECT_THAT(said, HasSubstr("recording has stopped, because the recorder was gone and a ring filled up"));
  EXPECT_EQ(said.find("hsareplay:"), said.rfind("hsareplay:"));
  const nlohmann::json info = infoOf(traces_);
  EXPECT_EQ(info["complete"], false);
  EXPECT_GT(info["dispatches"], 1000);
  expectReplaysOk(1);
}

TEST_F(Killing, ASignalToTheRecorderEndsTheProgramAndFinishesTheTrace) {
  Running recorder(recording(scenario("nobody_writes")));
  recorder.awaitOutput("ready");
  ::kill(recorder.pid(), SIGTERM);
  EXPECT_EQ(recorder.wait().status, 128 + SIGTERM);
  EXPECT_EQ(infoOf(traces_)["ending"], "the program was killed by SIGTERM");
}

}  // namespace
}  // namespace hsareplay::test
