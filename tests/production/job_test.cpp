// Jobs of many processes, and nodes on which recording cannot go on.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class Jobs : public RocrFixture {
 protected:
  Strings recordingByVariables(const Strings& command, const Strings& variables = {}) const {
    return onRocr(command,
                  variables + Strings{"HSA_TOOLS_LIB=" + built("lib/hsareplay/libhsareplay-capture.so"),
                                      "HSAREPLAY_RECORD=" + traces_});
  }

  // Writers end soon after their programs.
  void awaitWriters() const {
    const auto isRingFile = [](const auto& entry) { return entry.path().extension() == ".rings"; };
    while (std::ranges::any_of(std::filesystem::directory_iterator(traces_), isRingFile))
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }

  void expectFourRanks() const {
    std::set<int> ranks;
    const nlohmann::json info = infoOf(traces_);
    for (const nlohmann::json& trace : info["traces"]) ranks.insert(trace["header"]["rank"].get<int>());
    EXPECT_THAT(ranks, ::testing::ElementsAre(0, 1, 2, 3));
    EXPECT_EQ(findTraces(traces_).size(), 4);
  }

  void expectRankTwoIsNamed() const {
    expectFourRanks();
    const Result text = run(hsareplay({"diagnose", traces_}));
    EXPECT_EQ(text.status, 1);
    EXPECT_THAT(text.out, HasSubstr("on rank 2 of 4."));
    const auto json = nlohmann::json::parse(run(hsareplay({"diagnose", traces_, "--json"})).out);
    EXPECT_EQ(json["verdict"], "hang");
    EXPECT_EQ(json["rank"], 2);
    ASSERT_EQ(json["differing"].size(), 1);
    EXPECT_EQ(infoOf(traces_)["differing"], json["differing"]);
  }

  void expectEachReplays(std::size_t count) const {
    ASSERT_EQ(findTraces(traces_).size(), count);
    for (const std::string& trace : findTraces(traces_)) EXPECT_EQ(replayOf(trace)["verdict"], "ok") << trace;
  }
};

TEST_F(Jobs, RecordAroundMpirunNamesTheHungRank) {
  const Result result = run(onLoopback(
      recordingWith({"--hang-timeout", "2s"}, mpirun() + job("ranks", "2"), {"SIMKFD_ENDLESS_GRID=666"})));
  EXPECT_EQ(result.status, 124) << result;
  expectRankTwoIsNamed();
}

TEST_F(Jobs, MpirunAroundRecordNamesTheHungRank) {
  const Result result = run(onLoopback(
      mpirun() + recordingWith({"--hang-timeout", "2s"}, job("ranks", "2"), {"SIMKFD_ENDLESS_GRID=666"})));
  EXPECT_NE(result.status, 0) << result;
  expectRankTwoIsNamed();
}

TEST_F(Jobs, VariablesAloneRecordEveryRank) {
  const Result result = run(onLoopback(mpirun() + recordingByVariables(job("ranks", "-1"))));
  ASSERT_EQ(result.status, 0) << result;
  awaitWriters();
  expectFourRanks();
  expectEachReplays(4);
  EXPECT_THAT(run(hsareplay({"info", traces_})).out, HasSubstr("none of the 4 processes stands out"));
}

TEST_F(Jobs, EachForkAndEachExecHasATraceOfItsOwn) {
  for (const bool byVariables : {false, true}) {
    std::filesystem::remove_all(traces_);
    const Result result =
        run(byVariables ? recordingByVariables(job("family", "2")) : recording(job("family", "2")));
    ASSERT_EQ(result.status, 0) << result;
    awaitWriters();
    expectEachReplays(4);
    std::multiset<int> parents;
    std::set<int> children;
    const nlohmann::json info = infoOf(traces_);
    for (const nlohmann::json& trace : info["traces"]) {
      const bool isChild = trace["dispatches"] == 1;
      parents.insert(trace["header"][isChild ? "parent_pid" : "pid"].get<int>());
      if (isChild) children.insert(trace["header"]["pid"].get<int>());
    }
    EXPECT_EQ(parents.count(*parents.begin()), 4);
    EXPECT_EQ(children.size(), 2);
  }
}

TEST_F(Jobs, AFullDiskCostsTheRestOfTheTraceAndNothingElse) {
  const std::string kept = folder_ / "kept";
  const Strings fillThenGo{"sh", "-c", R"(
    folder=$1 go=$2 kept=$3; shift 3
    "$@" & until ls "$folder"/*.rings >/dev/null 2>&1; do sleep 0.01; done
    sleep 0.3; cat /dev/zero >"$folder/filler" 2>/dev/null; touch "$go"
    wait $!; status=$?; rm "$folder/filler"; cp -r "$folder" "$kept"; exit $status)", "-", traces_, folder_ / "go", kept};
  const Result result =
      run(withTmpfs(traces_, "32m", fillThenGo + recording(scenario("launch_past_file", folder_ / "go"))));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("PASS"));
  EXPECT_THAT(result.err, HasSubstr("No space left on device"));
  EXPECT_EQ(result.err.find("has stopped"), result.err.rfind("has stopped")) << result;
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(kept), {}), 1);
  EXPECT_EQ(infoOf(kept)["complete"], false);
  EXPECT_EQ(replayOf(kept)["verdict"], "ok");
}

TEST_F(Jobs, ADiskWithNoRoomForTheRingsLeavesTheProgramAlone) {
  const Result result = run(withTmpfs(traces_, "64k", recording(scenario("atomics"))));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("PASS"));
  EXPECT_THAT(result.err, HasSubstr("No space left on device"));
}

}  // namespace
}  // namespace hsareplay::test
