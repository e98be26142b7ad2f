// dump, assemble and diff.
#include <filesystem>
#include <regex>
#include <sstream>
#include <utility>
#include <vector>

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class TextForm : public RocrFixture {
 protected:
  static std::string dumped(const std::string& trace) {
    return run(hsareplay({"dump", trace, "--format", "jsonl"})).out;
  }
  Result assembled(const std::string& text) const {
    writeFile(folder_ / "text.jsonl", text);
    return run(hsareplay({"assemble", folder_ / "text.jsonl", "-o", copy_}));
  }
  static std::string edited(const std::string& text, const std::string& pattern, const std::string& now) {
    std::string result;
    std::istringstream lines(text);
    const std::regex regex(pattern);
    bool isDone = false;
    for (std::string line; std::getline(lines, line); result += line + '\n') {
      if (isDone || line.size() > 1000 || !std::regex_search(line, regex)) continue;
      line = std::regex_replace(line, regex, now);
      isDone = true;
    }
    EXPECT_TRUE(isDone) << pattern;
    return result;
  }

  // A trace is always assembled in the current format.
  static std::string inCurrentFormat(const std::string& text) {
    return edited(text, R"("format_version":[0-9]+)",
                  R"("format_version":)" + std::to_string(kFormatVersion));
  }

  // Returns how many lines needed their raw form.
  std::ptrdiff_t expectNothingIsLost(const std::string& trace) const {
    const std::string text = dumped(trace);
    const Result result = assembled(text);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_TRUE(readEvents(TraceSource::open(copy_)) == readEvents(TraceSource::open(findOneTrace(trace))));
    EXPECT_TRUE(dumped(copy_) == inCurrentFormat(text));
    std::ptrdiff_t raw = 0;
    for (std::size_t at = 0; (at = text.find(R"("raw":)", at + 1)) != std::string::npos;) ++raw;
    return raw;
  }

  const std::string copy_ = folder_ / "copy.hsatrace";
};

TEST_F(TextForm, EveryFixtureComesBackWithTheSameEventsAndDigest) {
  int traces = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(HSAREPLAY_SOURCE_DIR "/fixtures")) {
    if (entry.path().extension() != kTraceSuffix) continue;
    SCOPED_TRACE(entry.path());
    ++traces;
    EXPECT_EQ(expectNothingIsLost(entry.path()), 0);
    EXPECT_EQ(replayOf(copy_, 3)["digest"], replayOf(entry.path(), 3)["digest"]);
  }
  EXPECT_GT(traces, 8);
}

TEST_F(TextForm, ContentsAToolAndACheckpointComeBack) {
  recordWith({"--with", "code,kernargs,data", "--kernel-times"}, job("secret", "text"),
             {"HSA_TOOLS_LIB=" + client("libintercepting_tool.so")});
  EXPECT_EQ(expectNothingIsLost(traces_), 0);
  ASSERT_EQ(run(hsareplay({"trim", traces_, "--range", "300:", "-o", folder_ / "end.hsatrace"})).status, 0);
  EXPECT_EQ(expectNothingIsLost(folder_ / "end.hsatrace"), 0);
}

TEST_F(TextForm, WhatJsonCannotSayIsKeptRawAndCannotBeEditedByHalves) {
  fb::ThreadStartT start;
  start.name = "caf\xe9";
  TraceBuilder builder;
  builder.add(Kind::Detail, FunctionId::None, {}, packDetail(start))
      .call(FunctionId::hsa_signal_create, {1, 0, 0, 77}, 0, 5);
  writeFile(folder_ / "odd.hsatrace", textOf(encodeTrace(builder.events(), {})));
  EXPECT_EQ(expectNothingIsLost(folder_ / "odd.hsatrace"), 2);
  EXPECT_THAT(assembled(edited(dumped(copy_), "caf", "tea")).err,
              HasSubstr(R"(:2: "fact" disagrees with "raw")"));
}

TEST_F(TextForm, AByteOrderMarkCrlfAndBlankLinesChangeNothing) {
  const std::string text = dumped(HSAREPLAY_FORMAT_1_TRACE);
  std::string untidy = "\ufeff";
  for (const char c : text) untidy += c == '\n' ? "\r\n \r\n" : std::string(1, c);
  ASSERT_EQ(assembled(untidy).status, 0);
  EXPECT_TRUE(dumped(copy_) == inCurrentFormat(text));
}

TEST_F(TextForm, AMistakeHasItsFileLineAndCauseAndLeavesTheOldTrace) {
  writeFile(copy_, "older");
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"kind":"enter",)", "it is not JSON"},
           {"[]", "it should be an object"},
           {R"({"kind":"entry"})", "kind: \"entry\" is not one of enter"},
           {R"({"kind":"enter","function":"hsa_innit"})",
            "function: hsa_innit is unknown; the nearest are hsa_init"},
           {R"({"kind":"enter","function":"hsa_signal_destroy","args":{}})", "args: \"signal\" is missing"},
           {R"({"kind":"enter","function":"hsa_init","args":{"fast":1}})", "args: unknown key \"fast\""},
           {R"({"kind":"return","function":"hsa_init","result":0})",
            "hsa_init returns, but thread 0 is in no call"},
           {R"({"kind":"sweep","time":1.5})", "time: 1.5 is not a whole number"},
           {R"({"kind":"sweep","thread":-1})", "thread: -1 does not fit"},
           {R"({"kind":"sweep","time":1,"time":2})", "\"time\" is given twice"},
           {R"({"kind":"packet","queue":1,"index":0,"header":2,"grid":[1,2]})", "grid: it should have 3"},
           {R"({"kind":"detail","fact_type":"Module","fact":{"nmae":""}})", "fact: unknown key \"nmae\""},
           {R"({"kind":"header"})", "there is a header already"}}) {
    const Result result = assembled("{\"kind\":\"header\"}\n\n" + line);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(folder_ / "text.jsonl:3: " + cause));
  }
  EXPECT_THAT(assembled("").err, HasSubstr("there is no header"));
  EXPECT_EQ(readFile(copy_), "older");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 2);
}

class Diffs : public TextForm, public ::testing::WithParamInterface<std::string> {
  void SetUp() override { useVersion(GetParam()); }
};

TEST_P(Diffs, RecordingsOfOneProgramAreEqualAndAnEditIsPointedAt) {
  const std::string first = folder_ / "first";
  record({hipClient("hip_streams")});
  std::filesystem::rename(traces_, first);
  const auto diff = [&](const std::string& second) { return run(hsareplay({"diff", first, second})); };
  for (const char* launches : {"100", "100", "101"}) {
    std::filesystem::remove_all(traces_);
    record({hipClient("hip_streams"), launches});
    const Result result = diff(traces_);
    EXPECT_EQ(result.status, launches == std::string("100") ? 0 : 1) << result;
  }
  const std::string text = dumped(first);
  ASSERT_EQ(assembled(edited(text, R"("grid":\[1024,)", R"("grid":[2048,)")).status, 0);
  EXPECT_THAT(diff(copy_).out, AllOf(HasSubstr("scale"), HasSubstr("grid: 1024, 1, 1 became 2048, 1, 1")));
  ASSERT_EQ(assembled(edited(text, R"("initial_value":0)", R"("initial_value":9)")).status, 0);
  EXPECT_THAT(diff(copy_).out, HasSubstr("initial_value: 0 became 9"));
}

INSTANTIATE_TEST_SUITE_P(, Diffs, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
