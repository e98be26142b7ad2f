// From a HIP program that hangs under a profiler to a program for the bug report.
#include <regex>
#include <sstream>

#include "tests/reproduce/reproduce_fixture.h"

namespace hsareplay::test {
namespace {

class Reproduce : public ReproduceFixture {
 protected:
  static std::string fixture(const std::string& name) { return built("fixtures/hangs/" + name); }

  // The wait graph's edges without their numbers, which differ between a trace and its shrunken form.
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

class HangAfterManyLaunches : public Reproduce, public ::testing::WithParamInterface<std::string> {
  void SetUp() override { useVersion(GetParam()); }
};

TEST_P(HangAfterManyLaunches, ShrinksToAProgramThatHangsUnderTheBuggyToolOnly) {
  // Shrinking a long trace is the same work on either version, so only one version records a long one.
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

INSTANTIATE_TEST_SUITE_P(, HangAfterManyLaunches, kBothVersions, versionName);

// A command of the page, with the status that its comment gives and the lines that the page shows under it.
struct ShownCommand {
  std::string command;
  int status = 0;
  Strings lines{};
};

std::vector<ShownCommand> commandsOf(const std::string& page) {
  const std::regex prompt(R"(    \$ (.*?)(?: +# exits with (\d+))?)");
  std::vector<ShownCommand> commands;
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

// Compares the lines that a page shows with real output. "..." stands for any text. A number must be exact,
// unless the page lists it in a comment such as <!-- numbers that vary: 4711 18 -->. A listed number may be
// any other, but the same one wherever it appears, so the page's wait graph keeps its shape.
class ShownLines {
 public:
  explicit ShownLines(const std::string& page) {
    std::smatch comment;
    std::regex_search(page, comment, std::regex("<!-- numbers that vary:([0-9 ]*)-->"));
    std::istringstream numbers(comment.empty() ? "" : comment.str(1));
    for (std::string number; numbers >> number;) actual_[number] = "";
  }

  bool isIn(const std::string& line, const std::string& output) {
    static const std::regex kToken(R"(\.\.\.|[0-9]+|.)");
    static const std::regex kSpecial(R"([\\^$.|?*+()\[\]{}])");
    std::string pattern;
    Strings captured;
    for (std::sregex_iterator match(line.begin(), line.end(), kToken), end; match != end; ++match) {
      const std::string token = match->str();
      const auto listed = actual_.find(token);
      if (token == "...") {
        pattern += ".*";
      } else if (listed != actual_.end() && listed->second.empty()) {
        pattern += "([0-9]+)";
        captured.push_back(token);
      } else if (std::isdigit(static_cast<unsigned char>(token[0])) != 0) {
        pattern += (listed != actual_.end() ? listed->second : token) + "(?![0-9])";
      } else {
        pattern += std::regex_replace(token, kSpecial, R"(\$&)");
      }
    }
    std::smatch found;
    if (!std::regex_search(output, found, std::regex(pattern))) return false;
    for (std::size_t i = 0; i < captured.size(); ++i) actual_[captured[i]] = found[i + 1];
    return true;
  }

 private:
  std::map<std::string, std::string> actual_;  // For each listed number; empty until the output has shown it.
};

TEST(ShownLines, OnlyListedNumbersMayVaryAndEachKeepsItsFirstValue) {
  ShownLines shown("<!-- numbers that vary: 18 -->");
  EXPECT_TRUE(shown.isIn("ok: 101 dispatches (...)", "ok: 101 dispatches (all)"));
  EXPECT_FALSE(shown.isIn("ok: 101 dispatches", "ok: 100 dispatches"));
  EXPECT_FALSE(shown.isIn("seed 1", "seed 12"));
  EXPECT_TRUE(shown.isIn("waits for signal#18", "waits for signal#11"));
  EXPECT_TRUE(shown.isIn("signal#18 waits", "signal#11 waits"));
  EXPECT_FALSE(shown.isIn("signal#18 waits", "signal#12 waits"));
}

TEST_F(Reproduce, TheWalkthroughDoesWhatItShowsFromAnInstalledCopy) {
  const std::string page = readFile(HSAREPLAY_WALKTHROUGH);
  const std::vector<ShownCommand> commands = commandsOf(page);
  ShownLines shown(page);
  ASSERT_GE(commands.size(), 8);
  const std::string prefix = folder_ / "installed";
  const Result installed = run({HSAREPLAY_CMAKE, "--install", HSAREPLAY_BUILD_DIR, "--prefix", prefix});
  ASSERT_EQ(installed.status, 0) << installed;
  std::string setUp = R"(cd "$0"; PATH=$1/bin:$PATH; DOCS=$1/share/doc/hsareplay; )";
  for (const auto& [command, status, lines] : commands) {
    if (std::regex_match(command, std::regex("[A-Z]+=\\S*"))) {
      setUp += command + "; ";
      continue;
    }
    const Result result = run({"sh", "-c", setUp + command, folder_.path(), prefix});
    ASSERT_EQ(result.status, status) << command << '\n' << result;
    for (const std::string& line : lines)
      EXPECT_TRUE(shown.isIn(line, result.out + result.err)) << line << '\n' << result;
  }
}

}  // namespace
}  // namespace hsareplay::test
