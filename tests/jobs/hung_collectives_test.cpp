// An MPI job with collectives, on real HIP and ROCr, is ended in a hang that rank 2 has caused.
#include <fstream>

#include "tests/integration/rocr_fixture.h"
#include "trace/format/job_traces.h"

namespace hsareplay::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class CollectiveJob : public RocrFixture {
 protected:
  // With --enable-recovery, the others go on when a rank has died.
  Strings job(const std::string& mistake) const {
    return Strings{"env", "STAND_IN_RCCL_FOLDER=" + std::string(folder_.path())} + mpirun() +
           (mistake == "die" ? Strings{"--enable-recovery"} : Strings{}) +
           Strings{built("tests/jobs/collective_job_" + version_), client("kernel.hsaco"), mistake};
  }
  Result recordJob(const std::string& mistake) const {
    const Strings options = mistake == "none" ? Strings{} : Strings{"--hang-timeout", "1500ms"};
    return run(
        onLoopback(recordingWith(options, job(mistake), {"SIMKFD_GPUS=2", "SIMKFD_ENDLESS_GRID=666"})));
  }
  static nlohmann::json diagnosisOf(const std::string& folder) {
    return nlohmann::json::parse(run(hsareplay({"diagnose", folder, "--json"})).out);
  }
  std::string traceOf(std::uint32_t rank) const { return JobTraces(traces_, {.rank = rank}).one().path; }
};

struct Mistake {
  std::string name;
  std::string version;
  std::string kind;
  std::string headline;  // A regular expression.
};

class HungCollectives : public CollectiveJob, public ::testing::WithParamInterface<Mistake> {
 protected:
  void SetUp() override { useVersion(GetParam().version); }

  static void expectCause(const nlohmann::json& report) {
    EXPECT_EQ(report["verdict"], "hang");
    EXPECT_EQ(report["job"]["kind"], GetParam().kind);
    EXPECT_EQ(report["job"]["ranks_at_fault"], nlohmann::json::array({2}));
    EXPECT_THAT(report["headline"].get<std::string>(), ContainsRegex(GetParam().headline));
  }
};

TEST_P(HungCollectives, NameRankTwoAndItsMistakeFromTheTracesAndInTheirReplay) {
  const Result recorded = recordJob(GetParam().name);
  ASSERT_EQ(recorded.status, 124) << recorded;
  const Result text = run(hsareplay({"diagnose", traces_}));
  SCOPED_TRACE(text.out);
  EXPECT_EQ(text.status, 1);
  std::string top = text.out.substr(0, text.out.find('\n', text.out.find('\n', text.out.find('\n') + 1) + 1));
  std::ranges::replace(top, '\n', ' ');
  EXPECT_THAT(top, ContainsRegex(GetParam().headline));
  EXPECT_THAT(text.out,
              ContainsRegex("others +ranks 0, 1 and 3 wait in hipStreamSynchronize.* at collective_job.cpp"));
  EXPECT_LE(std::ranges::count(text.out, '\n'), 24);
  expectCause(diagnosisOf(traces_));
  expectCause(replayOf(traces_));
}

INSTANTIATE_TEST_SUITE_P(
    , HungCollectives,
    ::testing::Values(Mistake{"skip", "52", "skipped", "rank 2 of 4 skipped a collective, ncclAllReduce"},
                      Mistake{"reorder", "63", "order", "rank 2 of 4 calls collectives in another order"},
                      Mistake{"size", "52", "size", "rank 2 of 4 calls ncclAllReduce with another size"},
                      Mistake{"endless", "63", "process",
                              "kernel reverse, .* never finishes.*, on rank 2 of 4"},
                      Mistake{"die", "52", "died", "rank 2 of 4 died"}),
    [](const auto& info) { return info.param.name; });

TEST_F(CollectiveJob, AHealthyOneHasNoFindingAndItsCallsSurviveEveryEdit) {
  const Result recorded = recordJob("none");
  ASSERT_EQ(recorded.status, 0) << recorded;
  const nlohmann::json report = diagnosisOf(traces_);
  EXPECT_EQ(report["verdict"], "ok");
  EXPECT_EQ(report["job"]["kind"], "none");
  EXPECT_EQ(report["job"]["world_size"], 4);

  const auto callsIn = [](const std::string& trace) {
    std::string calls;
    std::istringstream lines(run(hsareplay({"dump", trace})).out);
    for (std::string line; std::getline(lines, line);) {
      if (const std::size_t start = line.find("begins: nccl"); start != std::string::npos)
        calls += line.substr(start, line.rfind(", from ") - start) + '\n';
    }
    return calls;
  };
  const std::string calls = callsIn(traceOf(3));
  EXPECT_THAT(calls,
              ContainsRegex(
                  "ncclAllReduce.24 x float32, sum., call 3: collective 1 of .*, as rank 1 of 2, stream 1"));
  EXPECT_THAT(calls, ContainsRegex("ncclSend.4 x float32, to 0., call 4: message 1 of .*, as rank 3 of 4"));
  EXPECT_THAT(calls, HasSubstr("ncclGroupEnd(stream 1), for call 4"));

  const std::string edited = folder_ / "edited.hsatrace";
  const std::string lines = run(hsareplay({"dump", traceOf(3), "--format", "jsonl"})).out;
  EXPECT_THAT(lines, HasSubstr(R"("rank":3,"size":4,"sequence":2,"count":1024,"datatype":7,"reduction":0)"));
  std::ofstream(folder_ / "lines") << lines;
  ASSERT_EQ(run(hsareplay({"assemble", folder_ / "lines", "-o", edited})).status, 0);
  EXPECT_EQ(callsIn(edited), calls);
  const std::string anonymized = folder_ / "anonymized.hsatrace";
  ASSERT_EQ(run(hsareplay({"trim", traceOf(3), "--anonymize", "-o", anonymized})).status, 0);
  EXPECT_EQ(callsIn(anonymized), calls);
  const std::string trimmed = folder_ / "trimmed.hsatrace";
  ASSERT_EQ(run(hsareplay({"trim", traceOf(3), "--range",
                           std::to_string(std::ranges::count(lines, '\n') - 10) + ':', "-o", trimmed}))
                .status,
            0);
  EXPECT_THAT(callsIn(trimmed), ContainsRegex("ncclBroadcast.*collective 7 of .*, as rank 3 of 4"));
}

TEST_F(CollectiveJob, ARankInMpiShowsItsStackAndLastKernelAlsoOnThePage) {
  ASSERT_EQ(recordJob("absent").status, 124);
  const std::string page = folder_ / "page.html";
  const Result text = run(hsareplay({"diagnose", traces_, "--html", page}));
  EXPECT_THAT(text.out, HasSubstr("Hang: rank 2 of 4 skipped a collective and has not called ncclAllReduce"));
  EXPECT_THAT(text.out, ContainsRegex("stack +MPI_Barrier, from Model::step at collective_job.cpp"));
  EXPECT_THAT(text.out, HasSubstr("kernel reverse, launched at collective_job.cpp"));
  EXPECT_THAT(readFile(page), HasSubstr(R"(<a class="silent fault" href="#process-2")"));
  EXPECT_THAT(readFile(page), HasSubstr(R"(<details class="process" id="process-2">)"));

  std::filesystem::remove(traceOf(2));
  const nlohmann::json report = diagnosisOf(traces_);
  EXPECT_EQ(report["job"]["kind"], "no_trace");
  EXPECT_EQ(report["job"]["missing_ranks"], nlohmann::json::array({2}));
}

TEST_F(CollectiveJob, ALiveRunOnTheMockNamesTheSameCause) {
  const std::string report = folder_ / "report.json";
  const Result result = run(onLoopback(
      hsareplay({"run", "--time-limit", "60s", "--gpus", "4", "--report", report, "--"}) + job("reorder")));
  const nlohmann::json found = nlohmann::json::parse(readFile(report));
  EXPECT_EQ(found["job"]["kind"], "order") << result;
  EXPECT_EQ(found["job"]["ranks_at_fault"], nlohmann::json::array({2}));
}

// ctypes looks for a name with dlsym.
TEST(RcclWrappers, AreNotFoundByAProgramThatLooksForRccl) {
  const std::string script =
      "import ctypes; own = ctypes.CDLL(None); "
      "print(hasattr(own, 'hsareplay_spans_collectives'), hasattr(own, 'ncclAllReduce'))";
  const Result result = run({"env", "LD_PRELOAD=" + built("lib/hsareplay/libhsareplay-spans.so"),
                             "/usr/bin/python3", "-c", script});
  EXPECT_EQ(result.out, "True False\n") << result;
}

class RanksWithoutSpans : public RocrFixture {
 protected:
  static Strings ranks(const std::string& form) {
    return {built("tests/jobs/forked_ranks"), client("kernel.hsaco"), "4", form, "2"};
  }
};

TEST_F(RanksWithoutSpans, TheOneThatWaitsOnAnotherQueueIsNamedInTheFolder) {
  ASSERT_EQ(run(recordingWith({"--hang-timeout", "1s"}, ranks("reorder"))).status, 124);
  const Result text = run(hsareplay({"diagnose", traces_}));
  EXPECT_THAT(text.out, HasSubstr("Hang: rank 2 of 4 is stuck unlike the rest (inferred)."));
  EXPECT_THAT(text.out,
              HasSubstr("it waits for work on queue#1, while each of 3 others waits for work on queue#0"));
}

TEST_F(RanksWithoutSpans, ThatOneIsNamedInALiveRun) {
  const Result result = run(hsareplay({"run", "--seed", "1", "--"}) + ranks("reorder"));
  EXPECT_THAT(result.err, HasSubstr("Hang: rank 2 of 4 is stuck unlike the rest (inferred).")) << result;
}

}  // namespace
}  // namespace hsareplay::test
