// hsareplay test.
#include <fmt/core.h>

#include <filesystem>
#include <utility>
#include <vector>

#include "tests/integration/rocr_fixture.h"

namespace hsareplay::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Suites : public RocrFixture {
 protected:
  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(folder_ / name).parent_path());
    writeFile(folder_ / name, text);
  }
  Result test(const Strings& options = {}) const {
    return run(hsareplay(Strings{"test", folder_.path()} + options));
  }

  const std::string frozen_ = "trace = '" HSAREPLAY_FORMAT_1_TRACE "'\n";
};

TEST_F(Suites, EachExpectationCanFail) {
  write("right.toml", frozen_ + "seeds = [1, 2]\ndispatches = 109\nsays = 'on the mock'\n");
  write("deep/verdict.toml", frozen_ + "faults = ['stall-queue']\n");
  write("count.toml", frozen_ + "dispatches = 7\n");
  write("words.toml", frozen_ + "says = ['elephant']\n");
  write("status.toml", "command = ['sh', '-c', 'exit 3']\nverdict = 'failed'\nexit_status = 4\n");
  write("scenario.toml", "[[kernel]]\nname = '*'\n");
  const Result result = test();
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, AllOf(HasSubstr("1 passed, 4 failed"), HasSubstr("failed deep/verdict"),
                                HasSubstr(R"(verdict is "hang", and should be "ok")"), HasSubstr("waits for"),
                                HasSubstr("dispatches is 109, and should be 7"), HasSubstr("elephant"),
                                HasSubstr("exit_status is 3")));
}

TEST_F(Suites, ACaseFailsOnAnyStatusThatItsReportDoesNotExplain) {
  write("window.toml", frozen_ + "agents = ['rgp']\noptions = ['--rgp-window', '99999:']\n");
  write("fault.toml", frozen_ + "faults = ['memory-fault:absent']\n");
  write("tool.toml", "command = ['" + client("hsa_start") +
                         "']\noptions = ['--tool', 'libmissing.so']\nverdict = 'failed'\n");
  write("words.toml", "command = ['echo', 'hsareplay: the fault is yours']\n");
  write("status.toml", "command = ['sh', '-c', 'exit 2']\nverdict = 'failed'\nexit_status = 2\n");
  const Result result = test();
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.out, AllOf(HasSubstr("2 passed, 0 failed, 3 could not run"), HasSubstr("passed words"),
                                HasSubstr("passed status"), HasSubstr("dispatch 99999 never came"),
                                HasSubstr("never struck"), HasSubstr("cannot load the tool libmissing.so")));
}

TEST_F(Suites, UpdateWritesTheExpectedFilesAndADifferenceShowsItsLines) {
  write("case.toml", frozen_ + "agents = ['trace']\nfiles = ['kernel_trace.csv']\n");
  EXPECT_THAT(test().out, HasSubstr("is missing; --update writes it"));
  EXPECT_THAT(test({"--update"}).out, HasSubstr("updated"));
  EXPECT_EQ(test().status, 0);

  const std::string path = "case.expected/kernel_trace.csv";
  std::string fromWindows = "\ufeff";
  for (const char c : readFile(folder_ / path)) fromWindows += c == '\n' ? "\r\n" : std::string(1, c);
  write(path, fromWindows);
  EXPECT_EQ(test().status, 0);
  write(path, fromWindows.replace(fromWindows.find("empty"), 5, "other"));
  const Result result = test();
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, ::testing::ContainsRegex("from line [0-9]+\n *- .*other.*\n *\\+ .*empty"));
}

TEST_F(Suites, UpdateKeepsTheFilesOfACaseThatFails) {
  write("case.toml", "command = ['sh', '-c', 'echo new; exit 1']\nfiles = 'stdout'\n");
  write("case.expected/stdout", "old\n");
  EXPECT_EQ(test({"--update"}).status, 1);
  EXPECT_EQ(readFile(folder_ / "case.expected/stdout"), "old\n");
}

TEST_F(Suites, EachRunHasAnEmptyFolderItsOwnVariablesAndATimeLimit) {
  for (const std::string name : {"a", "b", "c"})
    write(name + ".toml",
          fmt::format("command = ['sh', '-c', '[ -z \"$(ls)\" ] && touch mine && echo $NAME $${{NAME}} $0', "
                      "'${{CASE_DIR}}']\nenv.NAME = '{0}'\nsays = '{0} {0} {1}'\n",
                      name, folder_.path()));
  write("endless.toml",
        "command = ['sh', '-c', 'echo $$ >$0/pid; while :; do :; done', '${CASE_DIR}']\ntimeout = '500ms'\n");
  const Result result = test({"--jobs", "4"});
  EXPECT_THAT(result.out, AllOf(HasSubstr("3 passed, 1 failed"), HasSubstr("still running after 0.5 s")));
  awaitDeath(std::stoi(readFile(folder_ / "pid")));
}

TEST_F(Suites, AMistakeHasItsFileLineAndCauseAndTheOtherCasesRun) {
  write("fine.toml", "\ufeff\r\n\r\ncommand = ['true']\r\n");
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"verdit = 'ok'", "unknown key 'verdit'; the choices are"},
           {"verdict = 'fine'", "verdict: 'fine' is not one of ok"},
           {"seeds = [1, 'x']", "seeds: it should be a whole number"},
           {"tools = ['./missing.so']", "tools: /"},
           {"faults = ['explode']", "faults: "},
           {"files = ['../secret']", "files: '../secret' is not inside"},
           {"gpus = 2", "gpus does not go with trace"},
           {"timeout = '${NOT_SET}'", "timeout: "},
           {"tools = '${NOT_SET}'", "tools: the variable NOT_SET is not set"},
           {"seeds = é", "Error while parsing"}}) {
    write("wrong.toml", frozen_ + '\n' + text + '\n');
    const Result result = test();
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(folder_ / "wrong.toml:3: " + cause));
    EXPECT_THAT(result.out, HasSubstr("1 passed, 0 failed, 1 could not run"));
  }
}

TEST_F(Suites, ASuiteWithNoCasesFails) {
  write("notes.txt", "");
  const Result result = test();
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("holds no test case"));
}

TEST_F(Suites, ShardsCoverEachCaseOnce) {
  for (const char* name : {"a.toml", "b.toml", "c.toml"}) write(name, frozen_);
  EXPECT_EQ(test({"--list", "--shard", "1/2"}).out + test({"--list", "--shard", "2/2"}).out, "b\na\nc\n");
}

TEST_F(Suites, JunitIsWellFormedWhateverTheCasesSay) {
  write("<a> & \"b\".toml", R"(command = ['sh', '-c', 'printf "]]></failure>\001\377"; exit 1'])");
  write("fine.toml", frozen_);
  ASSERT_EQ(test({"--junit", folder_ / "junit.xml"}).status, 1);
  const auto ask = [&](const std::string& path) {
    return run({"xmllint", "--xpath", path, folder_ / "junit.xml"}).out;
  };
  EXPECT_EQ(ask("string(//testcase[failure]/@name)"), "<a> & \"b\"\n");
  EXPECT_THAT(ask("string(//failure)"), HasSubstr("]]></failure>\\x01"));
  EXPECT_EQ(ask("concat(//testsuite/@tests, count(//testcase))"), "22\n");
}

}  // namespace
}  // namespace hsareplay::test
