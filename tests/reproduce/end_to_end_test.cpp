// From a HIP program that hangs under a profiler to a program for the bug report.
#include <regex>
#include <sstream>

#include "tests/reproduce/reproduce_fixture.h"

namespace hsareplay::test {
namespace {

class Reproduce : public ReproduceFixture {
 protected:
  static std::string fixture(const std::string& name) { return built("fixtures/hangs/" + name); }

  // Numbers are all that may differ.
  static std::multiset<std::string> graphOf(const nlohmann::json& report) {
    const std::regex number("[0-9]+");
    std::multiset<std::string> edges;
    for (const nlohmann::json& wait : report["waits"]) {
      const nlohmann::json edge{wait["waiter"], wait["waits_for"], wait["origin"], wait["inferred"]};
      edges.insert(std::regex_replace(edge.dump(), number, "N"));
    }
    return edges;
  }
  static nlohmann::json diagnosisOf(const std::string& trace) {
    return nlohmann::json::parse(run(hsareplay({"diagnose", trace, "--json"})).out);
  }

  const std::string buggy_ = fixture("libserializer_buggy.so");
  const std::string fixed_ = fixture("libserializer_fixed.so");
};

class BuriedHang : public Reproduce, public ::testing::WithParamInterface<std::string> {
  void SetUp() override { useVersion(GetParam()); }
};

TEST_P(BuriedHang, ShrinksToAProgramThatHangsUnderTheBuggyToolOnly) {
  // The length is the same challenge on either version, so one has it.
  const bool isLong = version_ == "52";
  recordUntilStuck({fixture("hip_held_stream_" + version_), isLong ? "10000" : "100"}, traces_,
                   {"HSA_TOOLS_LIB=" + buggy_});
  const std::string small = folder_ / "small.hsatrace";
  const Outcome minimized = reported("minimize", {traces_, "-o", small});
  ASSERT_EQ(minimized.status, 0) << minimized;
  EXPECT_GE(minimized.report["before"]["calls"], isLong ? 100'000 : 1'000);
  const nlohmann::json info = infoOf(small);
  EXPECT_LE(info["calls"].get<int>() + info["packets"].get<int>(), 50) << minimized;

  const nlohmann::json original = diagnosisOf(traces_);
  EXPECT_THAT(graphOf(original), ::testing::Contains(::testing::HasSubstr("\"tool\"")));
  EXPECT_EQ(graphOf(diagnosisOf(small)), graphOf(original));
  EXPECT_EQ(graphOf(reported("replay", {small, "--recorded-tool"}).report), graphOf(original));
  EXPECT_EQ(reported("replay", {small, "--tool", buggy_}).report["verdict"], "hang");
  EXPECT_EQ(reported("replay", {small, "--tool", fixed_}).report["verdict"], "ok");

  const std::string program = exportAndCompile(small);
  recordUntilStuck({program}, folder_ / "again", {"HSA_TOOLS_LIB=" + buggy_});
  EXPECT_EQ(graphOf(diagnosisOf(folder_ / "again")), graphOf(original));
  const Result mended = run(onRocr({program}, {"HSA_TOOLS_LIB=" + fixed_}));
  EXPECT_EQ(mended.status, 0) << mended;
}

INSTANTIATE_TEST_SUITE_P(, BuriedHang, kBothVersions, versionName);

// A command of the page, with the status that its comment gives and the lines that the page shows under it.
struct Shown {
  std::string command;
  int status = 0;
  Strings lines{};
};

std::vector<Shown> commandsOf(const std::string& page) {
  const std::regex prompt(R"(    \$ (.*?)(?: +# exits with (\d+))?)");
  std::vector<Shown> commands;
  bool inBlock = false;
  std::istringstream lines(page);
  for (std::string line; std::getline(lines, line);) {
    if (std::smatch match; std::regex_match(line, match, prompt)) {
      commands.push_back({match[1], match[2].matched ? std::stoi(match[2]) : 0});
      inBlock = true;
    } else if (inBlock = inBlock && line.starts_with("    "); inBlock) {
      commands.back().lines.push_back(line.substr(line.find_first_not_of(' ')));
    }
  }
  return commands;
}

// Numbers differ from run to run, and "..." stands for anything.
std::regex patternOf(std::string line) {
  line = std::regex_replace(line, std::regex(R"([\\^$.|?*+()\[\]{}])"), R"(\$&)");
  line = std::regex_replace(line, std::regex(R"(\\\.\\\.\\\.)"), ".*");
  return std::regex(std::regex_replace(line, std::regex("[0-9]+"), "[0-9]+"));
}

TEST_F(Reproduce, TheWalkthroughDoesWhatItShows) {
  const std::vector<Shown> commands = commandsOf(readFile(HSAREPLAY_WALKTHROUGH));
  ASSERT_GE(commands.size(), 8);
  std::string setUp = "cd \"$0\"; PATH=$BUILD/bin:$PATH; ";
  for (const auto& [command, status, lines] : commands) {
    if (std::regex_match(command, std::regex("[A-Z]+=\\S*"))) {
      setUp += command + "; ";
      continue;
    }
    const Result result = run(
        {"env", std::string("BUILD=") + HSAREPLAY_BUILD_DIR, "sh", "-c", setUp + command, folder_.path()});
    ASSERT_EQ(result.status, status) << command << '\n' << result;
    for (const std::string& line : lines)
      EXPECT_TRUE(std::regex_search(result.out + result.err, patternOf(line))) << line << '\n' << result;
  }
}

}  // namespace
}  // namespace hsareplay::test
