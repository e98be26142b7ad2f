// The command line, good and bad.
#include <sys/stat.h>

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* kTrace = HSAREPLAY_FORMAT_1_TRACE;

class CommandLine : public RocrFixture {
 protected:
  static void expectRefused(const Strings& arguments, const std::string& cause) {
    const Result result = run(hsareplay(arguments));
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_THAT(result.err, StartsWith("hsareplay: "));
    EXPECT_THAT(result.err, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
  }

  static void expectEveryReaderRefuses(const std::string& path, const std::string& cause) {
    for (const char* verb : {"info", "dump", "replay", "recover"}) expectRefused({verb, path}, cause);
  }

  std::string fileWith(std::string_view contents) const {
    writeFile(folder_ / "x.hsatrace", contents);
    return folder_ / "x.hsatrace";
  }

  static std::vector<nlohmann::json> dumped(const Strings& options) {
    std::vector<nlohmann::json> objects;
    std::istringstream lines(run(hsareplay({"dump", "--format", "jsonl"}) + options + Strings{kTrace}).out);
    for (std::string line; std::getline(lines, line);) objects.push_back(nlohmann::json::parse(line));
    return objects;
  }
};

TEST_F(CommandLine, AnUnreadableTraceGetsOneLineAndStatus2) {
  expectEveryReaderRefuses(folder_ / "missing\nfile", "No such file or directory");
  expectEveryReaderRefuses(folder_.path(), "holds no trace");
  expectEveryReaderRefuses(fileWith(""), "is empty");
  expectEveryReaderRefuses(fileWith("Name,Calls\nhipLaunchKernel,3\n"), "is not an hsareplay trace");
  std::string bytes = readFile(kTrace);
  expectEveryReaderRefuses(fileWith(bytes.substr(0, 40)), "is cut off inside its header");
  bytes[bytes.size() / 2] ^= 1;
  expectEveryReaderRefuses(fileWith(bytes), "is damaged in the frame at byte");
  EXPECT_EQ(readFile(folder_ / "x.hsatrace"), bytes);
  bytes[offsetof(Preamble, version)] = 99;
  expectEveryReaderRefuses(fileWith(bytes), "has format version 99");
  ASSERT_EQ(::mkfifo((folder_ / "fifo").c_str(), S_IRWXU), 0);
  expectEveryReaderRefuses(folder_ / "fifo", "is not a regular file");
}

TEST_F(CommandLine, ACutTailReadsAsFarAsItGoesAndIsMarkedIncomplete) {
  const Buffer whole = encodeTrace(readEvents(TraceSource::open(kTrace)), endingWith(fb::Reason::Exited), 37);
  std::uint64_t eventsBefore = 0;
  for (std::size_t size = 1000; size < whole.size(); size += whole.size() / 30) {
    const std::string path = fileWith(textOf(whole).substr(0, size));
    const nlohmann::json info = infoOf(path);
    EXPECT_EQ(info["complete"], false);
    EXPECT_GE(info["events"], eventsBefore);
    eventsBefore = info["events"];
    const nlohmann::json report = replayOf(path);
    EXPECT_EQ(report["verdict"], "ok") << report["stdout"].get<std::string>();
  }
  EXPECT_GT(eventsBefore, infoOf(kTrace)["events"].get<std::uint64_t>() * 9 / 10);
}

TEST_F(CommandLine, BadUsageGetsOneLineAndStatus2) {
  expectRefused({"frobnicate"}, "frobnicate");
  expectRefused({"record"}, "needs a command after --");
  expectRefused({"record", "true"}, "put -- before the command");
  expectRefused({"record", "--hang-timout", "2s", "--", "true"}, "there is no option --hang-timout;");
  expectRefused({"replay", "trace", "--sed", "3"}, "there is no option --sed;");
  expectRefused({"record", "--", "/no/such/program"}, "cannot run /no/such/program");
  expectRefused({"record", "-o", fileWith("") + "/traces", "--", "true"}, "cannot create the folder");
  expectRefused({"replay", kTrace, "--seed", "-1"}, "--seed");
  expectRefused({"replay", kTrace, "--report", folder_ / "no/report.json"}, "cannot write the report");
  expectRefused({"replay", fileWith(readFile(kTrace)), "--report", folder_ / "x.hsatrace"},
                "would overwrite the trace");
  expectRefused({"recover", kTrace, "-o", folder_ / "x.hsatrace"}, "File exists");
  expectRefused({"dump", kTrace, "--function", "signal_create"}, "'*signal_create*'");
  expectRefused({"dump", kTrace, "--range", "9:3"}, "ends before it begins");
  expectRefused({"dump", kTrace, "--range", "a-b"}, "is not FIRST:LAST");
}

TEST_F(CommandLine, EveryVerbsHelpShowsExamples) {
  for (const std::string verb : {"record", "replay", "run", "info", "dump", "recover"}) {
    const Result result = run(hsareplay({verb, "--help"}));
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.out, HasSubstr("Examples:\n  hsareplay " + verb));
  }
}

TEST_F(CommandLine, DumpGivesTheHeaderEveryEventAndTheEnding) {
  const std::vector<nlohmann::json> all = dumped({});
  ASSERT_EQ(all.size(), infoOf(kTrace)["events"].get<std::size_t>() + 2);
  EXPECT_EQ(all.front()["format_version"], 1);
  EXPECT_EQ(all.back()["reason"], "Exited");
  const std::string text = run(hsareplay({"dump", kTrace})).out;
  EXPECT_THAT(
      text, HasSubstr("dispatch \"scale(int*, int)\" header=0xb02 grid=[1024, 1, 1] workgroup=[256, 1, 1]"));
  EXPECT_THAT(text, EndsWith("end: the program exited with status 0\n"));
}

TEST_F(CommandLine, DumpsFiltersCombine) {
  const auto expected = [&](auto keep) {
    std::vector<nlohmann::json> events = dumped({});
    std::erase_if(events,
                  [&](const nlohmann::json& event) { return !event.contains("event") || !keep(event); });
    EXPECT_THAT(events, Not(::testing::IsEmpty()));
    return events;
  };
  EXPECT_EQ(dumped({"--range", "100:120"}),
            expected([](const auto& event) { return event["event"] >= 100 && event["event"] <= 120; }));
  EXPECT_EQ(dumped({"--thread", "0", "--function", "hsa_queue_create", "--function", "*_freeze"}),
            expected([](const auto& event) {
              const std::string function = event.value("function", "");
              return event["thread"] == 0 &&
                     (function == "hsa_queue_create" || function == "hsa_executable_freeze");
            }));
  EXPECT_EQ(dumped({"--thread", "1,2,3"}), expected([](const auto& event) { return event["thread"] != 0; }));
}

TEST_F(CommandLine, RecordPassesOnArgumentsEnvironmentAndStatus) {
  const Result result = run(
      Strings{"env", "LD_PRELOAD=libm.so.6", "HSA_TOOLS_LIB=mine.so"} +
      hsareplay({"record", "--", "sh", "-c", R"(printf '%s|' "$@" "$LD_PRELOAD" "$HSA_TOOLS_LIB"; exit 7)",
                 "sh", "[a,b]", "", "--", "-o"}));
  EXPECT_EQ(result.status, 7);
  EXPECT_THAT(result.out, StartsWith("[a,b]||--|-o|"));
  EXPECT_THAT(result.out, HasSubstr("-above.so:libm.so.6|"));
  EXPECT_THAT(result.out, HasSubstr("-below.so mine.so "));
  EXPECT_THAT(result.err, HasSubstr("nothing was captured: the program never initialised HSA"));
}

TEST_F(CommandLine, RecordSaysWhenItsLibraryWasTakenOutOfTheEnvironment) {
  const Result result = run(recording(Strings{"env", "-u", "HSA_TOOLS_LIB", hipClient("hip_streams")}));
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("nothing was captured: the capture library was not loaded"));
}

TEST_F(CommandLine, AProgramThatFailsLeavesACompleteTraceThatOnlyItsOwnerCanRead) {
  EXPECT_EQ(run(recording(scenario("exit", "5"), {"SECRET=hunter2", "HSA_ENABLE_SDMA=1"})).status, 5);
  const nlohmann::json info = infoOf(traces_);
  EXPECT_EQ(info["ending"], "the program exited with status 5");
  EXPECT_EQ(info["header"]["environment"],
            nlohmann::json::parse(R"([{"name": "HSA_ENABLE_SDMA", "value": "1"}])"));
  const std::filesystem::path trace = findOneTrace(traces_);
  EXPECT_THAT(trace.filename(), ::testing::MatchesRegex(R"(hsa_scenario\..*\.[0-9]+\.hsatrace)"));
  EXPECT_EQ(std::filesystem::status(trace).permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
}

TEST_F(CommandLine, SeveralProcessesGetATraceEachAndAreOneJob) {
  record(Strings{"sh", "-c", R"("$@" & "$@"; wait)", "sh"} + scenario("stored_index"));
  const nlohmann::json info = infoOf(traces_);
  EXPECT_EQ(info["traces"].size(), 2);
  EXPECT_EQ(info["dispatches"], 600);
  EXPECT_EQ(info["complete"], true);
  EXPECT_EQ(replayOf(traces_)["dispatches"], 600);
  expectRefused({"export", "--cpp", traces_}, findTraces(traces_).at(1));
}

}  // namespace
}  // namespace hsareplay::test
