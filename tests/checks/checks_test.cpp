// --check and the note on missing results, with real HIP. kit_checks_test.cpp has HSA's own kinds of order.
#include "tests/integration/mock_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kMissingResults = "the mock executes no kernels";

class Checks : public MockFixture {
 protected:
  static Strings all() { return {"--check", "pointers,leaks,races"}; }
  Strings program(const Strings& modes) const {
    return Strings{built("tests/checks/hip_checks_" + version_)} + modes;
  }
  Strings saxpyWrites() const {
    return withScenario("[[kernel]]\nname = 'saxpy'\nwrites = [0]\nreads = 1\n");
  }

  // "race: allocated ALLOCATE_Y, written UPLOAD", with the names that mark the program's lines.
  static Strings findingsOf(const Outcome& outcome) {
    std::map<std::string, std::string> marks;
    std::istringstream source(readFile(HSAREPLAY_CHECKS_SOURCE));
    int number = 0;
    for (std::string line; std::getline(source, line);)
      marks["hip_checks.hip:" + std::to_string(++number)] = line.substr(line.rfind(' ') + 1);
    Strings findings;
    for (const nlohmann::json& finding : outcome.report.value("findings", nlohmann::json::array())) {
      std::string& text = findings.emplace_back(finding["rule"].get<std::string>() + ':');
      for (const nlohmann::json& event : finding["events"])
        text += ' ' + event["what"].get<std::string>() + ' ' + marks[event.value("line", "")];
    }
    return findings;
  }
};

class ChecksOfHip : public Checks, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }
};

TEST_P(ChecksOfHip, FindEachMistakeWithItsLinesWhetherFreeOrSeeded) {
  const Strings command = program({"freed", "hostptr", "missync", "copy_and_fill", "leak"});
  for (const Outcome& outcome :
       {runFreely(all() + saxpyWrites(), command), runSeeded(all() + saxpyWrites(), command)}) {
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_EQ(outcome.report["verdict"], "violation");
    EXPECT_EQ(outcome.report["rule"], "freed-pointer");
    EXPECT_THAT(findingsOf(outcome),
                ElementsAre("freed-pointer: allocated ALLOCATE_X freed FREE launched LAUNCH",
                            "pageable-pointer: launched LAUNCH",
                            "race: allocated ALLOCATE_Y written LAUNCH read DOWNLOAD",
                            "race: allocated ALLOCATE_Y written UPLOAD written FILL", "leak: created EVENT",
                            "leak: allocated LEAK"))
        << outcome;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("argument 1 of kernel saxpy(float*, float const*, float, int)"),
                                   HasSubstr("never releases 100 allocations of 104857600 bytes in all")));
  }
}

TEST_P(ChecksOfHip, FindWhatStructuresEventsAndPoolsHide) {
  const Outcome outcome = runSeeded({"--check", "pointers", "--check", "races"},
                                    program({"freed_in_structure", "event_too_early", "freed_while_queued"}));
  EXPECT_THAT(findingsOf(outcome), ElementsAre(HasSubstr("freed-pointer: allocated ALLOCATE_X"),
                                               HasSubstr("written UPLOAD written FILL"),
                                               HasSubstr("launched LAUNCH freed FREE_ASYNC")))
      << outcome;
  EXPECT_THAT(outcome.err,
              HasSubstr("the word at byte 8 of argument 0 of kernel clear(View) points to offset 16"));
}

TEST_P(ChecksOfHip, FindNothingInCorrectCode) {
  const Strings command = program({"unit", "good_pointers", "freed_by_destructor", "ordered_by_streams",
                                   "ordered_by_threads", "separate_parts", "graph"});
  const Strings options = all() + saxpyWrites();
  const Outcome free = runFreely(options, command);
  EXPECT_EQ(free.status, 0) << free;
  const Outcome seeded = runSeeded(options, command);
  EXPECT_EQ(seeded.status, 0) << seeded;
}

TEST_P(ChecksOfHip, AddNoSwitchingPoint) {
  const Strings command = program({"ordered_by_threads"});
  EXPECT_EQ(runSeeded(all(), command).report["digest"], runSeeded({}, command).report["digest"]);
}

TEST_P(ChecksOfHip, EachIsAskedForAndAKernelsAccessIsDeclared) {
  const Outcome outcome = runFreely({"--check", "races"}, program({"freed", "hostptr", "missync", "leak"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_FALSE(outcome.report.contains("findings"));
}

TEST_P(ChecksOfHip, TheNoteComesWhileTheProgramRuns) {
  Running solver(hsareplay({"run", "--", "sh", "-c", "exec \"$0\" solver 2>&1", program({}).front()}));
  solver.awaitOutput("kernel residual(float*, float const*) may have written");
  EXPECT_THAT(solver.outputSoFar().out, AllOf(HasSubstr("record --with results"), HasSubstr("run --from"),
                                              HasSubstr("--host-kernels"), HasSubstr("--time-limit")));
}

TEST_P(ChecksOfHip, TheNoteComesOnceForEachWayOfReadingBack) {
  for (const char* mode : {"exits_at_once", "through_copy", "variable", "writes_pinned"}) {
    const Outcome outcome = runFreely({}, program({mode, mode}));
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(kMissingResults)) << mode;
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome;
  }
  EXPECT_EQ(runFreely({}, program({"own_data"})).err, "");
}

INSTANTIATE_TEST_SUITE_P(, ChecksOfHip, kBothVersions, versionName);

TEST_F(Checks, AnOptimisedKernelsMetadataDeclaresItsAccesses) {
  useVersion("63");
  if (IsSkipped()) return;
  EXPECT_THAT(
      runFreely(all(), program({"overwrites_input"})).err,
      HasSubstr("kernel shift(float*, float const*, int) on stream 1 reads at offset 0, as its metadata"));
}

TEST_F(Checks, WithXnackAGpuReachesPageableMemory) {
  EXPECT_EQ(runFreely(all(), Strings{"env", "HSA_XNACK=1"} + program({"hostptr"})).status, 0);
}

TEST_F(Checks, ExploreGivesACommandThatRepeatsTheFinding) {
  const Outcome found =
      reported("explore", Strings{"--check", "races", "--schedules", "2", "-o", folder_ / "found", "--"} +
                              program({"copy_and_fill"}));
  EXPECT_EQ(found.status, 1) << found;
  EXPECT_THAT(found.out, AllOf(HasSubstr("race: in a buffer of 262144 bytes"), HasSubstr("--check races")));
  EXPECT_THAT(found.err, Not(HasSubstr(kMissingResults)));
}

TEST_F(Checks, ASuiteCanExpectAFinding) {
  writeFile(folder_ / "case.toml",
            "command = ['" + program({}).front() +
                "', 'leak']\nchecks = ['leaks', 'races']\nverdict = 'violation'\nsays = '100 allocations'\n");
  const Result result = run(hsareplay({"test", folder_ / "case.toml"}));
  EXPECT_EQ(result.status, 0) << result;
}

TEST_F(Checks, AToolIsJudgedOnlyOnceItHasBeenUnloaded) {
  const Strings options{"--check", "leaks", "--tool", built("tests/checks/libleaking_tool.so")};
  const Strings starts{client("hsa_start")};
  EXPECT_THAT(runFreely(options, starts).err, HasSubstr("the tool never releases 2 signals"));
  ASSERT_EQ(runFreely({}, hsareplay(Strings{"record", "-o", traces_, "--"} + starts)).status, 0);
  const Outcome replayed = reported("replay", Strings{traces_} + options);
  EXPECT_EQ(replayed.status, 1) << replayed;
  EXPECT_THAT(replayed.out, HasSubstr("the tool never releases 2 signals"));
  const Outcome neverUnloaded = runFreely(options, program({"unit"}));
  EXPECT_EQ(neverUnloaded.status, 0) << neverUnloaded;
  EXPECT_THAT(neverUnloaded.err, HasSubstr("tools still hold 3 objects"));
}

TEST_F(Checks, BadInputIsNamed) {
  const auto refusal = [](const Outcome& outcome) { return outcome.status == 2 ? outcome.err : ""; };
  EXPECT_THAT(refusal(runFreely({"--check", "leaks,speed"}, {"true"})),
              AllOf(HasSubstr("speed"), HasSubstr("races")));
  EXPECT_THAT(refusal(runFreely(withScenario("[[kernel]]\nname = 'k'\nwrites = 'y'\n"), {"true"})),
              HasSubstr("writes"));
  EXPECT_THAT(refusal(reported("replay", {HSAREPLAY_FORMAT_1_TRACE, "--check", "races"})),
              HasSubstr("hsareplay run --check races"));
  EXPECT_THAT(
      runFreely(all() + withScenario("[[kernel]]\nname = 'saxpy'\nwrites = 3\n"), program({"unit"})).err,
      HasSubstr("has no pointer as argument 3"));
}

}  // namespace
}  // namespace hsareplay::test
