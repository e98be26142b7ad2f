#include "tests/machines/machine_fixture.h"

#include <sstream>

namespace hsareplay::test {

Answers MachineFixture::answersOf(const Strings& command) {
  const Result result = run(command);
  EXPECT_EQ(result.status, 0) << result;
  Answers answers;
  std::istringstream lines(result.out);
  for (std::string line; std::getline(lines, line);)
    answers[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
  return answers;
}

Answers MachineFixture::recordOnMachine(const Strings& options, const Strings& command) const {
  std::filesystem::remove_all(traces_);
  return onMachine(options, hsareplay({"record", "-o", traces_, "--"}) + command);
}

void MachineFixture::expectAmong(const Answers& answers, const Answers& expected) {
  Answers found;
  for (const auto& [key, value] : expected) found[key] = answers.contains(key) ? answers.at(key) : "missing";
  EXPECT_EQ(found, expected);
}

}  // namespace hsareplay::test
