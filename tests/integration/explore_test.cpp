// `explore` itself: its options, its schedule files and its verdicts. tests/hangs has what it must find.
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class Explore : public MockFixture {
 protected:
  Outcome explore(const Strings& arguments) const {
    return reported("explore", Strings{"-o", folder_ / "found"} + arguments);
  }
  static Strings racing(const std::string& ending) {
    return {"--", client("host_waits"), "race_to_" + ending};
  }
};

TEST_F(Explore, AnExitStatusIsAFindingAndItsCommandRepeatsIt) {
  const Outcome found = explore(racing("exit"));
  ASSERT_EQ(found.status, 1) << found;
  EXPECT_EQ(found.report["verdict"], "failed");
  EXPECT_EQ(found.report["exit_status"], 7);
  EXPECT_EQ(found.report["deterministic"], true);
  const std::string repeat = found.report["repeat"];
  EXPECT_THAT(found.out, HasSubstr(repeat));
  for (int i = 0; i < 10; ++i) EXPECT_EQ(run({"sh", "-c", repeat}).status, 7);
}

TEST_F(Explore, ACrashIsAFindingWithItsPlace) {
  const Outcome found = explore(racing("crash"));
  EXPECT_EQ(found.report["verdict"], "crash");
  EXPECT_THAT(found.report["message"].get<std::string>(), HasSubstr("host_waits.cpp:")) << found;
  EXPECT_EQ(found.report["backtraces"].size(), 1);
}

TEST_F(Explore, AChildsCrashThatTheCommandExpectsIsNoFinding) {
  const Outcome outcome =
      explore({"--schedules", "2", "--", "sh", "-c", "sh -c 'kill -SEGV $$'; test $? = 139"});
  EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
}

TEST_F(Explore, EachStrategyFindsARace) {
  for (const char* strategy : {"random", "pct", "pos", "naps"}) {
    const Outcome found = explore(Strings{"--strategy", strategy} + racing("exit"));
    ASSERT_EQ(found.status, 1) << found;
    EXPECT_THAT(readFile(found.report["schedule"]), HasSubstr(std::string("strategy ") + strategy));
  }
}

TEST_F(Explore, ItsForksFailAtTheVerySeedsThatWholeRunsDo) {
  std::vector<int> failing;
  for (int seed = 0; failing.size() < 4 && seed < 200; ++seed) {
    if (run(hsareplay(Strings{"run", "--seed", std::to_string(seed)} + racing("exit"))).status != 0)
      failing.push_back(seed);
  }
  ASSERT_EQ(failing.size(), 4);
  ASSERT_GT(failing.back(), 4) << "the first seed of a search is no fork";
  int from = 0;
  for (const int seed : failing) {
    EXPECT_EQ(explore(Strings{"--seed", std::to_string(from)} + racing("exit")).report["seed"], seed);
    from = seed + 1;
  }
}

TEST_F(Explore, TheFindingDoesNotDependOnJobsOrShards) {
  const auto seedOf = [&](const Strings& options) {
    return explore(options + racing("exit")).report["seed"].get<int>();
  };
  const int first = seedOf({"--jobs", "1"});
  EXPECT_EQ(seedOf({"--jobs", "4"}), first);
  const int odd = seedOf({"--shard", "1/2"});
  const int even = seedOf({"--shard", "2/2"});
  EXPECT_EQ(odd % 2, 1);
  EXPECT_EQ(even % 2, 0);
  EXPECT_EQ(std::min(odd, even), first);
}

TEST_F(Explore, AProgramThatIsNotDeterministicIsReported) {
  const Outcome outcome = explore({"--schedules", "8", "--", client("host_waits"), "random_threads"});
  EXPECT_EQ(outcome.report["deterministic"], false);
  EXPECT_THAT(outcome.out, HasSubstr("not deterministic under control"));
}

TEST_F(Explore, ATraceOfARealClientHasNothingToFind) {
  const Outcome outcome = explore({HSAREPLAY_FORMAT_1_TRACE, "--schedules", "12"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.report["schedules"], 12);
  EXPECT_EQ(outcome.report["deterministic"], true);
}

TEST_F(Explore, FrozenSchedulesStillRead) {
  const std::filesystem::path frozen = std::filesystem::path(HSAREPLAY_FORMAT_1_TRACE).parent_path();
  for (const char* name : {"seeded.schedule", "decided.schedule"}) {
    const Outcome outcome = reported("replay", {HSAREPLAY_FORMAT_1_TRACE, "--schedule", frozen / name});
    EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
    EXPECT_EQ(outcome.report["seed"], 17);
  }
}

TEST_F(Explore, ABadScheduleIsRefusedWithItsLine) {
  const std::map<std::string, std::string> causes{
      {"seed 1\n", ":1: a schedule begins with"},
      {"hsareplay schedule 2\nseed 1\n", ":1: this is version 2"},
      {"hsareplay schedule 1\n", "neither a seed nor decisions"},
      {"hsareplay schedule 1\nseed 1\nseed 2\n", ":3: seed is given twice"},
      {"hsareplay schedule 1\n\nstrategy best\n", ":3: 'best' is not one of"},
      {"hsareplay schedule 1\nswitch 0 1\n", ":2: switch takes"}};
  for (const auto& [text, cause] : causes) {
    writeFile(folder_ / "bad.schedule", text);
    const Result result = run(hsareplay({"run", "--schedule", folder_ / "bad.schedule", "--", "true"}));
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(cause));
  }
}

TEST_F(Explore, BadUsageIsRefused) {
  for (const Strings& arguments :
       {Strings{}, Strings{"--shard", "3/2", "--", "true"}, Strings{"--schedules", "0", "--", "true"},
        Strings{"--recorded-tool", "--", "true"}, Strings{"--", "no-such-program"}})
    EXPECT_EQ(explore(arguments).status, 2);
}

}  // namespace
}  // namespace hsareplay::test
