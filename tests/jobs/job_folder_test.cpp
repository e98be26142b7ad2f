// The commands that read traces, given the folder of a job.
#include <csignal>
#include <filesystem>
#include <sstream>

#include "tests/jobs/forked_ranks_fixture.h"
#include "trace/format/trace_reader.h"

namespace hsareplay::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class JobFolder : public ForkedRanksFixture {
 protected:
  void SetUp() override {
    const Result result = recordInto(traces_, ranks());
    ASSERT_EQ(result.status, 0) << result;
  }

  static void expectRefusal(const Strings& arguments, const std::string& cause) {
    const Result result = run(hsareplay(arguments));
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_THAT(result.err, HasSubstr(cause));
  }

  // A copy of a trace of the job, with a changed header.
  static void copyTrace(const std::string& from, const std::string& to,
                        const std::function<void(fb::HeaderT&)>& change) {
    const TraceSource source = TraceSource::open(from);
    TraceReader reader(source);
    fb::HeaderT header = reader.header();
    change(header);
    std::string bytes;
    TraceWriter writer([&](std::uint64_t, Bytes frames) { bytes += textOf(frames); }, header);
    while (const Event* event = reader.next()) writer.append(*event);
    writer.finish(reader.ending().value_or(fb::EndingT{}));
    writeFile(to, bytes);
  }

  std::string largeJob(int size) const {
    const std::string original = traceOf(0);
    fs::create_directory(folder_ / "large");
    for (int rank = 0; rank < size; ++rank)
      copyTrace(original, folder_ / ("large/" + std::to_string(rank) + ".hsatrace"),
                [&](fb::HeaderT& header) {
                  header.rank = rank;
                  header.world_size = size;
                  header.pid += rank;
                  header.host = "node" + std::to_string(rank < 66 ? 0 : rank);
                });
    return folder_ / "large";
  }
};

TEST(RanksText, JoinsNeighboursAndStaysShort) {
  EXPECT_EQ(ranksText({2}), "rank 2");
  EXPECT_EQ(ranksText({0, 1, 3, 4, 5, 9}), "ranks 0, 1, 3-5 and 9");
  EXPECT_EQ(ranksText({0, 2, 4, 6, 8, 10, 12, 14, 16, 18}), "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 2 more");
}

TEST_F(JobFolder, InfoNamesAMissingRankAndGoesOnPastAForeignFile) {
  fs::remove(traceOf(3));
  EXPECT_THAT(run(hsareplay({"info", traces_})).out, HasSubstr("no trace of rank 3"));
  EXPECT_EQ(infoOf(traces_)["missing_ranks"], nlohmann::json({3}));
  writeFile(traces_ + "/notes.hsatrace", "not a trace at all");
  const Result result = run(hsareplay({"info", traces_}));
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("notes.hsatrace is not an hsareplay trace"));
  EXPECT_THAT(result.out, HasSubstr("3 processes, with"));
}

TEST_F(JobFolder, ALargeJobFitsOneScreenAndReplaysInBatches) {
  const std::string large = largeJob(70);
  const Result info = run(hsareplay({"info", large}));
  EXPECT_THAT(info.out, HasSubstr("ranks 0-69"));
  EXPECT_LE(std::ranges::count(info.out, '\n'), 24) << info;
  const Outcome replay = reported("replay", {large});
  EXPECT_EQ(replay.status, 0) << replay;
  EXPECT_EQ(replay.report["dispatches"], 210);
}

TEST_F(JobFolder, EveryCommandListsTheRanksWhenOneIsNotThere) {
  for (const Strings& verb : std::vector<Strings>{{"info"},
                                                  {"dump"},
                                                  {"replay"},
                                                  {"explore"},
                                                  {"minimize"},
                                                  {"recover"},
                                                  {"export", "--cpp"},
                                                  {"diff", traces_},
                                                  {"trim", "-o", folder_ / "x"},
                                                  {"counters", "--device"}})
    expectRefusal(verb + Strings{traces_, "--rank", "7"}, "has no trace of rank 7; it has ranks 0-3");
}

TEST_F(JobFolder, ARankStandsForItsFile) {
  for (const Strings& verb : std::vector<Strings>{{"info"}, {"dump"}, {"replay"}, {"export", "--cpp"}}) {
    const Result picked = run(hsareplay(verb + Strings{traces_, "--rank", "2"}));
    EXPECT_EQ(picked.status, 0) << picked;
    EXPECT_EQ(picked.out, run(hsareplay(verb + Strings{traceOf(2)})).out);
  }
}

TEST_F(JobFolder, AFolderThatWasUsedTwiceHoldsTwoRuns) {
  ASSERT_EQ(recordInto(traces_, ranks("skip", 3)).status, 0);
  EXPECT_THAT(run(hsareplay({"info", traces_})).err, HasSubstr("holds 2 runs"));
  EXPECT_EQ(infoOf(traces_)["dispatches"], 8);
  EXPECT_THAT(run(hsareplay({"info", traces_, "--run", "1"})).out, HasSubstr("12 dispatches"));
  expectRefusal({"info", traces_, "--run", "3"}, "holds 2 runs");
  EXPECT_THAT(run(hsareplay({"recover", traces_})).out, HasSubstr("has 7 traces"));
}

TEST_F(JobFolder, ACopyOfATraceIsNotedAndIgnored) {
  const std::string original = traceOf(1);
  fs::copy_file(original, traces_ + "/a-copy.hsatrace");
  fs::resize_file(traces_ + "/a-copy.hsatrace", fs::file_size(original) - 1);
  const JobTraces job(traces_);
  ASSERT_EQ(job.processes().size(), 4);
  EXPECT_EQ(job.processes()[1].path, original);
  EXPECT_THAT(job.notes(), ElementsAre(HasSubstr("a-copy.hsatrace is ignored")));
}

TEST_F(JobFolder, SeveralFilesGetAHintAtTheirFolder) {
  expectRefusal({"diagnose", traceOf(0), traceOf(1)}, "give their folder");
}

TEST_F(JobFolder, AHelperOfARankBelongsToItsRun) {
  copyTrace(traceOf(1), traces_ + "/helper.hsatrace", [](fb::HeaderT& header) {
    header.parent_pid = std::exchange(header.pid, 1);
    header.start_unix_ns += 60 * kSecond;
  });
  const JobTraces job(traces_);
  ASSERT_EQ(job.processes().size(), 5);
  EXPECT_EQ(job.processes()[2].name, "rank 1 (process 1)");
  EXPECT_EQ(reported("replay", {traces_, "--rank", "1"}).report["dispatches"], 6);
}

TEST_F(JobFolder, EachLineOfADumpSaysWhoseItIs) {
  std::istringstream lines(run(hsareplay({"dump", traces_, "--format", "jsonl", "--range", "0:1"})).out);
  std::vector<int> seen;
  for (std::string line; std::getline(lines, line);) seen.push_back(nlohmann::json::parse(line)["rank"]);
  EXPECT_THAT(seen, ElementsAre(0, 0, 1, 1, 2, 2, 3, 3));
}

TEST_F(JobFolder, DiffComparesRankByRank) {
  EXPECT_EQ(run(hsareplay({"diff", traces_, traces_})).out, "equal: ranks 0-3\n");
  const std::string other = folder_ / "other";
  ASSERT_EQ(recordInto(other, ranks("skip", 3)).status, 0);
  const Result result = run(hsareplay({"diff", traces_, other}));
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("different: rank 2\nonly in " + traces_ + ": rank 3\nequal"));
  EXPECT_EQ(run(hsareplay({"diff", traceOf(1), other})).status, 0);
  EXPECT_EQ(run(hsareplay({"diff", traceOf(2), other})).status, 1);
}

TEST_F(JobFolder, TrimCutsAllRanksAtOneMoment) {
  const std::string late = traceOf(3);
  copyTrace(late, late, [](fb::HeaderT& header) { header.start_unix_ns += 3600 * kSecond; });
  const Result early = run(hsareplay({"trim", traces_, "--to", "30min", "-o", folder_ / "early"}));
  EXPECT_THAT(early.out, HasSubstr("left out, with no event by then: rank 3"));
  EXPECT_EQ(infoOf(folder_ / "early")["dispatches"], 9);
  // The ranks that had ended by then keep their last state.
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--from", "30min", "-o", folder_ / "late"})).status, 0);
  EXPECT_EQ(infoOf(folder_ / "late")["traces"].size(), 4);
  EXPECT_EQ(infoOf(folder_ / "late")["dispatches"], 3);
  EXPECT_EQ(replayOf(folder_ / "late")["verdict"], "ok");
  expectRefusal({"trim", traces_, "--from", "2h", "-o", folder_ / "none"}, "nothing to keep");
  expectRefusal({"trim", traces_, "--range", "5:", "-o", folder_ / "none"},
                "each trace numbers its own events");
  expectRefusal({"trim", traces_, "-o", traces_}, "holds traces already");
}

TEST_F(JobFolder, AnAnonymizedJobKeepsItsRanksAndTheirDistances) {
  const std::string sent = folder_ / "sent";
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--anonymize", "-o", sent})).status, 0);
  const auto distance = [](const JobTraces& job) {
    return job.processes().at(3).header.start_unix_ns - job.processes().at(0).header.start_unix_ns;
  };
  EXPECT_EQ(distance(JobTraces(sent)), distance(JobTraces(traces_)));
  const std::string all = run(hsareplay({"dump", sent, "--format", "jsonl"})).out;
  EXPECT_THAT(all, Not(HasSubstr("forked_ranks")));
  EXPECT_THAT(all, Not(HasSubstr("store_one")));
  EXPECT_EQ(infoOf(sent)["kernels"].size(), 1);
  EXPECT_EQ(replayOf(sent)["verdict"], "ok");
}

TEST_F(JobFolder, ExportWritesAProgramForEachRank) {
  ASSERT_EQ(run(hsareplay({"export", "--cpp", traces_, "-o", folder_ / "programs"})).status, 0);
  EXPECT_EQ(readFile(folder_ / "programs/rank-1.cpp"), run(hsareplay({"export", "--cpp", traceOf(1)})).out);
  expectRefusal({"export", "--cpp", traces_}, "pick one with --rank");
}

TEST_F(JobFolder, ACaseOfASuiteReplaysTheJobOrOneRank) {
  writeFile(folder_ / "job.toml", "trace = 'traces'\ndispatches = 12\n");
  writeFile(folder_ / "rank.toml", "trace = 'traces'\nrank = 1\ndispatches = 3\n");
  EXPECT_THAT(run(hsareplay({"test", folder_.path()})).out, HasSubstr("2 passed, 0 failed"));
}

using KilledJob = ForkedRanksFixture;

TEST_F(KilledJob, RecoverLeavesOnlyTraces) {
  std::vector<pid_t> processes;
  {
    const Running job(recording(ranks("reorder")));
    while (processes.size() < 4) {
      const Result info = run(hsareplay({"info", traces_, "--json"}));
      if (info.status != 0) continue;
      processes.clear();
      const nlohmann::json json = nlohmann::json::parse(info.out);
      for (const nlohmann::json& trace : json.value("traces", nlohmann::json::array()))
        processes.push_back(trace["header"]["pid"]);
    }
    ASSERT_EQ(run(hsareplay({"recover", traces_, "-o", folder_ / "copy"})).status, 0);
    EXPECT_EQ(findTraces(folder_ / "copy").size(), 4);
    ::kill(job.pid(), SIGSTOP);
  }
  std::ranges::for_each(processes, awaitDeath);
  const Result result = run(hsareplay({"recover", traces_}));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("the last events of 4 came from ring files\nsend the folder " + traces_));
  EXPECT_EQ(std::distance(fs::directory_iterator(traces_), {}), 4);
}

}  // namespace
}  // namespace hsareplay::test
