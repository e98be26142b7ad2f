// Spans and stacks: what a trace keeps of the program's own code, and how a report puts it.
#include <csignal>
#include <list>
#include <regex>
#include <thread>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class UserTerms : public MockFixture {
 protected:
  static std::string planted(const std::string& name) { return built("tests/planted/" + name); }
  static Strings hostClient(const std::string& mode) { return {planted("host_client"), mode}; }

  // The place that the program says it has planted a hang at.
  static std::string placeIn(const std::string& output) {
    std::smatch match;
    EXPECT_TRUE(std::regex_search(output, match, std::regex("planted \\S+ \\S+ (\\S+)\n"))) << output;
    return match[1];
  }

  // Reads the trace of a job that is still running, until its dump has the text.
  void awaitInTrace(const std::string& text) const {
    while (run(hsareplay({"dump", traces_})).out.find(text) == std::string::npos)
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }

  // Kills the program and the recorder together, as a batch system does. Returns the planted place.
  std::string recordUntil(const std::string& text, const Strings& command,
                          const Strings& variables = {}) const {
    Running job(recording(command, variables + Strings{"SIMKFD_ENDLESS_GRID=777"}));
    job.awaitOutput("planted ");
    // A slow start can have left the text too.
    do {
      awaitInTrace(text);
    } while (infoOf(traces_)["stuck"] != true || infoOf(traces_)["stacks"] == 0);
    kill(-job.pid(), SIGKILL);
    return placeIn(job.wait().out);
  }

  std::string recordHang(const Strings& command, const Strings& options = {}) const {
    const Result result =
        run(recordingWith(options + Strings{"--hang-timeout", "1s"}, command, {"SIMKFD_ENDLESS_GRID=777"}));
    EXPECT_EQ(result.status, 124) << result;
    return placeIn(result.out);
  }

  // The first ten lines of the diagnosis, as one.
  std::string head(const Strings& options = {}, int status = 1) const {
    const Result result = run(hsareplay(Strings{"diagnose", traces_} + options));
    EXPECT_EQ(result.status, status) << result;
    std::istringstream lines(result.out);
    std::string text;
    std::string line;
    for (int i = 0; i < 10 && std::getline(lines, line); ++i) text += line + ' ';
    return std::regex_replace(text, std::regex(" +"), " ");
  }
};

class KilledHipProgram : public UserTerms, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }

  // The program's file is gone when the trace is read.
  std::string hang(const std::string& kind, const std::string& awaited, const Strings& variables = {}) const {
    const std::string copy = folder_ / "app";
    std::filesystem::remove_all(traces_);
    std::filesystem::copy_file(planted("planted_hip_" + version_), copy);
    const std::string place = recordUntil(awaited, {copy, "8", kind}, variables);
    std::filesystem::remove(copy);
    return place;
  }
};

TEST_P(KilledHipProgram, AnEndlessKernelHasItsLaunchItsStreamAndTheWaitingCall) {
  for (const std::string index : {"completion", "launch"}) {
    const std::string place = hang("kernel", "no progress for 2", {"SIMKFD_READ_INDEX=" + index});
    EXPECT_THAT(
        head(),
        AllOf(ContainsRegex("Hang: .*kernel endless, launched at " + place +
                            ",.* never finishes \\(inferred\\)"),
              // Only where the index moves as on AMD's GPUs is it the first of the two candidates.
              HasSubstr(index == "launch" ? "Hang: kernel" : "Hang: kernel endless"),
              ContainsRegex("launch 1, grid 777, stream [1-9], GPU 0"),
              ContainsRegex(
                  "in hip(Stream|Event)[A-Za-z]+\\((stream|event) [1-9]\\) at planted_hip.hip:[0-9]+"),
              ContainsRegex("Queue_Id [1-9]")))
        << index;
  }
}

TEST_P(KilledHipProgram, ACallbackThatNeedsALockIsACycleOfFacts) {
  const std::string place = hang("callback_lock", "no progress for 2");
  EXPECT_THAT(
      head(),
      AllOf(ContainsRegex("a deadlock on mutex#[0-9]: a callback of stream [1-9] wants it at " + place),
            ContainsRegex("holds it in hipStreamSynchronize\\(stream [1-9]\\) at planted_hip.hip:"),
            ContainsRegex("queued by hipStreamAddCallback\\(stream [1-9]\\) at planted_hip.hip:"),
            Not(HasSubstr("inferred"))));
  EXPECT_THAT(replayOf(traces_)["headline"].get<std::string>(), HasSubstr("wants it at " + place));
}

TEST_P(KilledHipProgram, APollForACallbackLeadsToTheKernelBeforeIt) {
  const std::string place = hang("kernel_before_poll", "no progress for 2");
  EXPECT_THAT(head(), HasSubstr("Hang: kernel endless, launched at " + place));
}

INSTANTIATE_TEST_SUITE_P(, KilledHipProgram, kBothVersions, versionName);

TEST_F(UserTerms, ADeadlockBeforeAnyQueueOrAfterShutDownIsEndedAndExplained) {
  for (const char* mode : {"early", "late"}) {
    std::filesystem::remove_all(traces_);
    const std::string place = recordHang(hostClient(mode));
    EXPECT_THAT(head(), HasSubstr("thread 0 waits at " + place +
                                  " for mutex#0 (client::gSecretLock), which it holds"));
  }
}

TEST_F(UserTerms, AReplayDoesNotPutADeadlockOfLocksDownToAStandingHandler) {
  recordHang(hostClient("handler"));
  const nlohmann::json report = replayOf(traces_);
  EXPECT_EQ(report["verdict"], "ok");
  EXPECT_THAT(report["notes"].dump(), HasSubstr("the recording ends in a hang outside HSA's calls"));
}

TEST_F(UserTerms, AThreadThatWakesOnATimerHidesNoHang) {
  const std::string place = recordUntil("the process is stuck", hostClient("timer"));
  EXPECT_THAT(head(), AllOf(HasSubstr("thread 0 waits at " + place + " for condition#"),
                            ContainsRegex("unless thread [0-9] still does \\(inferred\\)")));
}

TEST_F(UserTerms, AJobIsLeftAloneWhileAWorkerThatPausesCouldEndItsWait) {
  std::list<Running> jobs;
  for (const char* worker : {"counts", "reads", "polls"})
    jobs.emplace_back(recordingWith({"--hang-timeout", "1s"}, hostClient("worker") + Strings{worker}));
  for (Running& job : jobs) {
    const Result result = job.wait();
    EXPECT_EQ(result.status, 0) << result;
  }
}

TEST_F(UserTerms, ALockThatACallbackLeftLockedIsAHangInAKilledTrace) {
  const std::string place = recordUntil("the process is stuck", hostClient("leak"));
  EXPECT_THAT(head(),
              AllOf(HasSubstr("thread 0 waits at " + place), HasSubstr("returned without releasing it")));
}

TEST_F(UserTerms, AProvenDeadlockComesBeforeAKernelThatMayOnlyBeSlow) {
  const std::string place = recordHang(hostClient("beside_kernel") + Strings{planted("planted.hsaco")});
  EXPECT_THAT(head(),
              AllOf(ContainsRegex("Hang: thread [1-9] waits at " + place), Not(HasSubstr("never finishes"))));
}

TEST_F(UserTerms, AFutureThatAHandlerWouldFulfilLeadsToThePacketBeforeThatHandler) {
  const std::string place = recordHang(hostClient("future"));
  EXPECT_THAT(head(), AllOf(HasSubstr("Hang: queue#0[0] (barrier_and) waits for signal#"), HasSubstr(place)));
  EXPECT_EQ(replayOf(traces_)["verdict"], "hang");
}

TEST_F(UserTerms, AShutDownThatWaitsForAHandlerIsEndedAndExplained) {
  const std::string place = recordHang(hostClient("shut_down"));
  EXPECT_THAT(head(), AllOf(HasSubstr("a handler wants it at " + place), HasSubstr("hsa_shut_down")));
}

TEST_F(UserTerms, AJobThatWaitsForAUsersSignalIsLeftAlone) {
  Running job(recordingWith({"--hang-timeout", "1s"}, hostClient("request")));
  job.awaitOutput("planted ");
  awaitInTrace("no progress for 2");
  kill(job.pid(), SIGUSR2);
  EXPECT_EQ(job.wait().status, 0);
}

TEST_F(UserTerms, ALockWhoseHolderIsUnknownKeepsItsKind) {
  const std::string place = recordHang(hostClient("upgrade"));
  EXPECT_THAT(head(), AllOf(HasSubstr("waits at " + place + " for rwlock#0"), Not(HasSubstr("has ended"))));
}

TEST_F(UserTerms, AHandlerThatComputesIsNotSaidToWait) {
  recordHang(hostClient("slow_handler"));
  EXPECT_THAT(head(),
              AllOf(HasSubstr("Hang: a handler does not return: it is still in"), HasSubstr("(inferred)")));
}

TEST_F(UserTerms, AnUnfinishedKernelIsNamedThoughNoHangIsProven) {
  for (const auto& [mode, words] : {std::pair{"in_memory", "was silent outside HSA"},
                                    std::pair{"beside_progress", "thread 0 has been in one wait for"}}) {
    std::filesystem::remove_all(traces_);
    Running job(recording(hostClient("kernel") + Strings{planted("planted.hsaco"), mode},
                          {"SIMKFD_ENDLESS_GRID=777"}));
    job.awaitOutput("planted ");
    while (run(hsareplay({"diagnose", traces_})).out.find("grid 777") == std::string::npos)
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    EXPECT_THAT(head({}, 0),
                AllOf(HasSubstr("No hang is proven"), HasSubstr(words), HasSubstr("kernel store_one")));
  }
}

TEST_F(UserTerms, ALiveRunGivesAKernelsLaunchAndRange) {
  writeFile(folder_ / "scenario.toml", "[[kernel]]\nname = \"store_one\"\nbehaviour = \"never\"\n");
  const Result result = run(hsareplay({"run", "--scenario", folder_ / "scenario.toml", "--"}) +
                            hostClient("kernel") + Strings{planted("planted.hsaco"), "alone"});
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("launch 1, grid 777, GPU 0"), ContainsRegex("launched[^\n]* in \"solve\""),
                    ContainsRegex("blocks[^\n]* in \"solve\""), HasSubstr("Queue_Id 1 and Dispatch_Id 1")));
}

TEST_F(UserTerms, ALoopInAnExitHandlerIsAHang) {
  const std::string place = recordHang(hostClient("exit"));
  EXPECT_THAT(head(), AllOf(HasSubstr("loops without end"), HasSubstr(place + ", during exit")));
}

TEST_F(UserTerms, APollThatReadsTheClockIsAHangInASmallTrace) {
  const std::string place = recordHang(hostClient("clock"), {"--keep-last", "256K"});
  EXPECT_THAT(head(),
              AllOf(HasSubstr("polling in hsa_signal_load_scacquire at " + place), HasSubstr("(inferred)")));
  EXPECT_LT(std::filesystem::file_size(findOneTrace(traces_)), 32 << 10);
}

TEST_F(UserTerms, TakingStacksInterruptsNoCallOfAHealthyJobWhichIsOnlySaidToBeSilent) {
  Running job(recordingWith({"--hang-timeout", "1s"}, hostClient("healthy")));
  job.awaitOutput("planted ");
  awaitInTrace("no progress for 2");
  EXPECT_THAT(head({}, 0),
              AllOf(HasSubstr("No hang is proven, but the process was silent outside HSA for the last"),
                    HasSubstr(placeIn(job.outputSoFar().out) + ", in the system call epoll_wait"),
                    HasSubstr("in the system call recv"), ContainsRegex("host_client.cpp:[0-9]+, running")));
  kill(job.pid(), SIGUSR1);
  const Result result = job.wait();
  EXPECT_EQ(result.status, 0) << result;
}

TEST_F(UserTerms, ACrashIsNeverMerelySlow) {
  EXPECT_EQ(run(recording(hostClient("crash"))).status, 128 + SIGABRT);
  EXPECT_THAT(head({}, 0), AllOf(HasSubstr("A crash, and no hang: the program was killed by SIGABRT."),
                                 Not(HasSubstr("slow"))));
}

TEST_F(UserTerms, RangesAreNamedAndNoNameIsLeftAfterAnonymizing) {
  recordHang(hostClient("ranges"));
  EXPECT_THAT(head(), HasSubstr("in \"secret outer\""));
  EXPECT_EQ(infoOf(traces_)["has_names"], true);
  const std::string anonymous = folder_ / "anonymous.hsatrace";
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--anonymize", "-o", anonymous})).status, 0);
  const auto namesIn = [](const std::string& trace) {
    const std::string bytes = run({"zstd", "-dc", trace}).out;
    return std::ranges::count_if(
        Strings{"secret inner", "secretRelock", "gSecretLock", "host_client", "libc.so", "start_main"},
        [&](const std::string& name) { return bytes.find(name) != std::string::npos; });
  };
  EXPECT_EQ(namesIn(findOneTrace(traces_)), 6);
  EXPECT_EQ(namesIn(anonymous), 0);
  EXPECT_THAT(run(hsareplay({"diagnose", anonymous})).out,
              HasSubstr("waits for mutex#0, which it holds itself"));
}

TEST_F(UserTerms, AStrippedProgramGetsItsLinesLaterByBuildId) {
  const std::string stripped = folder_ / "stripped";
  std::filesystem::create_directories(folder_ / "symbols/deep");
  ASSERT_EQ(run({"strip", "-o", stripped, planted("host_client")}).status, 0);
  const std::string place = recordHang({stripped, "early"});
  EXPECT_THAT(head(), AllOf(Not(HasSubstr(place)), HasSubstr("stripped+0x"), HasSubstr("--symbols")));
  std::filesystem::copy_file(planted("planted_hsa"), folder_ / "symbols/stripped");
  EXPECT_THAT(
      run(hsareplay({"diagnose", traces_, "--symbols", folder_ / "symbols"})).out,
      AllOf(Not(HasSubstr(".cpp:" + place.substr(place.find(':') + 1))), HasSubstr("has the build id of")));
  ASSERT_EQ(
      run({"objcopy", "--only-keep-debug", planted("host_client"), folder_ / "symbols/deep/any"}).status, 0);
  EXPECT_THAT(head({"--symbols", folder_ / "symbols"}), HasSubstr("waits at " + place));
  EXPECT_THAT(run(hsareplay({"diagnose", traces_, "--symbols", folder_ / "none"})).err,
              HasSubstr("cannot read the folder"));
}

TEST_F(UserTerms, OnlyAProcessThatLoadsHipFindsItsNamesAndHasSpans) {
  const Strings command = hostClient("extension") + Strings{planted("libhip_extension.so")};
  record(command);
  EXPECT_THAT(run(hsareplay({"dump", traces_})).out,
              AllOf(HasSubstr("span ends: hipStreamCreate = 0, stream 1"),
                    HasSubstr("span begins: hipStreamSynchronize(stream 1)"),
                    ContainsRegex("useHip at hip_extension.cpp:[0-9]+ in libhip_extension.so")));
  std::filesystem::remove_all(traces_);
  recordWith({"--without", "spans,stacks"}, command);
  EXPECT_EQ(infoOf(traces_)["spans"], 0);
}

TEST_F(UserTerms, PythonsLockIsNamedAndEitherReaderGivesItsLine) {
  const std::string script = folder_ / "job.py";
  writeFile(script, R"(import ctypes, sys
sys.setswitchinterval(1000)
hip = ctypes.PyDLL("libamdhip64.so.5")
stream, data = ctypes.c_void_p(), ctypes.c_void_p()
hip.hipStreamCreate(ctypes.byref(stream))
hip.hipMalloc(ctypes.byref(data), ctypes.c_size_t(64))
hip.hipMemsetAsync(data, 0, ctypes.c_size_t(64), stream)
callback = ctypes.CFUNCTYPE(None)(lambda: None)
print("planted python hsa job.py:11", flush=True)
hip.hipStreamAddCallback(stream, callback, None, 0)
hip.hipDeviceSynchronize()
)");
  for (const std::string reader : {"py-spy", "pystack"}) {
    const std::string installed = HSAREPLAY_PYTHON_READERS "/" + reader;
    if (!std::filesystem::exists(installed))
      return skipOrFail(reader + " is not installed; ci/setup test needs micromamba for it");
    std::filesystem::remove_all(traces_);
    std::filesystem::create_directory(folder_ / reader);
    std::filesystem::create_symlink(installed, std::filesystem::path(folder_ / reader) / reader);
    const std::string place = recordUntil("job.py:11 (Python)", {"/usr/bin/python3", script},
                                          {"PATH=" + folder_ / reader + ":/usr/bin:/bin"});
    awaitInTrace("waits for Python's interpreter lock");
    EXPECT_THAT(run(hsareplay({"diagnose", traces_})).out,
                AllOf(HasSubstr("a deadlock on Python's interpreter lock"),
                      HasSubstr("in hipDeviceSynchronize at " + place)))
        << reader;
  }
}

// The fixture is frozen. Every later version must read it so.
TEST_F(UserTerms, ATraceOfFormat2IsExplainedAlsoAsTextAndWithoutItsFront) {
  const std::string headline =
      "Hang: kernel solve_step, launched at solver.hip:31, never finishes (inferred).";
  traces_ = HSAREPLAY_FORMAT_2_TRACE;
  EXPECT_THAT(head(), AllOf(HasSubstr(headline),
                            HasSubstr("launch 38, grid 497664 (65536 in the 37 before), stream 1, GPU 0"),
                            HasSubstr("in \"dynamics\""),
                            HasSubstr("in hipStreamSynchronize(stream 1) at solver.hip:34")));
  EXPECT_EQ(replayOf(traces_)["headline"], headline);

  const std::string lines = run(hsareplay({"dump", traces_, "--format", "jsonl"})).out;
  EXPECT_THAT(lines, Not(HasSubstr("\"raw\"")));
  writeFile(folder_ / "lines", lines);
  ASSERT_EQ(run(hsareplay({"assemble", folder_ / "lines", "-o", folder_ / "again.hsatrace"})).status, 0);
  EXPECT_EQ(run(hsareplay({"dump", folder_ / "again.hsatrace", "--format", "jsonl"})).out, lines);

  const std::string wait = infoOf(traces_)["in_flight"][0]["event"].dump();
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--range", wait + ':', "-o", folder_ / "cut.hsatrace"})).status,
            0);
  traces_ = folder_ / "cut.hsatrace";
  EXPECT_THAT(head(), AllOf(HasSubstr("kernel solve_step"),
                            HasSubstr("in hipStreamSynchronize(stream 1) at solver.hip:34")));
}

TEST_F(UserTerms, ATerminalGetsColourAndShortLinesAndAPipeNeither) {
  const std::string command = built("bin/hsareplay") + " diagnose " HSAREPLAY_FORMAT_2_TRACE;
  const auto onTerminal = [&](const std::string& variable) {
    return run({"env", "TERM=xterm", variable, "script", "-qc", "stty columns 80; " + command, "/dev/null"})
        .out;
  };
  EXPECT_THAT(onTerminal("NO_COLOR="), HasSubstr("\x1b[1;31mHang: kernel"));
  EXPECT_THAT(onTerminal("NO_COLOR=1"),
              AllOf(Not(HasSubstr("\x1b")), Not(ContainsRegex("waits for[^\n]{80}"))));
  EXPECT_THAT(run({"sh", "-c", command}).out,
              AllOf(Not(HasSubstr("\x1b")), ContainsRegex("waits for[^\n]{80}")));
}

// A script is added to the page, which uses it as a reader would and writes down what it sees.
TEST_F(UserTerms, ThePageZoomsAndOpensInChromium) {
  const std::string page = folder_ / "page.html";
  ASSERT_EQ(run(hsareplay({"diagnose", HSAREPLAY_FORMAT_2_TRACE, "--html", page})).status, 1);
  writeFile(page, readFile(page) + R"(<script>
    const one = (selector) => document.querySelector(selector), width = () => one(".view > div").offsetWidth;
    const seen = {headline: one("h1").textContent, steps: document.querySelectorAll("details.step").length};
    const fitted = width();
    one("button").click();
    seen.byButton = Math.round(width() / fitted);
    one(".view").dispatchEvent(new WheelEvent("wheel", {deltaY: -1, cancelable: true}));
    seen.wheelZooms = width() > 2.5 * fitted;
    one("button[value='0']").click();
    seen.fitsAgain = width() === fitted;
    seen.isShut = !one(".step li").checkVisibility();
    one(".step summary").click();
    seen.opens = one(".step li").checkVisibility();
    seen.atTheEnd = [...document.querySelectorAll(".since .bar")].map((bar) => bar.textContent);
    seen.loads = performance.getEntriesByType("resource").length;
    document.body.textContent = JSON.stringify(seen);
  </script>)");
  const Result result =
      run(onLoopback({"chromium", "--headless", "--no-sandbox", "--window-size=1200,900",
                      "--user-data-dir=" + folder_ / "profile", "--dump-dom", "file://" + page}));
  std::smatch body;
  ASSERT_TRUE(std::regex_search(result.out, body, std::regex("<body>(.*)</body>"))) << result;
  EXPECT_EQ(nlohmann::json::parse(body.str(1)), R"json({
    "headline": "Hang: kernel solve_step, launched at solver.hip:31, never finishes (inferred).", "steps": 2,
    "byButton": 2, "wheelZooms": true, "fitsAgain": true, "isShut": true, "opens": true, "loads": 0,
    "atTheEnd": ["hipStreamSynchronize(stream 1)", "hsa_signal_wait_scacquire", "solve_step"]})json"_json);
}

}  // namespace
}  // namespace hsareplay::test
