// The same cases on real ROCr and on the mock.
#include "tests/integration/rocr_fixture.h"
#include "tests/parity/differences.h"

namespace hsareplay::test {
namespace {

const Strings kDriver{"SIMKFD_GWS=1", "SIMKFD_VMEM=1"};

using NotesByCase = std::map<std::string, Strings>;

NotesByCase notesIn(const std::string& output) {
  NotesByCase notes;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t tab = line.find('\t'); tab != std::string::npos)
      notes[line.substr(0, tab)].push_back(line.substr(tab + 1));
  }
  return notes;
}

std::string differingNotes(const Strings& real, const Strings& mock) {
  std::string text;
  for (std::size_t i = 0; i < std::max(real.size(), mock.size()); ++i) {
    const std::string left = i < real.size() ? real[i] : "(nothing)";
    const std::string right = i < mock.size() ? mock[i] : "(nothing)";
    if (left != right) text.append("\n  ROCr: ").append(left).append("\n  mock: ").append(right);
  }
  return text;
}

class Parity : public OnBothVersions {
 protected:
  std::string abi() const { return version_ == "52" ? "5.2" : "6.3"; }
  Strings cases(const Strings& arguments = {}) const {
    return Strings{built("tests/parity/parity_cases"), abi()} + arguments;
  }

  // The mock gets the machine of real ROCr.
  void runOnBoth(const Strings& arguments, const Strings& driver) {
    std::filesystem::remove_all(traces_);
    ASSERT_NO_FATAL_FAILURE(record({built("tests/parity/parity_machine")}, driver));
    const auto runInto = [&](Result& all, const Strings& command) {
      const Result result = run(command);
      EXPECT_EQ(result.status, 0) << result.err;
      all.out += result.out;
      all.err += result.err;
    };
    runInto(onReal_, onRocr(cases(arguments), driver));
    runInto(onMock_, hsareplay({"run", "--abi", abi(), "--device", traces_, "--"}) + cases(arguments));
  }

  Strings caseNames() const {
    std::istringstream lines(run(cases({"--list"})).out);
    return {std::istream_iterator<std::string>(lines), {}};
  }

  // Support.ThePageIsCurrent keeps this number close to the real one.
  std::size_t documentedCaseCount() const {
    const std::string page = readFile(HSAREPLAY_SOURCE_DIR "/docs/support.md");
    const std::string row = "| " + abi() + " | at least ";
    const std::size_t start = page.find(row);
    if (start == std::string::npos) throw std::runtime_error("docs/support.md lacks the row: " + row);
    return std::stoul(page.substr(start + row.size()));
  }

  std::set<std::string> listedAsDifferent() const {
    std::set<std::string> names;
    for (const Difference& difference : intendedDifferences()) {
      if (difference.versions.find(abi()) != std::string::npos) names.insert(difference.name);
    }
    return names;
  }

  Result onReal_;
  Result onMock_;
};

TEST_P(Parity, TheMockAnswersAsRealRocrDoes) {
  ASSERT_NO_FATAL_FAILURE(runOnBoth({}, kDriver));
  ASSERT_NO_FATAL_FAILURE(runOnBoth({"--job"}, kDriver + Strings{"SIMKFD_GPUS=2"}));
  NotesByCase real = notesIn(onReal_.out);
  NotesByCase mock = notesIn(onMock_.out);

  std::set<std::string> listed = listedAsDifferent();
  std::set<std::string> seen;
  for (const std::string& name : caseNames()) {
    EXPECT_TRUE(seen.insert(name).second) << "two cases are named " << name;
    if (real[name].empty() || real[name].back().starts_with('!')) {
      ADD_FAILURE() << name
                    << " must end well on real ROCr, with a note: " << ::testing::PrintToString(real[name]);
    } else if (listed.erase(name) != 0) {
      EXPECT_NE(real[name], mock[name]) << name << " no longer differs; take it out of differences.txt";
    } else if (real[name] != mock[name]) {
      ADD_FAILURE() << name << " differs:" << differingNotes(real[name], mock[name]);
    }
  }
  EXPECT_THAT(listed, ::testing::IsEmpty()) << "differences.txt lists cases that did not run";
  EXPECT_GE(seen.size(), documentedCaseCount());
  EXPECT_EQ(real.size(), seen.size()) << "real ROCr ran cases that --list does not name";
  if (HasFailure()) std::cout << "ROCr's stderr:\n" << onReal_.err << "The mock's stderr:\n" << onMock_.err;
}

INSTANTIATE_TEST_SUITE_P(, Parity, kBothVersions, versionName);

}  // namespace
}  // namespace hsareplay::test
