// What the commands that read a trace make of its results.
#include <filesystem>

#include "tests/playback_verbs/stepper_fixture.h"
#include "trace/format/detail.h"
#include "trace/format/trace_tail.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class ResultsDetails : public StepperFixture {
 protected:
  static std::string dumpOf(const std::string& trace, const std::string& format = "text") {
    return run(hsareplay({"dump", trace, "--format", format})).out;
  }

  const std::string copy_ = folder_ / "copy.hsatrace";
};

TEST_F(ResultsDetails, InfoListsThemAndDumpShowsThem) {
  recordSteps();
  EXPECT_EQ(infoOf(traces_)["contents"], nlohmann::json::array({"results"}));
  EXPECT_THAT(run(hsareplay({"info", traces_})).out, HasSubstr("contents    results\n"));
  EXPECT_THAT(
      dumpOf(traces_),
      AllOf(ContainsRegex(
                R"(work#1: kernel "store_one", grid 1, work-group 1, as queue#0\[0\], given buffer#[0-9])"),
            ContainsRegex("buffer#[0-9]+: [0-9]+ bytes"), HasSubstr("work#2: download of 4 bytes"),
            HasSubstr("results of work#2: 4 downloaded bytes"), Not(HasSubstr("detail "))));
}

TEST_F(ResultsDetails, DumpAndAssembleKeepEveryField) {
  fb::WorkT work;
  work.number = 1;
  work.kind = fb::WorkKind::Upload;
  work.stream = -2;
  work.shape = {16, 2, 1};
  work.pointers = {0, 3, 8, 0, 1, 0, 0, 3};
  work.values = ~Word{0};
  work.sent = {1, 2, 255};
  fb::MemoryBufferT buffer;
  buffer.number = 3;
  buffer.name = "table";
  buffer.host_visible = true;
  fb::ContentT content;
  content.kind = fb::Contents::Results;
  content.form = fb::ResultForm::LateChanges;
  content.work = 1;
  content.buffer = 3;
  content.size = 24;
  content.relocations = {8, 3};
  fb::WorkUpdateT update;
  update.work = 1;
  update.source_changed = true;
  TraceBuilder builder;
  for (const Buffer& detail : {packDetail(buffer), packDetail(work), packDetail(content), packDetail(update)})
    builder.add(Kind::Detail, FunctionId::None, {}, detail);
  const std::string path = folder_ / "details.hsatrace";
  writeFile(path, textOf(encodeTrace(builder.events(), endingWith(fb::Reason::Exited))));

  EXPECT_THAT(dumpOf(path),
              AllOf(HasSubstr(R"(the variable "table", visible to the host)"),
                    HasSubstr("upload of 16x2 bytes"), HasSubstr("given buffer#3+8, the end of buffer#3"),
                    HasSubstr("24 bytes of late changes to buffer#3, with 1 address"),
                    HasSubstr("its source changed")));
  const std::string lines = dumpOf(path, "jsonl");
  EXPECT_THAT(lines, Not(HasSubstr(R"("raw")")));
  writeFile(folder_ / "lines.jsonl", lines);
  ASSERT_EQ(run(hsareplay({"assemble", folder_ / "lines.jsonl", "-o", copy_})).status, 0);
  EXPECT_TRUE(readEvents(TraceSource::open(copy_)) == builder.events());
}

TEST_F(ResultsDetails, AnAssembledTraceStillPlaysBack) {
  recordSteps({"--with", "kernargs,data"});
  writeFile(folder_ / "lines.jsonl", dumpOf(traces_, "jsonl"));
  ASSERT_EQ(run(hsareplay({"assemble", folder_ / "lines.jsonl", "-o", copy_})).status, 0);
  EXPECT_EQ(runFreely({"--from", copy_}, stepper()).out, kSteps);
}

TEST_F(ResultsDetails, TheAnonymizerRemovesThemAll) {
  recordSteps({"--with", "kernargs,data"});
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--anonymize", "-o", copy_})).status, 0);
  EXPECT_EQ(infoOf(copy_)["contents"], nlohmann::json::array());
  const std::string before = dumpOf(traces_, "jsonl");
  const std::string after = dumpOf(copy_, "jsonl");
  for (const char* word : {R"("Work")", R"("MemoryBuffer")", R"("Content")", R"("Blob")", "store_one"}) {
    EXPECT_THAT(before, HasSubstr(word));
    EXPECT_THAT(after, Not(HasSubstr(word)));
  }
  EXPECT_EQ(replayOf(copy_)["verdict"], "ok");
}

TEST_F(ResultsDetails, ATraceWithoutItsEndPlaysBackAsFarAsItGoes) {
  recordSteps();
  const std::vector<OwnedEvent> events = recordedEvents();
  const auto fifth = std::ranges::find_if(events, [](const OwnedEvent& event) {
    const auto* work = factOf<fb::Work>(event.view());
    return work != nullptr && work->number() == 5;
  });
  ASSERT_NE(fifth, events.end());
  const auto place = fifth - events.begin();
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--range", ':' + std::to_string(place - 1), "-o", copy_})).status,
            0);
  EXPECT_EQ(runFreely({"--from", copy_}, stepper({"10"})).out, "7\n14\n");
  EXPECT_THAT(runFreely({"--from", copy_}, stepper()).report.dump(),
              HasSubstr("The recording stops before the program's end"));

  const std::string rest = folder_ / "rest.hsatrace";
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--range", std::to_string(place + 1) + ':', "-o", rest})).status,
            0);
  EXPECT_EQ(replayOf(rest)["verdict"], "ok");
}

TEST_F(ResultsDetails, KeepLastWarnsAndItsTracePlaysBackWhileItIsWhole) {
  EXPECT_THAT(recordResults(stepper(), {}, {"--keep-last", "16M"}).err,
              HasSubstr("once --keep-last has dropped"));
  EXPECT_EQ(playBack(stepper()).out, kSteps);
}

TEST_F(ResultsDetails, DiffReplayAndExportPassOverThem) {
  const std::string plain = folder_ / "plain";
  run(recording(stepper(), {"SIMKFD_HOST_KERNELS=" + built("tests/playback_verbs/libstepper_kernels.so")}));
  std::filesystem::rename(traces_, plain);
  recordSteps({"--with", "code,kernargs,data"});

  const Result difference = run(hsareplay({"diff", plain, traces_}));
  EXPECT_EQ(difference.status, 0) << difference;
  const nlohmann::json replayed = replayOf(traces_);
  EXPECT_EQ(replayed["verdict"], "ok");
  EXPECT_EQ(replayed["dispatches"], 3);
  const Result recorded = run(hsareplay({"replay", traces_, "--kernels", "recorded"}));
  EXPECT_THAT(recorded.out, Not(HasSubstr("skipped"))) << recorded;
  const Result exported = run(hsareplay({"export", "--cpp", traces_}));
  EXPECT_EQ(exported.status, 0) << exported;
  EXPECT_THAT(exported.out, HasSubstr("hsa_amd_memory_async_copy"));
}

TEST_F(ResultsDetails, MinimizeDropsThem) {
  recordSteps();
  const Result result = run(hsareplay({"minimize", traces_, "--fault", "stall-queue", "-o", copy_}));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(infoOf(copy_)["contents"], nlohmann::json::array());
  EXPECT_THAT(dumpOf(copy_), AllOf(Not(HasSubstr("work#")), Not(HasSubstr("buffer#"))));
}

TEST(TraceTail, HasTheLastEventsAndTheEndingEvenIfTheFileIsCutOff) {
  TraceBuilder builder;
  for (Word handle = 1; handle <= 200; ++handle) builder.createSignal(handle, 0);
  Buffer bytes = encodeTrace(builder.events(), endingWith(fb::Reason::Exited, 3), 2);
  const TraceSource tail = tailOf(TraceSource::fromBytes("whole", bytes), 1000);
  const std::vector<OwnedEvent> events = readEvents(tail);
  ASSERT_THAT(events.size(), AllOf(::testing::Gt(0), ::testing::Lt(100)));
  EXPECT_TRUE(std::ranges::equal(events, std::span(builder.events()).last(events.size())));
  EXPECT_EQ(TraceReader(tail).skipToEnding().value_or(fb::EndingT{}).status, 3);

  bytes.pop_back();
  const TraceSource cut = tailOf(TraceSource::fromBytes("cut", bytes), 1000);
  EXPECT_EQ(readEvents(cut).back(), builder.events().back());
  EXPECT_FALSE(TraceReader(cut).skipToEnding());
}

}  // namespace
}  // namespace hsareplay::test
