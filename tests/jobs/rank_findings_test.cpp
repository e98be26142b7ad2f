// What `run` says about a command of several ranks.
#include "tests/jobs/forked_ranks_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class RankFindings : public ForkedRanksFixture {
 protected:
  static void expectOneHang(const Outcome& outcome) {
    EXPECT_EQ(outcome.status, 124) << outcome;
    EXPECT_EQ(outcome.err.find("Hang:"), outcome.err.rfind("Hang:")) << outcome;
  }

  Strings collective() const {
    return withScenario("[[kernel]]\nname = 'store_one'\nbehaviour = 'collective'\n");
  }
};

TEST_F(RankFindings, EachKindNamesItsRankAndProcess) {
  for (const auto& [oddity, verdict] : {std::pair{"stick", "hang"},
                                        {"misuse", "violation"},
                                        {"crash", "crash"},
                                        {"fail", "failed"},
                                        {"die", "failed"}}) {
    const Outcome outcome = runFreely({}, ranks(oddity));
    EXPECT_EQ(outcome.report["verdict"], verdict) << outcome;
    EXPECT_EQ(outcome.report["rank"], 2) << outcome;
    EXPECT_EQ(outcome.report["processes"][2]["verdict"], verdict);
    EXPECT_THAT(outcome.err,
                HasSubstr("rank 2 of 4, process " + outcome.report["pid"].dump() + " (forked_ranks)"));
  }
}

TEST_F(RankFindings, AJobThatEndsWellPrintsNothing) {
  const Outcome outcome = runFreely({}, ranks("ordered"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
}

TEST_F(RankFindings, RanksThatHangTogetherGetOneReport) {
  const Strings timeout{"--hang-timeout", "500ms"};
  const Strings underShell = Strings{"sh", "-c", R"("$@"; exit $?)", "-"} + ranks("reorder");
  for (const Outcome& outcome : {runFreely(timeout, underShell), runSeeded(timeout, underShell)}) {
    expectOneHang(outcome);
    EXPECT_EQ(outcome.report["rank"], 2) << outcome;
    EXPECT_EQ(outcome.report["processes"].size(), 4);
  }
}

TEST_F(RankFindings, AScenarioCanHoldOneRanksKernel) {
  const Outcome outcome =
      runSeeded(withScenario("[[kernel]]\nname = 'store_one'\nrank = [1]\nbehaviour = 'never'\n"), ranks());
  expectOneHang(outcome);
  EXPECT_EQ(outcome.report["rank"], 1);
  EXPECT_EQ(outcome.report["dispatches"], 10);
}

TEST_F(RankFindings, ACollectiveEndsOnlyIfEveryRankStartsIt) {
  for (const Outcome& outcome : {runFreely(collective(), ranks()), runSeeded(collective(), ranks())})
    EXPECT_EQ(outcome.status, 0) << outcome;
  const Outcome outcome = runSeeded(collective(), ranks("skip"));
  expectOneHang(outcome);
  EXPECT_THAT(outcome.err, HasSubstr("Hang: rank 2 of 4 exited with status 0"));
  EXPECT_THAT(outcome.err, HasSubstr("thread 0 of rank 0 of 4"));
  EXPECT_EQ(outcome.report["processes"][2]["verdict"], "ok");
  EXPECT_EQ(outcome.report["processes"][3]["verdict"], "hang");
}

}  // namespace
}  // namespace hsareplay::test
