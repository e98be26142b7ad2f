// A tool may put packets into a queue before the program gets it, in a recording, in a replay, or in both.
#include <filesystem>

#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class FirstPackets : public MockFixture, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override { useVersion(GetParam() ? "63" : "52"); }

  static Strings toolAdding(int packets) {
    return {"FIRST_PACKETS=" + std::to_string(packets),
            GetParam() ? "FIRST_INTERCEPTS=1" : "FIRST_INTERCEPTS=0"};
  }
  Strings underTool(int packets) const { return toolAdding(packets) + Strings{"HSA_TOOLS_LIB=" + tool_}; }

  nlohmann::json replayed(const Strings& arguments, const Strings& variables = {}) const {
    const std::string report = folder_ / "report.json";
    std::filesystem::remove(report);
    const Result result =
        run(Strings{"env"} + variables + hsareplay(Strings{"replay", "--report", report} + arguments));
    EXPECT_TRUE(std::filesystem::exists(report)) << result;
    return nlohmann::json::parse(readFile(report));
  }

  // Without the recorded tool, with its recorded part, and under a tool that adds another number of packets.
  std::vector<nlohmann::json> replaysOf(const std::string& trace) const {
    return {replayed({trace}), replayed({trace, "--recorded-tool"}),
            replayed({trace, "--tool", tool_}, toolAdding(5))};
  }

  void expectAllOk(const std::string& trace) const {
    for (const nlohmann::json& report : replaysOf(trace)) EXPECT_EQ(report["verdict"], "ok") << report;
  }

  void recordHang(const std::string& name, const Strings& variables) const {
    const Result result = run(recordingWith({"--hang-timeout", "1s"}, scenario(name), variables));
    ASSERT_EQ(result.status, 124) << result;
  }

  std::string cutAt(std::size_t event) const {
    std::string cut = folder_ / ("from " + std::to_string(event));
    const Result result =
        run(hsareplay({"trim", traces_, "-o", cut, "--range", std::to_string(event) + ':'}));
    EXPECT_EQ(result.status, 0) << result;
    return cut;
  }

  // The event after the description of the program's first queue.
  std::size_t afterHandOver() const {
    const std::vector<OwnedEvent> events = recordedEvents();
    const auto described = std::ranges::find_if(events, [](const OwnedEvent& event) {
      return event.tap == Tap::Upper && factOf<fb::QueueInfo>(event.view()) != nullptr;
    });
    return static_cast<std::size_t>(described - events.begin()) + 1;
  }

  const std::string tool_ = client("libfirst_packet_tool.so");
};

TEST_P(FirstPackets, ACleanTraceReplaysUnderSuchATool) {
  record(scenario("pipeline"));
  const nlohmann::json alone = replayed({traces_});
  for (const Strings& more : {Strings{}, Strings{"--agent", "trace", "-o", folder_ / "agent"}}) {
    const nlohmann::json report = replayed(Strings{traces_, "--tool", tool_} + more, toolAdding(3));
    EXPECT_EQ(report["verdict"], "ok") << report;
    EXPECT_EQ(report["dispatches"], alone["dispatches"]);
  }
  const Result real =
      run(onRocr(hsareplay({"replay", traces_, "--backend", "rocr", "--tool", tool_}), toolAdding(3)));
  EXPECT_EQ(real.status, 0) << real;
}

TEST_P(FirstPackets, ATraceThatWasRecordedUnderSuchAToolReplaysWholeAndCut) {
  record(scenario("pipeline"), underTool(2));
  expectAllOk(traces_);
  const std::size_t handedOver = afterHandOver();
  for (const std::size_t event : {handedOver, (handedOver + recordedEvents().size()) / 2})
    expectAllOk(cutAt(event));
}

TEST_P(FirstPackets, AProgramMayMoveTheWriteIndexWithoutACall) {
  record(scenario("direct_index"), underTool(1));
  EXPECT_EQ(replayed({traces_})["verdict"], "ok");
}

TEST_P(FirstPackets, EveryRouteGivesAStuckKernelTheIndexThatTheProgramSaw) {
  recordHang("endless_kernel", underTool(2) + Strings{"SIMKFD_ENDLESS_GRID=666"});
  std::vector<nlohmann::json> reports = replaysOf(traces_);
  reports.push_back(nlohmann::json::parse(run(hsareplay({"diagnose", "--json", traces_})).out));
  for (const nlohmann::json& report : reports) {
    EXPECT_EQ(report["cause"], "device") << report;
    EXPECT_THAT(report["message"].get<std::string>(),
                HasSubstr("queue#0[13] (kernel \"store_one\"), which waits for the device"));
  }
}

TEST_P(FirstPackets, AFirstPacketThatNeverCompletesIsTheToolsHang) {
  recordHang("pipeline", underTool(1) + Strings{"FIRST_BLOCKS=1"});
  EXPECT_EQ(replayed({traces_})["verdict"], "ok");
  for (const std::string& trace : {traces_, cutAt(afterHandOver() + 4)}) {
    for (const nlohmann::json& report :
         {replayed({trace, "--recorded-tool"}),
          nlohmann::json::parse(run(hsareplay({"diagnose", "--json", trace})).out)}) {
      EXPECT_EQ(report["cause"], "unsatisfiable") << report;
      EXPECT_THAT(report["message"].get<std::string>(), HasSubstr("(the tool's barrier_and)"));
    }
  }
}

using FirstPacketsAndExport = FirstPackets;

TEST_P(FirstPacketsAndExport, AnExportedProgramRunsWithAndWithoutSuchATool) {
  record(scenario("pipeline"), underTool(2));
  const std::string source = folder_ / "exported.cpp";
  const std::string program = folder_ / "exported";
  ASSERT_EQ(run(hsareplay({"export", "--cpp", traces_, "-o", source})).status, 0);
  const Result compiled = run({HSAREPLAY_CXX, "-std=c++17", "-I", HSAREPLAY_HSA_INCLUDE, source, "-o",
                               program, HSAREPLAY_ROCR52, "-pthread"});
  ASSERT_EQ(compiled.status, 0) << compiled;
  for (const int packets : {0, 3}) {
    const Result result = run(Strings{"env"} + toolAdding(packets) +
                              hsareplay({"run", "--seed", "1", "--tool", tool_, "--", program}));
    EXPECT_EQ(result.status, 0) << result;
  }
}

INSTANTIATE_TEST_SUITE_P(, FirstPacketsAndExport, ::testing::Values(false));
INSTANTIATE_TEST_SUITE_P(, FirstPackets, ::testing::Bool(),
                         [](const auto& info) { return info.param ? "interceptQueue" : "plainQueue"; });

}  // namespace
}  // namespace hsareplay::test
