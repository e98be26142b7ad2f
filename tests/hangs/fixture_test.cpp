// Every fixture of fixtures/hangs, in both forms. HSAREPLAY_FULL_HANGS=1 repeats each failure, and searches
// each fixed form, as often as docs/hang-fixtures.md says.
#include <gmock/gmock.h>

#include "tests/hangs/catalogue.h"
#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

int countOf(int brief, int full) { return std::getenv("HSAREPLAY_FULL_HANGS") != nullptr ? full : brief; }

class HangFixtures : public ::testing::TestWithParam<HangFixture> {
 protected:
  TemporaryFolder folder_;
};

TEST_P(HangFixtures, ExploreFindsTheBugNamesItsCauseAndItsScheduleRepeatsIt) {
  const HangFixture& fixture = GetParam();
  const Finding found = fixture.explore(Form::Buggy, 1000, folder_);
  ASSERT_EQ(found.status, 1) << found;
  ASSERT_EQ(fixture.mismatchesOf(found), "") << found;
  EXPECT_EQ(found.report["schedules"], fixture.schedulesToFind())
      << "if the scheduler was meant to change, update fixtures.json and docs/hang-fixtures.md from "
         "hang_table";
  for (int i = 0; i < countOf(2, 100); ++i) {
    const Finding again = fixture.run(Form::Buggy, {"--schedule", found.report["schedule"]});
    ASSERT_TRUE(isSameFailure(found, again)) << found << again;
  }
}

TEST_P(HangFixtures, ExploreFindsNothingInTheFixedForm) {
  const int schedules = countOf(32, 1000);
  const Finding found = GetParam().explore(Form::Fixed, schedules, folder_);
  ASSERT_EQ(found.status, 0) << found;
  EXPECT_EQ(found.report["schedules"], schedules);
  EXPECT_EQ(found.report["deterministic"], true);
}

std::string fixtureTestName(const ::testing::TestParamInfo<HangFixture>& info) {
  std::string name = info.param.name();
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(, HangFixtures, ::testing::ValuesIn(HangFixture::all()), fixtureTestName);

// Races that plain runs, which have no seed and leave the threads to the kernel, almost never lose.
class RareBugs : public HangFixtures {
 protected:
  static constexpr int kRuns = 80;

  // `explore` stops at a failure, so it is started again from the next seed.
  int failuresInSearch() const {
    int failures = 0;
    for (int seed = 0; seed < kRuns;) {
      const Finding found = GetParam().explore(Form::Buggy, kRuns - seed, folder_, seed);
      failures += GetParam().mismatchesOf(found).empty() ? 1 : 0;
      seed += found.report.at("schedules").get<int>();
    }
    return failures;
  }

  int failuresInPlainRuns() const {
    int failures = 0;
    for (int i = 0; i < kRuns; ++i) {
      const Finding finding = GetParam().run(Form::Buggy, {"--hang-timeout", "1s"});
      if (finding.status == 0) continue;
      EXPECT_THAT(GetParam().expectedKind(), ::testing::StartsWith(finding.report.at("verdict"))) << finding;
      ++failures;
    }
    return failures;
  }
};

// The search's count follows from its seeds. Only the plain runs' count depends on the machine, and it is
// allowed to reach half of the search's.
TEST_P(RareBugs, TheSearchShowsTheBugFarMoreOftenThanAsManyPlainRuns) {
  const int inSearch = failuresInSearch();
  EXPECT_GE(inSearch, kRuns / 10);
  EXPECT_LE(2 * failuresInPlainRuns(), inSearch);
}

INSTANTIATE_TEST_SUITE_P(, RareBugs,
                         ::testing::Values(HangFixture::named("counters-overtake-kernel"),
                                           HangFixture::named("handler-thread-oversleeps"),
                                           HangFixture::named("parked-packets-forgotten")),
                         fixtureTestName);

TEST(HangCatalogue, TheDocumentationGivesEveryFixturesFindingAndCountOfSchedules) {
  const std::string page = readFile(HSAREPLAY_SOURCE_DIR "/docs/hang-fixtures.md");
  for (const HangFixture& fixture : HangFixture::all()) {
    EXPECT_THAT(page, ::testing::HasSubstr("| `" + fixture.name() + "` | " + fixture.mechanism() + " | " +
                                           fixture.expectedKind() + " | " +
                                           std::to_string(fixture.schedulesToFind()) + " |"));
  }
}

TEST(HangCatalogue, AForkedChildsHangIsFoundInAFreeRunToo) {
  const HangFixture fixture = HangFixture::named("child-waits-for-parents-thread");
  const Finding found = fixture.run(Form::Buggy, {"--hang-timeout", "1s"});
  EXPECT_EQ(fixture.mismatchesOf(found), "") << found;
}

// The fixtures are ordinary HSA code, so they run on real ROCr too.
class HangFixturesOnRocr : public RocrFixture, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override { useVersion(GetParam()); }

  Result under(const std::string& tool, const std::string& program, const Strings& arguments) const {
    return run(onRocr(Strings{built("fixtures/hangs/" + program)} + arguments,
                      {"HSA_TOOLS_REPORT_LOAD_FAILURE=1",
                       "HSA_TOOLS_LIB=" + built("fixtures/hangs/lib" + tool + "_fixed.so")}));
  }
};

TEST_P(HangFixturesOnRocr, TheFixedToolsLetTheirProgramsFinish) {
  for (const auto& [tool, arguments] :
       std::map<std::string, Strings>{{"buffered_tracer", {"kernels-then-stop", "4"}},
                                      {"copy_timer", {"rectangle-copy"}},
                                      {"counter_reader", {"kernels", "2"}},
                                      {"dispatch_timer", {"backlog", "16"}},
                                      {"exit_flusher", {"fork-and-wait"}},
                                      {"hasty_debug_agent", {"abandoned-queue"}},
                                      {"locking_debug_agent", {"abandoned-queue"}},
                                      {"optional_callback", {"kernels"}},
                                      {"pausing_serializer", {"stop-during-kernels"}},
                                      {"serializer", {"crossed-barriers"}},
                                      {"session_profiler", {"kernels", "3"}},
                                      {"shadow_index", {"two-producers", "4"}},
                                      {"unload_flusher", {"kernels"}}}) {
    const Result result = under(tool, "workload", arguments);
    EXPECT_EQ(result.status, 0) << tool << ": " << result;
    EXPECT_THAT(result.err, ::testing::Not(::testing::HasSubstr("failed"))) << tool;
  }
  EXPECT_EQ(under("serializer", std::string("hip_held_stream_") + GetParam(), {}).out, "ready\ndone\n");
}

INSTANTIATE_TEST_SUITE_P(, HangFixturesOnRocr, ::testing::Values("52", "63"),
                         [](const auto& info) { return std::string(info.param); });

}  // namespace
}  // namespace hsareplay::test
