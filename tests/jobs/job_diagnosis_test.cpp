// The rules of a job's diagnosis, on processes that are described by hand.
#include "diagnosis/job/job_diagnosis.h"

#include <gmock/gmock.h>

#include <csignal>

#include "diagnosis/brief/folder_advice.h"
#include "diagnosis/job/standing.h"
#include "trace/state/collective_log.h"

namespace hsareplay::test {
namespace {

using diagnosis::JobProcess;
using diagnosis::Standing;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using Activity = Standing::Activity;
using Awaits = Standing::Awaits;
using JobKind = diagnosis::JobFinding::Kind;

constexpr Word kWorld = CollectiveArguments::kAcrossProcesses | 1;
constexpr Word kOtherWorld = kWorld + 1;

class JobRules : public ::testing::Test {
 protected:
  void SetUp() override { resize(4); }

  void resize(std::uint32_t ranks) {
    processes_.clear();
    standings_.assign(
        ranks, {.activity = Activity::Working, .end = Standing::Moment{1, 60 * kSecond, 60 * kSecond}});
    for (std::uint32_t rank = 0; rank < ranks; ++rank)
      processes_.push_back(
          {.rank = {rank, ranks}, .trace = "trace", .pid = 100 + rank, .end = JobProcess::End::Gone});
  }

  // Returns the call's number.
  Word call(std::size_t process, std::string_view function, CollectiveArguments arguments = {}) {
    std::vector<CollectiveCall>& calls = standings_[process].collectives;
    const Span span{.detail = calls.size() + 1,
                    .id = std::ranges::find(SpanFunction::kAll, function, &SpanFunction::name)->id};
    if (arguments.communicator == 0) arguments.communicator = kWorld;
    if (arguments.size == 0) arguments.size = processes_[process].rank.worldSize;
    if (arguments.rank < 0) arguments.rank = static_cast<std::int64_t>(process);
    if (arguments.group == 0) arguments.group = span.detail;
    arguments.sequence = 1 + std::ranges::count_if(calls, [&](const CollectiveCall& one) {
                           return one.arguments.communicator == arguments.communicator &&
                                  one.arguments.rank == arguments.rank &&
                                  one.span.function()->role == span.function()->role;
                         });
    calls.push_back({span, arguments});
    return span.detail;
  }

  // R is an all-reduce, r a smaller one and B a broadcast. The rank hangs in the call after a *.
  void calls(std::size_t process, std::string_view letters) {
    bool hangs = false;
    for (const char letter : letters) {
      if (std::exchange(hangs, letter == '*')) hangIn(process, standings_[process].collectives.size() + 1);
      if (letter == 'B') call(process, "ncclBroadcast", {.count = 4, .type = 2, .peer = 0});
      if (letter == 'R' || letter == 'r')
        call(process, "ncclAllReduce", {.count = letter == 'R' ? 64U : 8U, .type = 7, .reduction = 0});
    }
  }
  void allCall(std::string_view usual, std::string_view ofRankTwo) {
    for (std::size_t process = 0; process < processes_.size(); ++process)
      calls(process, process == 2 ? ofRankTwo : usual);
  }

  void hang(std::size_t process, Awaits awaits, const std::string& cause = "it is stuck") {
    standings_[process].activity = Activity::Hung;
    standings_[process].awaits = awaits;
    standings_[process].where = " in hipStreamSynchronize(stream 1) at model.hip:58";
    processes_[process].report.verdict = protocol::Verdict::Hang;
    processes_[process].report.brief.cause = cause;
  }
  void hangIn(std::size_t process, Word call) {
    hang(process, Awaits::Collective);
    standings_[process].awaitedCall = call;
  }
  void waitInMpi(std::size_t process) {
    standings_[process].activity = Activity::Silent;
    standings_[process].awaits = Awaits::Mpi;
    standings_[process].where = " in MPI_Barrier at model.hip:60";
    standings_[process].stack = "MPI_Barrier, from main at model.hip:60";
    standings_[process].lastKernel = "solve_step";
  }
  void endEarly(std::size_t process) { standings_[process].end = {1, 50 * kSecond, 50 * kSecond}; }
  // It was killed long before the others' ends.
  std::size_t addProcess(std::uint32_t rank, const std::string& program) {
    processes_.push_back(
        {.rank = processes_[rank].rank, .program = program, .pid = 200, .end = JobProcess::End::Gone});
    standings_.push_back({.activity = Activity::Working});
    endEarly(processes_.size() - 1);
    return processes_.size() - 1;
  }
  void waitOnKey(std::size_t process, Word key) {
    hang(process, Awaits::Shared);
    standings_[process].awaitedKeys = standings_[process].heldKeys = {key};
  }

  diagnosis::Report diagnose(const std::vector<std::uint32_t>& missing = {}) {
    for (std::size_t process = 0; process < processes_.size(); ++process)
      processes_[process].report.standing = std::make_shared<Standing>(standings_[process]);
    return diagnoseJob(processes_, missing);
  }
  std::string expectHang(JobKind kind, const std::vector<std::uint32_t>& atFault,
                         const std::vector<std::uint32_t>& missing = {}) {
    const diagnosis::Report report = diagnose(missing);
    std::string text = detailsOf(report);
    EXPECT_EQ(report.verdict, protocol::Verdict::Hang) << text;
    EXPECT_EQ(nameOf(report.job->kind), nameOf(kind)) << text;
    EXPECT_EQ(report.job->ranksAtFault, atFault) << text;
    return text;
  }
  void expectNoFinding() {
    const diagnosis::Report report = diagnose();
    EXPECT_EQ(report.verdict, protocol::Verdict::Ok) << detailsOf(report);
    EXPECT_EQ(nameOf(report.job->kind), "none") << detailsOf(report);
    EXPECT_THAT(report.brief.headline, StartsWith("No hang"));
  }

  std::vector<JobProcess> processes_;
  std::vector<Standing> standings_;
};

TEST_F(JobRules, ASkippedCollectiveShowsInTheCallsThatFollow) {
  allCall("RB*RBRB", "RB*BRB");
  EXPECT_THAT(expectHang(JobKind::Skipped, {2}),
              StartsWith("Hang: rank 2 of 4 skipped a collective, ncclAllReduce."));
  EXPECT_EQ(diagnose().job->sequence, 3);
}

TEST_F(JobRules, SwappedCollectivesAreAnOrderAndNoSkip) {
  allCall("RB*RBRB", "RB*BRRB");
  expectHang(JobKind::Order, {2});
}

TEST_F(JobRules, WithoutLaterCallsASkipAndAnOrderAreBothNamed) {
  allCall("R*R", "R*B");
  EXPECT_THAT(expectHang(JobKind::Operation, {2}),
              HasSubstr("calls ncclBroadcast in place of ncclAllReduce"));
}

TEST_F(JobRules, AWrongSizeIsFoundThoughTheRanksGotPastIt) {
  allCall("RRR*R", "RrR*R");
  EXPECT_THAT(expectHang(JobKind::Size, {2}), HasSubstr("rank 2: ncclAllReduce(8 x float32, sum)"));
  EXPECT_EQ(diagnose().job->sequence, 2);
}

TEST_F(JobRules, ATieBlamesNobody) {
  resize(2);
  calls(0, "*R");
  calls(1, "*r");
  EXPECT_THAT(expectHang(JobKind::Size, {}),
              StartsWith("Hang: both ranks disagree on the size of ncclAllReduce."));
}

TEST_F(JobRules, ARankThatWentOnToMpiIsAbsentAndShowsItsStackAndLastKernel) {
  allCall("R*R", "R");
  waitInMpi(2);
  const std::string text = expectHang(JobKind::Absent, {2});
  EXPECT_THAT(text, HasSubstr("MPI_Barrier, from main at model.hip:60"));
  EXPECT_THAT(text, HasSubstr("kernel solve_step"));
}

TEST_F(JobRules, ACallThatOnlyAMinorityMakesIsOneTooManyAndOfTwoRanksNeitherIsBlamed) {
  allCall("R", "R*R");
  for (const std::size_t rank : {0, 1, 3}) waitInMpi(rank);
  expectHang(JobKind::Absent, {2});
  resize(2);
  calls(0, "R*R");
  calls(1, "R");
  waitInMpi(1);
  EXPECT_THAT(expectHang(JobKind::Absent, {}), HasSubstr("disagree on their number of collectives"));
}

TEST_F(JobRules, AnEndlessKernelIsTheCauseWhetherOrNotItsRankHasMadeTheCall) {
  for (const char* ofRankTwo : {"R", "RR"}) {
    resize(4);
    allCall("R*R", ofRankTwo);
    hang(2, Awaits::Kernel, "kernel solve_step never finishes");
    standings_[1].collectives.pop_back();
    waitInMpi(1);
    EXPECT_THAT(expectHang(JobKind::Process, {2}),
                StartsWith("Hang: kernel solve_step never finishes, on rank 2 of 4."));
  }
}

TEST_F(JobRules, ARankThatEndedLongBeforeTheRestHasDied) {
  allCall("R*R", "R");
  endEarly(2);
  EXPECT_THAT(expectHang(JobKind::Died, {2}), HasSubstr("crashed or was killed, 10.0 s before the rest"));
}

TEST_F(JobRules, ATraceThatStopsAtItsLastStacksDoesNotShowADeath) {
  allCall("R*R", "R");
  waitInMpi(2);
  processes_[2].end = JobProcess::End::None;
  standings_[2].silence = kSecond;
  standings_[2].end = {1, 56 * kSecond, 56 * kSecond};
  expectHang(JobKind::Absent, {2});
  standings_[2].end = {1, 30 * kSecond, 30 * kSecond};
  expectHang(JobKind::Died, {2});
}

TEST_F(JobRules, HostsAreLinedUpByTheirCalendars) {
  allCall("R*R", "R");
  standings_[2].end = {2, 900 * kSecond, 50 * kSecond};
  expectHang(JobKind::Died, {2});
}

TEST_F(JobRules, AWatchdogsAbortOfAWaitingRankIsNoCause) {
  allCall("R*R", "R");
  waitInMpi(2);
  processes_[0].end = JobProcess::End::Signalled;
  processes_[0].status = SIGABRT;
  endEarly(0);
  expectHang(JobKind::Absent, {2});
}

TEST_F(JobRules, RanksThatWereKilledAtDifferentCallsDoNotDisagree) {
  allCall("RBRB", "RB");
  expectNoFinding();
}

TEST_F(JobRules, AWaitForARankThatStillWorksIsNoHang) {
  allCall("R*R", "R");
  expectNoFinding();
}

TEST_F(JobRules, SubgroupsMayMakeDifferentCalls) {
  for (std::size_t rank = 0; rank < 4; ++rank)
    call(rank, "ncclAllReduce",
         {kWorld + rank % 2, static_cast<std::int64_t>(rank / 2), 2, 0, 8 + rank % 2, 7, 0});
  expectNoFinding();
}

TEST_F(JobRules, TwoCommunicatorsInAnotherOrderBlameTheMinority) {
  for (std::size_t rank = 0; rank < 4; ++rank) {
    hangIn(rank, call(rank, "ncclAllReduce", {.communicator = rank == 2 ? kOtherWorld : kWorld}));
    call(rank, "ncclAllReduce", {.communicator = rank == 2 ? kWorld : kOtherWorld});
  }
  expectHang(JobKind::Order, {2});
}

TEST_F(JobRules, RanksThatAllSendFirstWaitInACircle) {
  for (std::int64_t rank = 0; rank < 4; ++rank)
    hangIn(rank, call(rank, "ncclSend", {.peer = (rank + 1) % 4}));
  EXPECT_THAT(expectHang(JobKind::Cycle, {}), HasSubstr("ncclGroupStart"));
}

TEST_F(JobRules, AChainOfReceivesLeadsToTheRankThatNeverSent) {
  for (const std::int64_t rank : {3, 0, 1}) hangIn(rank, call(rank, "ncclRecv", {.peer = (rank + 3) % 4}));
  call(2, "ncclSend", {.peer = 1});
  waitInMpi(2);
  expectHang(JobKind::Absent, {2});
}

TEST_F(JobRules, ARankThatNeverJoinsHangsTheOthersOnTheHost) {
  for (const std::size_t rank : {0, 1, 3}) {
    standings_[rank].awaitedCall = call(rank, "ncclCommInitRank");
    standings_[rank].collectives.back().arguments.sequence = 0;
    standings_[rank].activity = Activity::Silent;
    standings_[rank].awaits = Awaits::Collective;
  }
  waitInMpi(2);
  EXPECT_THAT(expectHang(JobKind::Absent, {2}),
              StartsWith("Hang: rank 2 of 4 has not joined the communicator"));
}

TEST_F(JobRules, ALauncherThatKillsTheRestASecondAfterADeathLeavesThatDeathToBeSeen) {
  for (const std::size_t rank : {0, 1, 3}) standings_[rank].silence = 9 * kSecond / 10;
  standings_[2].end = {1, 59 * kSecond, 59 * kSecond};
  const diagnosis::Report report = diagnose();
  EXPECT_EQ(report.verdict, protocol::Verdict::Ok);
  EXPECT_THAT(report.brief.headline, StartsWith("No hang is proven, but rank 2 of 4 died"));
}

TEST_F(JobRules, TheOnlyRankThatCannotBeSeenIsNamed) {
  allCall("*R", "*R");
  processes_.pop_back();
  EXPECT_THAT(expectHang(JobKind::NoTrace, {3}, {3}),
              HasSubstr("rank 3 of 4, which has no trace (inferred)"));
}

TEST_F(JobRules, ACallThatAllHaveMadeAlikeBlamesNobody) {
  allCall("*R", "*RR");
  expectHang(JobKind::Alike, {});
}

TEST_F(JobRules, OneProcessMayBeSeveralRanksOfACommunicator) {
  resize(1);
  for (std::int64_t gpu = 0; gpu < 4; ++gpu)
    call(0, "ncclAllReduce", {1, gpu, 4, 0, gpu == 3 ? 8U : 64U, 7, 0, -1, 1});
  hangIn(0, 1);
  EXPECT_THAT(expectHang(JobKind::Size, {}),
              HasSubstr("the communicator's rank 3 of 4 calls ncclAllReduce with another size"));
}

TEST_F(JobRules, AWaitOnASharedSignalLeadsToTheWorkThatWouldWriteIt) {
  resize(3);
  hang(0, Awaits::Shared);
  standings_[0].awaitedKeys = {7};
  for (Standing& standing : standings_) standing.heldKeys = {7};
  hang(1, Awaits::Kernel, "kernel idle never finishes");
  hang(2, Awaits::Kernel, "kernel produce never finishes");
  standings_[2].work = "kernel produce";
  standings_[2].keysToWrite = {7};
  expectHang(JobKind::Process, {2});
}

TEST_F(JobRules, AParentThatWaitsForItsChildIsNotBlamed) {
  resize(2);
  for (JobProcess& process : processes_) process.rank = {};
  processes_[1].parentPid = processes_[0].pid;
  hang(0, Awaits::Child);
  hang(1, Awaits::Unknown, "thread 0 waits for signal#1");
  EXPECT_THAT(expectHang(JobKind::Process, {}),
              StartsWith("Hang: thread 0 waits for signal#1, on process 101."));
}

TEST_F(JobRules, AHelperThatEndedIsNotItsRanksDeathUnlessItSharedSomething) {
  for (const std::size_t rank : {0, 2, 3}) waitInMpi(rank);
  hang(1, Awaits::Kernel);
  const std::size_t helper = addProcess(0, "monitor");
  EXPECT_THAT(expectHang(JobKind::Process, {1}), HasSubstr("process 200 of rank 0 crashed or was killed"));
  standings_[helper].heldKeys = standings_[2].heldKeys = {7};
  expectHang(JobKind::Died, {0});
}

TEST_F(JobRules, AHelperThatOutlivesItsRankDoesNotHideTheDeath) {
  for (const std::size_t rank : {0, 1, 3}) waitInMpi(rank);
  const std::size_t helper = addProcess(2, "monitor");
  std::swap(standings_[2], standings_[helper]);
  expectHang(JobKind::Died, {2});
}

TEST_F(JobRules, AnEarlierJobOfALiveRunIsNotBlamed) {
  resize(3);
  for (const std::uint32_t rank : {0, 1, 2}) processes_[addProcess(rank, "")].end = JobProcess::End::None;
  for (Standing& standing : standings_) standing.end.reset();
  waitOnKey(3, 7);
  waitOnKey(5, 8);
  processes_[4].end = JobProcess::End::Exited;
  expectHang(JobKind::Absent, {1});
}

TEST_F(JobRules, AHelperDoesNotStandForARankThatFinished) {
  for (JobProcess& process : processes_) process.end = JobProcess::End::Exited;
  addProcess(0, "monitor");
  expectNoFinding();
  EXPECT_THAT(detailsOf(diagnose()), HasSubstr("ranks 0-3 exited"));
}

TEST_F(JobRules, ASharedSignalThatNobodySeenCanWriteLeadsToTheRankWithoutATrace) {
  resize(3);
  processes_.pop_back();
  waitOnKey(0, 7);
  waitOnKey(1, 8);
  standings_[0].heldKeys.push_back(8);
  EXPECT_THAT(expectHang(JobKind::NoTrace, {2}, {2}), HasSubstr("(inferred)"));
  processes_[0].report.brief.advice = {diagnosis::kOnOtherProcesses};
  EXPECT_THAT(detailsOf(diagnose()), ::testing::Not(HasSubstr("folder")));
}

TEST_F(JobRules, ADisagreementOutranksATraceThatMayHaveBeenCut) {
  for (const std::size_t rank : {1, 2, 3}) calls(rank, rank == 2 ? "Rr*R" : "RR*R");
  calls(0, "R");
  endEarly(0);
  expectHang(JobKind::Died, {0});
  processes_[0].end = JobProcess::End::None;
  EXPECT_THAT(expectHang(JobKind::Size, {2}), HasSubstr("The file of rank 0 may have been cut short"));
}

TEST_F(JobRules, AnExtraCollectiveShowsInTheCallsThatFollow) {
  allCall("R*RBR", "R*rRBR");
  EXPECT_THAT(expectHang(JobKind::Extra, {2}), HasSubstr("rank 2 of 4 calls an extra collective"));
}

TEST_F(JobRules, AmongLikeCallsOnlyItsLineTellsAnExtraCollectiveFromAWrongSize) {
  allCall("R*R", "R*rR");
  expectHang(JobKind::Size, {2});
  standings_[2].collectives[1].span.site = 1;
  standings_[2].sites[1] = " at model.hip:23";
  expectHang(JobKind::Extra, {2});
}

TEST_F(JobRules, ARankThatLeavesOutASendAndGoesOnIsNamed) {
  for (const std::size_t rank : {0, 1, 3}) calls(rank, "*R");
  hangIn(2, call(2, "ncclRecv", {.peer = 1}));
  EXPECT_THAT(expectHang(JobKind::Absent, {1}), HasSubstr("without the ncclSend that rank 2 waits for"));
}

TEST_F(JobRules, ARankThatEndsJustBeforeTheWaitingRestIsNamedAsAGuess) {
  standings_[2].end = {1, 60 * kSecond - kSecond / 10, 60 * kSecond};
  expectNoFinding();
  processes_[0].report.cause = diagnosis::Cause::Slow;
  const diagnosis::Report report = diagnose();
  EXPECT_EQ(report.verdict, protocol::Verdict::Ok);
  EXPECT_THAT(report.brief.headline, HasSubstr("rank 2 of 4 ended first, 0.10 s before the rest"));
  EXPECT_TRUE(report.brief.isInferred);
}

TEST_F(JobRules, AJobOfAnySizeFitsAScreen) {
  resize(1024);
  for (std::size_t rank = 0; rank < 1024; ++rank) calls(rank, rank == 512 ? "R*r" : "R*R");
  EXPECT_THAT(expectHang(JobKind::Size, {512}),
              HasSubstr("ranks 0-511 and 513-1023 wait in hipStreamSynchronize"));
  for (std::size_t rank = 0; rank < 1024; ++rank)
    standings_[rank].where = " at model.hip:" + std::to_string(rank % 100);
  EXPECT_LE(std::ranges::count(detailsOf(diagnose(), {.isWhole = false}), '\n'), 24);
}

TEST(KeptCollectives, IncludeTheLastCallOfACommunicatorThatIsSeldomUsed) {
  trace::CollectiveLog log(4);
  const std::uint16_t id = std::ranges::find(SpanFunction::kAll, "ncclAllReduce", &SpanFunction::name)->id;
  for (Word number = 1; number <= 20; ++number)
    log.add({{.detail = number, .id = id}, {.communicator = number <= 2 ? 1U : 2U}});
  std::vector<Word> numbers;
  for (const CollectiveCall& call : log.calls()) numbers.push_back(call.span.detail);
  EXPECT_THAT(numbers, ElementsAre(2, 16, 17, 18, 19, 20));
}

std::string rankWith(const std::vector<std::pair<const char*, const char*>>& variables) {
  std::vector<std::string> texts;
  std::vector<char*> environment;
  texts.reserve(variables.size());
  environment.reserve(variables.size() + 1);
  for (const auto& [name, value] : variables)
    environment.push_back(texts.emplace_back(std::string(name) + '=' + value).data());
  environment.push_back(nullptr);
  char** const own = std::exchange(environ, environment.data());
  const Rank rank = Rank::ofThisProcess();
  environ = own;
  return rank.number ? std::to_string(*rank.number) + " of " + std::to_string(rank.worldSize) : "";
}

TEST(RankOfProcess, IsThatOfTheInnermostLauncher) {
  EXPECT_EQ(rankWith({{"SLURM_PROCID", "1"}, {"SLURM_NTASKS", "2"}}), "1 of 2");
  EXPECT_EQ(
      rankWith(
          {{"SLURM_PROCID", "1"}, {"PMIX_RANK", "1"}, {"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_NTASKS", "9"}}),
      "1 of 2");
  EXPECT_EQ(rankWith({{"SLURM_PROCID", "1"},
                      {"PMI_RANK", "1"},
                      {"RANK", "11"},
                      {"WORLD_SIZE", "16"},
                      {"LOCAL_RANK", "3"}}),
            "11 of 16");
  EXPECT_EQ(
      rankWith(
          {{"RANK", "0"}, {"WORLD_SIZE", "2"}, {"OMPI_COMM_WORLD_RANK", "5"}, {"OMPI_COMM_WORLD_SIZE", "8"}}),
      "5 of 8");
  EXPECT_EQ(rankWith({{"MV2_COMM_WORLD_RANK", "3"}, {"MV2_COMM_WORLD_SIZE", "4"}, {"SLURM_PROCID", "0"}}),
            "3 of 4");
  EXPECT_EQ(rankWith({{"SLURM_PROCID", "0"}, {"SLURM_JOB_ID", "7"}, {"SLURM_NTASKS", "64"}}), "0 of 0");
  EXPECT_THAT(rankWith({{"RANK", "2nd"}, {"PMI_RANK", "-1"}}), IsEmpty());
}

}  // namespace
}  // namespace hsareplay::test
