// A writer that is alive but does nothing.
#include <csignal>
#include <filesystem>
#include <thread>

#include "capture/patience.h"
#include "tests/stress/interrupted_calls.h"
#include "trace/ring/ring_layout.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class StalledWriters : public RocrFixture {
 protected:
  // The program prints "ready", and goes on when the gate is opened.
  Strings gated(const std::string& how) const { return interruptedCalls({how, folder_ / "gate"}); }
  void openGate() const { writeFile(folder_ / "gate", ""); }

  Strings recordingInto(const std::string& name, const Strings& command) const {
    return onRocr(hsareplay(Strings{"record", "-o", folder_ / name, "--"} + command));
  }

  // A writer of a process's own is nobody's child, but its command line has the folder.
  pid_t loneWriterOf(const std::string& name) const {
    const std::string arguments = std::string("--as-writer") + '\0' + folder_ / name + '\0';
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      if (readFile(entry.path() / "cmdline").find(arguments) != std::string::npos)
        return std::stoi(entry.path().filename());
    }
    throw std::runtime_error("there is no writer for " + name);
  }

  void expectStopped(const Result& result, const std::string& name, const std::string& warning,
                     const std::string& ending) const {
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, HasSubstr(warning));
    EXPECT_EQ(result.err.find(warning), result.err.rfind(warning)) << result;
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_ / name), {}), 1);
    const Summary summary = summarize(TraceSource::open(findOneTrace(folder_ / name)));
    EXPECT_FALSE(summary.complete);
    EXPECT_FALSE(summary.isStuck());
    EXPECT_EQ(summary.ending.value_or(fb::EndingT{}).message, ending);
    EXPECT_EQ(replayOf(folder_ / name)["verdict"], "ok");
  }
};

// The three programs wait at the same time.
TEST_F(StalledWriters, LetTheProgramRunOnAndLaterFinishATraceThatSaysWhyItEnds) {
  Running fullRing(recordingInto("full", gated("timer_after")));
  Running handshake(recordingInto("handshake", gated("start_after")));
  Running lone(
      onRocr(gated("timer_after"), {"HSA_TOOLS_LIB=" + built("lib/hsareplay/libhsareplay-capture.so"),
                                    "HSAREPLAY_RECORD=" + folder_ / "lone"}));
  for (const Running* job : {&fullRing, &handshake, &lone}) job->awaitOutput("ready");
  const std::array writers{fullRing.pid(), handshake.pid(), loneWriterOf("lone")};
  {
    const auto resume = [](const decltype(writers)* all) {
      for (const pid_t writer : *all) ::kill(writer, SIGCONT);
    };
    const std::unique_ptr<decltype(writers), decltype(resume)> resumed(&writers, resume);
    for (const pid_t writer : writers) ::kill(writer, SIGSTOP);
    openGate();
    for (const Running* job : {&fullRing, &handshake, &lone}) job->awaitOutput("PASS");
  }

  const std::string stalled(explain(StopReason::WriterStalled));
  expectStopped(fullRing.wait(), "full", stalled + "; the program runs on", stalled);
  expectStopped(handshake.wait(), "handshake", "this process is not recorded: the recorder does not answer",
                "the recorder did not answer the program in time");
  awaitDeath(writers.back());
  expectStopped(lone.wait(), "lone", stalled + "; the program runs on", stalled);
}

// Both programs are already waiting for their recorders when they are suspended, and they are resumed first.
// Meanwhile a timer's handler makes calls on the thread whose ring is full.
TEST_F(StalledWriters, OfAJobThatWasSuspendedAsAWholeLoseNothing) {
  constexpr std::chrono::milliseconds kMoment(500);
  Running fullRing(recordingInto("full", gated("timer_after")));
  Running handshake(recordingInto("handshake", gated("start_after")));
  const std::array jobs{&fullRing, &handshake};
  for (const Running* job : jobs) job->awaitOutput("ready");
  for (const Running* job : jobs) ::kill(job->pid(), SIGSTOP);
  openGate();
  std::this_thread::sleep_for(kMoment);
  for (const Running* job : jobs) ::kill(-job->pid(), SIGSTOP);
  std::this_thread::sleep_for(std::chrono::nanoseconds(capture::Patience::kLimit) + kMoment);
  for (const Running* job : jobs) ::kill(job->child(), SIGCONT);
  std::this_thread::sleep_for(kMoment);
  for (const Running* job : jobs) ::kill(job->pid(), SIGCONT);

  expectEveryHandlersCall(fullRing.wait(), folder_ / "full");
  EXPECT_EQ(handshake.wait().status, 0);
  EXPECT_EQ(infoOf(folder_ / "handshake")["complete"], true);
}

}  // namespace
}  // namespace hsareplay::test
