// Processes share memory and signals on the mock, their traces say so, and replay pairs them again.
#include <filesystem>
#include <sstream>

#include "tests/integration/mock_fixture.h"
#include "trace/format/job_traces.h"

namespace hsareplay::test {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

class Sharing : public MockFixture {
 protected:
  static Strings program(const std::string& mode) {
    return Strings{"env", mode == "handler" ? "HSA_ENABLE_INTERRUPT=0" : "HSA_ENABLE_INTERRUPT=1",
                   built("tests/jobs/sharing"), mode, client("kernel.hsaco")};
  }

  void recordOnMock(const std::string& mode) const {
    const Outcome outcome =
        runFreely({"--abi", "6.3"}, hsareplay({"record", "-o", traces_, "--"}) + program(mode));
    ASSERT_EQ(outcome.status, 0) << outcome;
    ASSERT_THAT(outcome.out, EndsWith("ok\n"));
  }

  void recordHang(const std::string& mode) const {
    const Result result =
        run(recordingWith({"--hang-timeout", "1s"}, program(mode), {"SIMKFD_ENDLESS_GRID=1"}));
    ASSERT_EQ(result.status, 124) << result;
  }

  // The parent imports. Process ids can wrap around, so they do not say which it is.
  std::string traceOf(bool ofOwner) const {
    const JobTraces job(traces_, {});
    const auto& processes = job.processes();
    const bool firstIsOwner = processes.at(0).header.parent_pid == processes.at(1).header.pid;
    return processes.at(firstIsOwner == ofOwner ? 0 : 1).path;
  }

  void expectTogetherOk(const std::string& folder, int seeds) const {
    for (int seed = 0; seed < seeds; ++seed) {
      const Outcome outcome = reported("replay", {folder, "--seed", std::to_string(seed)});
      ASSERT_EQ(outcome.report["verdict"], "ok") << outcome;
      EXPECT_THAT(outcome.out, Not(HasSubstr("stand-ins")));
      EXPECT_THAT(outcome.out, Not(HasSubstr("replay stored itself")));
    }
  }

  // Rewrites each line of the trace's JSON form.
  void edit(const std::string& trace, const std::function<void(nlohmann::json&)>& change) const {
    std::istringstream lines(run(hsareplay({"dump", trace, "--format", "jsonl"})).out);
    std::string edited;
    for (std::string line; std::getline(lines, line);) {
      nlohmann::json event = nlohmann::json::parse(line);
      change(event);
      if (!event.is_null()) edited += event.dump() + '\n';
    }
    writeFile(folder_ / "edited.jsonl", edited);
    std::filesystem::remove(trace);
    const Result result = run(hsareplay({"assemble", folder_ / "edited.jsonl", "-o", trace}));
    ASSERT_EQ(result.status, 0) << result;
  }

  static std::vector<TracedShare> sharesAtEndOf(const std::string& trace) {
    return summarize(TraceSource::open(trace)).state.shares();
  }
};

class SharingMode : public Sharing, public ::testing::WithParamInterface<std::string> {};

TEST_P(SharingMode, WorksFreelyAndReplaysAloneAndTogether) {
  ASSERT_NO_FATAL_FAILURE(recordOnMock(GetParam()));
  for (const bool ofOwner : {true, false}) EXPECT_EQ(replayOf(traceOf(ofOwner), 1)["verdict"], "ok");
  EXPECT_THAT(replayOf(traceOf(false))["notes"].dump(), HasSubstr("which got stand-ins"));
  // The strategies take turns by seed, and one of them has threads nap.
  expectTogetherOk(traces_, GetParam() == "signals" ? 12 : 2);
}

TEST_P(SharingMode, RepeatsUnderASeed) {
  const Outcome first = runSeeded({"--abi", "6.3"}, program(GetParam()));
  ASSERT_EQ(first.status, 0) << first;
  EXPECT_EQ(first.report["controlled"], true) << first;
  const Outcome second = runSeeded({"--abi", "6.3"}, program(GetParam()));
  EXPECT_EQ(second.report["digest"], first.report["digest"]);
  EXPECT_EQ(second.out, first.out);
}

INSTANTIATE_TEST_SUITE_P(, SharingMode,
                         ::testing::Values("memory", "signals", "handler", "descriptors", "many", "kernel"),
                         [](const auto& info) { return info.param; });

TEST_F(Sharing, WorksWithoutASupervisor) {
  const Result result = run(Strings{"env", "LD_LIBRARY_PATH=" + built("lib/hsareplay")} + program("signals"));
  EXPECT_EQ(result.out, "ok\n") << result;
}

TEST_F(Sharing, TracesPairByKeyAlsoWhenAnonymizedOrCut) {
  ASSERT_NO_FATAL_FAILURE(recordOnMock("kernel"));
  const std::vector<TracedShare> owned = sharesAtEndOf(traceOf(true));
  const std::vector<TracedShare> attached = sharesAtEndOf(traceOf(false));
  ASSERT_EQ(owned.size(), 1);
  ASSERT_EQ(attached.size(), 1);
  EXPECT_EQ(owned[0].key, attached[0].key);
  EXPECT_TRUE(owned[0].isOwner && !attached[0].isOwner && attached[0].signal != 0);

  const std::string cut = folder_ / "cut.hsatrace";
  const std::string last = std::to_string(infoOf(traceOf(true))["events"].get<int>() - 2);
  ASSERT_EQ(run(hsareplay({"trim", traceOf(true), "--range", last + ':', "-o", cut})).status, 0);
  EXPECT_EQ(sharesAtEndOf(cut).at(0).key, owned[0].key);
  EXPECT_EQ(replayOf(cut)["verdict"], "ok");

  const std::string anonymous = folder_ / "anonymous";
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--anonymize", "-o", anonymous})).status, 0);
  EXPECT_NE(sharesAtEndOf(findTraces(anonymous).at(0)).at(0).key, owned[0].key);
  expectTogetherOk(anonymous, 1);
}

TEST_F(Sharing, AWriteThatAPeerNoLongerMakesIsNotFaked) {
  ASSERT_NO_FATAL_FAILURE(recordOnMock("handler"));
  edit(traceOf(true), [](nlohmann::json& event) {
    if (event.value("function", "") == "hsa_signal_store_screlease") event = nullptr;
  });
  EXPECT_EQ(replayOf(traces_)["verdict"], "hang");
  EXPECT_EQ(replayOf(traceOf(false))["verdict"], "ok");
}

// Like those of format 1.
TEST_F(Sharing, TracesWithoutNamesReplayAsIfAlone) {
  ASSERT_NO_FATAL_FAILURE(recordOnMock("signals"));
  for (const std::string& trace : findTraces(traces_)) {
    edit(trace, [](nlohmann::json& event) {
      if (event.contains("outputs")) event["outputs"].erase("shared_as");
    });
  }
  const Outcome outcome = reported("replay", {traces_});
  EXPECT_EQ(outcome.report["verdict"], "ok") << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("stand-ins"));
}

TEST_F(Sharing, ClocksThatDifferALittleDoNotStallAReplay) {
  ASSERT_NO_FATAL_FAILURE(recordOnMock("kernel"));
  edit(traceOf(true), [](nlohmann::json& line) {
    nlohmann::json& header = line.contains("header") && line["header"].is_object() ? line["header"] : line;
    if (header.contains("start_monotonic_ns"))
      header["start_monotonic_ns"] = header["start_monotonic_ns"].get<Word>() + 50'000'000;
  });
  EXPECT_EQ(replayOf(traces_)["verdict"], "ok");
}

TEST_F(Sharing, ALiveDeadlockIsAHangOnASharedSignal) {
  const Outcome outcome = runSeeded({}, program("deadlock"));
  EXPECT_EQ(outcome.report["verdict"], "hang") << outcome;
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr("shared"));
}

TEST_F(Sharing, ARecordedDeadlockHangsAloneAndTogether) {
  ASSERT_NO_FATAL_FAILURE(recordHang("deadlock"));
  const Outcome alone = reported("replay", {traceOf(false)});
  EXPECT_EQ(alone.report["verdict"], "hang") << alone;
  EXPECT_THAT(alone.out, HasSubstr("another process"));
  const Outcome together = reported("replay", {traces_});
  EXPECT_EQ(together.report["verdict"], "hang") << together;
  for (const nlohmann::json& process : together.report["processes"]) EXPECT_EQ(process["verdict"], "hang");
}

TEST_F(Sharing, APeersEndlessKernelHangsTheReplay) {
  ASSERT_NO_FATAL_FAILURE(recordHang("kernel"));
  const Outcome together = reported("replay", {traces_});
  EXPECT_EQ(together.report["verdict"], "hang") << together;
}

TEST_F(Sharing, WhatRealRocrRecordedReplaysTogetherAndAloneOnRocr) {
  ASSERT_NO_FATAL_FAILURE(record(program("signals")));
  expectTogetherOk(traces_, 2);
  const Result result = run(onRocr(hsareplay({"replay", traceOf(false), "--backend", "rocr"})));
  EXPECT_EQ(result.status, 0) << result;
}

TEST_F(Sharing, ExportLeavesOutMemoryThatNobodyImportsAndRefusesImports) {
  ASSERT_NO_FATAL_FAILURE(recordOnMock("memory"));
  EXPECT_EQ(run(hsareplay({"export", traceOf(true), "--cpp", "-o", folder_ / "owner.cpp"})).status, 0);
  const Result result = run(hsareplay({"export", traceOf(false), "--cpp", "-o", folder_ / "importer.cpp"}));
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("hsa_amd_ipc_memory_attach, so this process depends on another one"));
}

class HipSharing : public Sharing, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { useVersion(GetParam()); }
};

TEST_P(HipSharing, RanksPassMessagesThroughFourGpusOnTheMock) {
  const Result result =
      run(onLoopback(hsareplay({"run", "--gpus", "4", "--abi", version_ == "52" ? "5.2" : "6.3", "--"}) +
                     hsareplay({"record", "-o", traces_, "--"}) + mpirun() +
                     Strings{built("tests/jobs/hip_ring_" + version_)}));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("rank 3 ok"));
  expectTogetherOk(traces_, 1);
}

INSTANTIATE_TEST_SUITE_P(, HipSharing, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
