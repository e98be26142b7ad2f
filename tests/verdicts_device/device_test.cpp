// The cause of a hang on the device's side: which kernel is stuck, wherever the read index moves; that the
// device is not blamed for what something else blocks; and who would write an awaited value.
#include <list>
#include <map>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;
using ::testing::StartsWith;

constexpr const char* kAtLaunch = "SIMKFD_READ_INDEX=launch";
constexpr const char* kLagging = "SIMKFD_READ_LAG=3";
constexpr const char* kOneQueue = "GPU_MAX_HW_QUEUES=1";
constexpr const char* kWaitByPacket = "GPU_STREAMOPS_CP_WAIT=1";

// "queue#0[3]" of `queue#0[3] (kernel "scale")`.
std::string placeIn(const std::string& name) { return name.substr(0, name.find(' ')); }

// The work that is put down to the device, each with the other candidate that its reason names, or "".
using Blamed = std::map<std::string, std::string>;
Blamed blamedIn(const nlohmann::json& report) {
  constexpr std::string_view kRival = "may instead be ";
  Blamed blamed;
  for (const nlohmann::json& wait : report.at("waits")) {
    if (wait["waits_for"] != "the device") continue;
    const std::string reason = wait["reason"];
    const std::size_t rival = reason.find(kRival);
    blamed[placeIn(wait["waiter"])] =
        rival != std::string::npos ? placeIn(reason.substr(rival + kRival.size())) : "";
  }
  return blamed;
}

Strings targetsOf(const nlohmann::json& report, const std::string& waiter) {
  Strings targets;
  for (const nlohmann::json& wait : report.at("waits")) {
    if (placeIn(wait["waiter"]) == waiter) targets.push_back(placeIn(wait["waits_for"]));
  }
  return targets;
}

// The wait on the way to the cause whose target's name has that text, or null.
nlohmann::json waitLeadingTo(const nlohmann::json& report, const std::string& text) {
  for (const nlohmann::json& wait : report.at("waits")) {
    if (wait["leads_to_cause"] && wait["waits_for"].get<std::string>().find(text) != std::string::npos)
      return wait;
  }
  return nullptr;
}

class DeviceVerdicts : public MockFixture {
 protected:
  struct Recording {
    std::string scenario;
    Strings variables{};
    Strings options{};
  };

  Strings program(const std::string& scenario) const {
    return {built("tests/verdicts_device/device_client_" + version_), client("kernel.hsaco"), scenario};
  }
  static std::string underTool() { return "HSA_TOOLS_LIB=" + client("libintercepting_tool.so"); }

  // They run at the same time, as each mostly sleeps. Returns the traces.
  Strings recordHangs(const std::vector<Recording>& recordings) {
    Strings traces;
    std::list<Running> recorders;
    for (const auto& [scenario, variables, options] : recordings) {
      traces.push_back(folder_ / ("hang" + std::to_string(++recorded_)));
      recorders.emplace_back(onRocr(hsareplay(Strings{"record", "--hang-timeout", "1s", "-o", traces.back()} +
                                              options + Strings{"--"} + program(scenario)),
                                    variables + Strings{"SIMKFD_ENDLESS_GRID=666"}));
    }
    for (Running& recorder : recorders) {
      const Result result = recorder.wait();
      EXPECT_EQ(result.status, 124) << result;
    }
    return traces;
  }

  static nlohmann::json diagnosisOf(const std::string& trace) {
    return nlohmann::json::parse(run(hsareplay({"diagnose", "--json", trace})).out);
  }
  static std::vector<nlohmann::json> diagnosisAndReplayOf(const std::string& trace) {
    return {diagnosisOf(trace), replayOf(trace)};
  }
  static void expectBlamed(const std::string& trace, const Blamed& expected) {
    for (const nlohmann::json& report : diagnosisAndReplayOf(trace)) {
      EXPECT_EQ(report["cause"], "device") << trace << report.dump(1);
      EXPECT_EQ(blamedIn(report), expected) << trace << report.dump(1);
    }
  }
  nlohmann::json liveRunOf(const std::string& scenario, const Strings& variables = {}) const {
    return runSeeded({}, Strings{"env"} + variables + program(scenario)).report;
  }

  std::string withoutHeaders(const std::string& trace) const {
    std::vector<OwnedEvent> events = readEvents(TraceSource::open(findOneTrace(trace)));
    for (OwnedEvent& event : events) {
      if (event.kind == Kind::QueueSample) event.data.clear();
    }
    const Buffer bytes = encodeTrace(events, std::nullopt);
    const std::string path = trace + "-old.hsatrace";
    writeFile(path, std::string(bytes.begin(), bytes.end()));
    return path;
  }

 private:
  int recorded_ = 0;
};

class DeviceVerdictsOnBoth : public DeviceVerdicts, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(, DeviceVerdictsOnBoth, kBothVersions, versionName);

// ---- The read index

TEST_F(DeviceVerdicts, ARunningKernelStaysAtTheReadIndexUnlessTheDeviceIsToTakeItAtLaunch) {
  const Strings endless{"SIMKFD_ENDLESS_GRID=666"};
  EXPECT_EQ(run(onRocr(program("show_ring"), endless)).out, "at the read index, valid\n");
  EXPECT_EQ(run(onRocr(program("show_ring"), endless + Strings{kAtLaunch})).out, "passed, invalid\n");
  const std::string never = "[[kernel]]\nname = '*'\nlaunch = 2\nbehaviour = 'never'\n";
  EXPECT_EQ(runSeeded(withScenario(never), program("show_ring")).out, "at the read index, valid\n");
  EXPECT_EQ(runSeeded(withScenario("read_index = 'launch'\n" + never), program("show_ring")).out,
            "passed, invalid\n");
}

TEST_F(DeviceVerdicts, AnUnknownKindOfReadIndexIsRefused) {
  const Outcome outcome = runSeeded(withScenario("read_index = 'late'"), program("show_ring"));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("scenario.toml:1: read_index"), HasSubstr("completion, launch")));
  EXPECT_THAT(run(onRocr(program("show_ring"), {"SIMKFD_READ_INDEX=late"})).err,
              HasSubstr("completion and launch"));
}

// The endless kernels of that scenario are 150, 3, 4, 0 and 1, in the order of the queues.
const Blamed kBlamedAtCompletion{{"queue#0[150]", "queue#0[149]"},
                                 {"queue#1[3]", ""},
                                 {"queue#2[4]", "queue#2[3]"},
                                 {"queue#3[0]", ""},
                                 {"queue#4[1]", ""}};
const Blamed kBlamedAtLaunch{{"queue#0[151]", "queue#0[150]"},
                             {"queue#1[0]", "queue#1[6]"},
                             {"queue#2[4]", ""},
                             {"queue#3[1]", "queue#3[0]"},
                             {"queue#4[1]", ""}};

TEST_F(DeviceVerdicts, TheStuckKernelIsNamedWhereverTheReadIndexMoves) {
  const Strings traces = recordHangs({{"endless_kernels"},
                                      {"endless_kernels", {kLagging}},
                                      {"endless_kernels", {kAtLaunch}},
                                      {"endless_kernels", {kAtLaunch, kLagging}}});
  for (std::size_t i = 0; i < traces.size(); ++i) {
    expectBlamed(traces[i], i < 2 ? kBlamedAtCompletion : kBlamedAtLaunch);
    EXPECT_EQ(infoOf(traces[i])["missed_packets"], 0) << traces[i];
  }

  // Without headers, as release 0.1 recorded, the stuck kernel is still one of the two.
  Blamed old = kBlamedAtCompletion;
  for (const char* stuck : {"queue#0[150]", "queue#2[4]"}) {
    const std::string before = old.extract(stuck).mapped();
    old[before] = stuck;
  }
  expectBlamed(withoutHeaders(traces[0]), old);
  EXPECT_THAT(blamedIn(diagnosisOf(withoutHeaders(traces[2]))),
              Contains(Pair("queue#0[150]", "queue#0[151]")));

  // Only the headers show where a lagging device is, so every form of the trace has to keep them.
  const std::string text = folder_ / "trace.jsonl";
  const std::string copy = folder_ / "copy.hsatrace";
  writeFile(text, run(hsareplay({"dump", "--format", "jsonl", traces[1]})).out);
  EXPECT_THAT(readFile(text), AllOf(HasSubstr(R"("read_index":147,"write_index":161,"first_valid":150)"),
                                    Not(HasSubstr(R"("raw")"))));
  const std::vector<OwnedEvent> events = readEvents(TraceSource::open(findOneTrace(traces[1])));
  const auto firstSweep = std::ranges::find(events, Kind::Sweep, &OwnedEvent::kind) - events.begin();
  for (const Strings& edit : {Strings{"assemble", text}, Strings{"trim", "--anonymize", traces[1]},
                              Strings{"trim", "--range", std::to_string(firstSweep) + ":", traces[1]}}) {
    std::filesystem::remove(copy);
    ASSERT_EQ(run(hsareplay(edit + Strings{"-o", copy})).status, 0) << edit[1];
    EXPECT_EQ(blamedIn(diagnosisOf(copy)), kBlamedAtCompletion) << edit[1];
  }
}

TEST_F(DeviceVerdicts, AFullRingAndAnUnseenDoorbellDoNotHideTheStuckKernel) {
  const Strings traces = recordHangs({{"full_ring"},
                                      {"full_ring", {kAtLaunch}},
                                      {"full_ring", {kLagging}},
                                      {"direct_doorbell", {"DEBUG_CLR_DIRECT_DOORBELL=1"}}});
  expectBlamed(traces[0], {{"queue#0[5]", "queue#0[4]"}});
  expectBlamed(traces[1], {{"queue#0[6]", "queue#0[5]"}});
  expectBlamed(traces[2], {{"queue#0[5]", "queue#0[4]"}});
  expectBlamed(traces[3], {{"queue#0[0]", ""}});
}

TEST_P(DeviceVerdictsOnBoth, HipsStuckKernelIsNamedThoughItHasNoSignal) {
  const Strings traces =
      recordHangs({{"hip_endless_kernels", {kLagging}},
                   {"hip_endless_kernels", {kAtLaunch}},
                   {"hip_endless_kernels", {underTool(), version_ == "52" ? kAtLaunch : kLagging}}});
  expectBlamed(traces[0], {{"queue#0[3]", "queue#0[2]"}, {"queue#1[37]", "queue#1[36]"}});
  expectBlamed(traces[1], {{"queue#0[4]", "queue#0[3]"}, {"queue#1[38]", "queue#1[37]"}});
  // The tool's barrier after each kernel leaves only one candidate.
  const Blamed alone{{"queue#0[3]", ""}, {"queue#1[37]", ""}};
  expectBlamed(traces[2], alone);
  EXPECT_EQ(blamedIn(reported("replay", {traces[2], "--recorded-tool"}).report), alone);
}

TEST_F(DeviceVerdicts, AMemoryFaultIsRaisedAgainInTheKernelThatHadIt) {
  // The third kernel is packet 3.
  for (const auto& [moves, first, second] : {std::tuple{"completion", 3, 2}, {"launch", 4, 3}}) {
    std::filesystem::remove_all(traces_);
    runFreely(
        withScenario(std::string("read_index = '") + moves + "'") + Strings{"--fault", "memory-fault:nth=3"},
        hsareplay({"record", "-o", traces_, "--"}) + program("six_kernels"));
    const Outcome replay = reported("replay", {traces_});
    EXPECT_EQ(replay.report["verdict"], "crash") << replay;
    EXPECT_THAT(replay.err, AllOf(HasSubstr("put down to queue#0[" + std::to_string(first) + "]"),
                                  HasSubstr("may have come from queue#0[" + std::to_string(second) + "]")));
  }
}

// ---- The device is blamed last

TEST_F(DeviceVerdicts, WorkThatSomethingBlocksIsNotPutDownToTheDevice) {
  std::vector<nlohmann::json> reports{liveRunOf("blocked_work")};
  for (const std::string& trace : recordHangs(
           {{"blocked_work"}, {"blocked_work", {kAtLaunch, kLagging}}, {"blocked_work", {underTool()}}}))
    std::ranges::copy(diagnosisAndReplayOf(trace), std::back_inserter(reports));
  for (const nlohmann::json& report : reports) {
    SCOPED_TRACE(report.dump(1));
    EXPECT_EQ(report["cause"], "unsatisfiable");
    EXPECT_THAT(blamedIn(report), IsEmpty());
    EXPECT_THAT(targetsOf(report, "signal#1"), ElementsAre("queue#0[1]"));
    EXPECT_THAT(targetsOf(report, "queue#0[0]"), ElementsAre("signal#0"));
    EXPECT_THAT(targetsOf(report, "signal#2"), Each(Not(StartsWith("queue#"))));
    EXPECT_THAT(targetsOf(report, "queue#3[0]"), ElementsAre("signal#3"));
    EXPECT_THAT(targetsOf(report, "copy#1"), ElementsAre("copy#0"));
    EXPECT_THAT(targetsOf(report, "copy#0"), ElementsAre("signal#5"));
  }
}

TEST_P(DeviceVerdictsOnBoth, ACallbackThatHangsIsNotPutDownToTheDevice) {
  std::vector<nlohmann::json> reports{liveRunOf("callback_counts_down"),
                                      liveRunOf("hip_callback_needs_mutex")};
  for (const std::string& trace :
       recordHangs({{"callback_counts_down", {kAtLaunch, kLagging}}, {"hip_callback_needs_mutex"}}))
    std::ranges::copy(diagnosisAndReplayOf(trace), std::back_inserter(reports));
  for (const nlohmann::json& report : reports) {
    SCOPED_TRACE(report.dump(1));
    EXPECT_THAT(blamedIn(report), IsEmpty());
    // The barrier's signal waits for the thread that runs the callback, or for a handler that needs that
    // thread.
    const nlohmann::json wait = waitLeadingTo(report, "thread");
    ASSERT_FALSE(wait.is_null());
    EXPECT_THAT(wait["waiter"].get<std::string>(), HasSubstr("signal#"));
    EXPECT_NE(wait["waits_for"], "thread 0");
  }
}

// ---- Waits for a value

void expectWriter(const nlohmann::json& report, const std::string& kernel, bool isInferred) {
  SCOPED_TRACE(report.dump(1));
  EXPECT_EQ(report["cause"], "cycle");
  const nlohmann::json wait = waitLeadingTo(report, kernel);
  ASSERT_FALSE(wait.is_null());
  EXPECT_EQ(wait["inferred"], isInferred);
}

void expectNoWriter(const nlohmann::json& report) {
  EXPECT_EQ(report["cause"], "unsatisfiable") << report.dump(1);
  EXPECT_THAT(blamedIn(report), IsEmpty());
}

TEST_P(DeviceVerdictsOnBoth, AWaitForAValueNamesThePacketThatWouldWriteIt) {
  expectWriter(liveRunOf("hip_writes_value", {kOneQueue}), "streamOpsWrite", false);
  expectWriter(liveRunOf("hip_writes_value", {kOneQueue, kWaitByPacket}), "streamOpsWrite", false);
  for (const std::string& trace :
       recordHangs({{"hip_writes_value", {kOneQueue}},
                    {"hip_writes_value", {kOneQueue, kWaitByPacket, kAtLaunch}}})) {
    for (const nlohmann::json& report : diagnosisAndReplayOf(trace))
      expectWriter(report, "streamOpsWrite", true);
  }
}

TEST_F(DeviceVerdicts, KernelArgumentsTellWhetherQueuedWorkWouldWriteAnAwaitedValue) {
  expectNoWriter(liveRunOf("hip_writes_other_values", {kOneQueue}));
  expectWriter(liveRunOf("hip_kernel_writes_value", {kOneQueue}), "reverse", true);
  EXPECT_EQ(liveRunOf("hip_writes_value")["verdict"], "ok");
  const Strings arguments{"--with", "kernargs"};
  const Strings traces = recordHangs({{"hip_writes_nothing"},
                                      {"hip_writes_value", {kOneQueue, kAtLaunch}, arguments},
                                      {"hip_writes_other_values", {kOneQueue, kWaitByPacket}, arguments}});
  for (const nlohmann::json& report : diagnosisAndReplayOf(traces[0])) expectNoWriter(report);
  expectWriter(diagnosisOf(traces[1]), "streamOpsWrite", false);
  expectNoWriter(diagnosisOf(traces[2]));
}

}  // namespace
}  // namespace hsareplay::test
