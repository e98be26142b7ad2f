// One run of a case, with one of its seeds: this command again, in an empty folder and a process group of its
// own.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <vector>

#include "harness/suite/case_result.h"
#include "harness/suite/test_case.h"

namespace hsareplay::harness {

class CaseRun {
 public:
  using Clock = std::chrono::steady_clock;

  // Throws Error.
  CaseRun(const std::string& command, const TestCase& one, std::optional<std::uint64_t> seed);
  CaseRun(const CaseRun&) = delete;
  CaseRun& operator=(const CaseRun&) = delete;
  // Ends whatever is left of it.
  ~CaseRun();

  // Also when its time is up.
  bool isOver();
  Clock::time_point deadline() const { return start_ + std::chrono::nanoseconds(case_.timeLimit); }

  // Adds this run to the case's result. With `updates`, its files become the expected ones if all else is
  // right.
  void judge(CaseResult& result, bool updates) const;

 private:
  void start(const std::vector<std::string>& arguments);
  std::string judgeReport(const Json& report, const std::string& said) const;
  std::string judgeFile(const std::string& name, bool updates, std::string& updated) const;

  const TestCase& case_;
  const std::optional<std::uint64_t> seed_;
  const Clock::time_point start_ = Clock::now();
  std::filesystem::path folder_;
  pid_t pid_ = 0;
  bool hasEnded_ = false;
};

}  // namespace hsareplay::harness
