// RGP captures of programs and replays, read back by `info` and `dump`.
#include <array>
#include <map>
#include <sstream>
#include <vector>

#include "tests/agents/agent_fixture.h"

namespace hsareplay::test {
namespace {

class RgpAgent : public AgentFixture {
 protected:
  // One field of each marker of that kind.
  std::vector<nlohmann::json> markers(const std::string& kind, const std::string& field,
                                      const std::string& file = "capture.rgp") const {
    std::istringstream lines(run(hsareplay({"dump", "--format", "jsonl", out_ + '/' + file})).out);
    std::vector<nlohmann::json> values;
    for (std::string line; std::getline(lines, line);) {
      const auto json = nlohmann::json::parse(line);
      if (json["kind"] == "marker" && (kind.empty() || json["marker"] == kind)) values.push_back(json[field]);
    }
    return values;
  }

  // The Nth has N groups, and a partial one.
  Strings eightLaunchesOnThreeQueues(const std::string& processor = "gfx90a") const {
    compile({{"kärnel"}}, processor);
    std::string list;
    for (int i = 1; i <= 8; ++i) list += std::to_string(64 * i + 1) + " 2 1 64 1 1 0 kärnel\n";
    return launches(list, 3);
  }
  static std::vector<nlohmann::json> groupsOf(const std::vector<int>& launches) {
    std::vector<nlohmann::json> groups;
    groups.reserve(launches.size());
    for (const int launch : launches) groups.push_back({launch, 2, 1});
    return groups;
  }
};

TEST_F(RgpAgent, AReplaysWindowHoldsItsDispatchesAndBarriersInOrder) {
  record({hipClient("hip_streams")});
  profileReplay({"--agent", "rgp,trace", "--no-demangle", "--rgp-window", "3:8", "--rgp-prepare", "2"});
  std::map<int, nlohmann::json> names;
  for (const Row& row : rows("kernel_trace.csv"))
    names[std::stoi(row.at("Dispatch_Id"))] = row.at("Kernel_Name");
  EXPECT_THAT(markers("user_event", "text"),
              ::testing::ElementsAre(names[3], names[4], names[5], names[6], names[7], names[8]));
  EXPECT_THAT(markers("event", "type"),
              ::testing::ElementsAre("CopyBuffer", "FillBuffer", "CopyBuffer", "FillBuffer", "NDRangeKernel",
                                     "NDRangeKernel"));
  const std::vector kinds = markers("", "marker");
  EXPECT_THAT(std::vector(kinds.begin(), kinds.begin() + 6),
              ::testing::ElementsAre("bind", "user_event", "event", "barrier_start", "barrier_end", "bind"));
  EXPECT_EQ(kinds.back(), "event");
  const nlohmann::json info = infoOf(out_ + "/capture.rgp");
  EXPECT_EQ(info["clock_samples"], 3);
  EXPECT_EQ(info["code_objects"], 2);

  profileReplay({"--agent", "rgp"});
  const std::string first = readFile(out_ + "/capture.rgp");
  EXPECT_EQ(infoOf(out_ + "/capture.rgp")["kernels"], infoOf(traces_)["kernels"]);
  profileReplay({"--agent", "rgp"});
  EXPECT_TRUE(readFile(out_ + "/capture.rgp") == first);
}

TEST_F(RgpAgent, WindowsThatTouchAreExactAcrossQueues) {
  profile({"--device", "RX7900XTX", "--agent", "rgp", "--rgp-window", "2,3:6,7:", "--rgp-prepare", "9",
           "--rgp-se-mask", "0x3", "--rgp-instructions", "--rgp-memory", "4096M", "--rgp-counters",
           "SQ:4,TA[2]:1", "--rgp-fault", "results,late=1s"},
          eightLaunchesOnThreeQueues("gfx1100"));
  EXPECT_EQ(markers("event", "groups"), groupsOf({2}));
  EXPECT_EQ(markers("event", "groups", "capture-2.rgp"), groupsOf({3, 4, 5, 6}));
  EXPECT_EQ(markers("event", "groups", "capture-3.rgp"), groupsOf({7, 8}));
  EXPECT_THAT(markers("user_event", "text"), ::testing::ElementsAre("kärnel"));
  const nlohmann::json info = infoOf(out_ + "/capture-2.rgp");
  EXPECT_EQ(info["engines"], 6);
  EXPECT_EQ(info["counters"], 7);
  EXPECT_EQ(info["queues"], 3);
  EXPECT_EQ(info["se_mask"], 3);
  EXPECT_EQ(info["instructions"], true);
}

TEST_F(RgpAgent, CanFollowOneQueue) {
  profile({"--agent", "rgp", "--rgp-queue", "2"}, eightLaunchesOnThreeQueues());
  EXPECT_EQ(markers("event", "groups"), groupsOf({2, 5, 8}));
}

TEST_F(RgpAgent, AnAbortedCaptureLeavesNoFileAndTheNextWorks) {
  const Result result = profile({"--agent", "rgp", "--rgp-window", "1:2,4:5", "--rgp-fault", "write"},
                                eightLaunchesOnThreeQueues());
  EXPECT_THAT(result.err, ::testing::HasSubstr("capture.rgp: it is not written, as PAL's write failed"));
  EXPECT_EQ(run({"ls", "-A", out_}).out, "capture-2.rgp\n");
  EXPECT_EQ(markers("event", "groups", "capture-2.rgp"), groupsOf({4, 5}));
}

TEST_F(RgpAgent, AProgramThatHangsStillGetsItsCapture) {
  const Outcome outcome = runSeeded(
      withScenario("[[kernel]]\nname='reverse'\nbehaviour='never'") + Strings{"--agent", "rgp", "-o", out_},
      scenario("two_kernels"));
  EXPECT_EQ(outcome.status, 124) << outcome;
  EXPECT_THAT(markers("event", "type"), ::testing::SizeIs(4));
}

TEST_F(RgpAgent, BadOptionsNameTheirCause) {
  for (const auto& [option, value, cause] :
       std::vector<std::array<std::string, 3>>{{"--rgp-window", "5:4", "is empty"},
                                               {"--rgp-window", "0:4", "count from 1"},
                                               {"--rgp-window", ",", "names no window"},
                                               {"--rgp-window", "1:,9", "starts before"},
                                               {"--rgp-window", "5:6", "dispatch 5 never came"},
                                               {"--rgp-memory", "4096", "whole megabytes"},
                                               {"--rgp-counters", "SX:1", "with one of SPI, SQ"},
                                               {"--rgp-fault", "wirte", "is not one of submit"},
                                               {"--rgp-se-mask", "0x100000000", "from 0 to"}}) {
    const Outcome outcome = runSeeded({"--agent", "rgp", "-o", out_, option, value}, scenario("two_kernels"));
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, ::testing::AllOf(::testing::HasSubstr(option), ::testing::HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace hsareplay::test
