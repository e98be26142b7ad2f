// One case of a suite: a TOML file that says what to run and what should come of it. docs/suites.md lists its
// keys.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hsareplay::harness {

struct TestCase {
  std::string path;
  std::string name;       // Its path in the suite, without ".toml".
  std::string mistake{};  // An error in the file, with its line. Nothing below is then valid.

  std::string trace{};
  std::vector<std::string> command{};
  std::vector<std::string> options{};
  std::map<std::string, std::string> variables{};
  std::vector<std::uint64_t> seeds{0};  // Empty if an option fixes the schedule.
  bool explores = false;
  std::uint64_t timeLimit = 60'000'000'000;

  std::string verdict = "ok";
  std::optional<std::uint64_t> dispatches{};
  std::optional<std::uint64_t> exitStatus{};
  std::vector<std::string> says{};
  std::vector<std::string> files{};
};

// A case's file, or all of them beneath a folder, sorted. Scenario files are passed over. Throws Error if
// there is none.
std::vector<TestCase> findCases(const std::string& path);

}  // namespace hsareplay::harness
