// The capture library without memory, and with very large transfers.
#include <filesystem>

#include "tests/integration/rocr_fixture.h"
#include "trace/format/contents.h"

namespace hsareplay::test {
namespace {

using ::testing::HasSubstr;

class CaptureLimits : public RocrFixture {
 protected:
  static Strings limits(const Strings& arguments) {
    return Strings{built("tests/production/capture_limits"), client("kernel.hsaco")} + arguments;
  }

  // The program checks in each of its runs that every call had its effect once.
  void expectStarvedProgramsRunOn(const Strings& variables) const {
    const Result result = run(recordingWith({"--with", "code,kernargs,data", "--kernel-times"},
                                            limits({"starve", "3"}), variables));
    ASSERT_EQ(result.status, 0) << result;
    const auto count = [&](std::string_view text) {
      int times = 0;
      for (std::size_t at = 0; (at = result.err.find(text, at)) != std::string::npos; ++at) ++times;
      return times;
    };
    const int stopped = count("stopped, because the capture library ran out of memory; the program runs on");
    EXPECT_GT(stopped, 10);
    EXPECT_EQ(stopped + count("this process is not recorded"),
              std::stoi(result.out.substr(result.out.rfind(' '))))
        << result;

    int saySo = 0;
    for (const auto& file : std::filesystem::directory_iterator(traces_)) {
      const Summary summary = summarize(TraceSource::open(file.path()));
      if (summary.ending && summary.ending->message == "the capture library ran out of memory") ++saySo;
    }
    EXPECT_EQ(saySo, stopped);
  }
};

TEST_F(CaptureLimits, WithoutMemoryRecordingStopsAndTheProgramRunsOn) { expectStarvedProgramsRunOn({}); }

TEST_F(CaptureLimits, WithoutMemoryAProgramUnderAToolRunsOn) {
  expectStarvedProgramsRunOn({"HSA_TOOLS_LIB=" + client("libintercepting_tool.so")});
}

TEST_F(CaptureLimits, ATransferOfOver2GiBIsRecordedWholeWithLittleMemory) {
  const Result result = run(recordingWith({"--with", "data"}, limits({"huge_copy"})));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_GT(std::stoul(result.out), 0);
  EXPECT_LE(std::stoul(result.out), 4 << 20);

  ContentStore store(fb::Contents::Data);
  Word recorded = 0;
  ContentHash last{};
  for (const OwnedEvent& event : recordedEvents()) {
    store.observe(event.view());
    if (const auto* content = factOf<fb::Content>(event.view())) {
      EXPECT_EQ(content->offset(), recorded);
      recorded += content->size();
      last = ContentStore::hashIn(content->hash());
    }
  }
  EXPECT_EQ(recorded, (Word{2} << 30) + 4096);
  ASSERT_NE(store.find(last), nullptr);
  EXPECT_EQ(store.find(last)->back(), 'z');
}

TEST_F(CaptureLimits, ReplayPutsThePartsOfATransferTogether) {
  recordWith({"--with", "code,kernargs,data"}, limits({"round_trip"}));
  const Result result =
      run(onRocr(hsareplay({"replay", traces_, "--backend", "rocr", "--kernels", "recorded"})));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("copies to the host that brought the recorded bytes: 1"));
}

}  // namespace
}  // namespace hsareplay::test
