// One run of a case, with one of its seeds: this command again, in an empty folder and a process group of its
// own. No process of the run outlives it.
#pragma once

#include <chrono>
#include <optional>

#include "harness/suite/case_result.h"
#include "harness/suite/test_case.h"
#include "os/process/child_process.h"
#include "os/temporary_folder.h"

namespace hsareplay::harness {

class CaseRun {
 public:
  using Clock = std::chrono::steady_clock;

  // Throws Error.
  CaseRun(const std::string& command, const TestCase& one, std::optional<std::uint64_t> seed);

  // Also true when its time is up.
  bool isOver();
  int exitDescriptor() const { return child_.exitDescriptor(); }
  Clock::time_point deadline() const { return start_ + std::chrono::nanoseconds(case_.timeLimit); }

  // Adds this run to the case's result. With `updates`, its files become the expected ones if all else is
  // right.
  void judge(CaseResult& result, bool updates) const;

 private:
  ChildProcess::Options childOptions(const std::string& command) const;
  int statusExplainedBy(const Json& report) const;
  std::string judgeReport(const Json& report, const std::string& said) const;
  std::string judgeFile(const std::string& name, bool updates, std::string& updated) const;

  const TestCase& case_;
  const std::optional<std::uint64_t> seed_;
  const Clock::time_point start_ = Clock::now();
  const TemporaryFolder folder_;
  const File stdout_;
  const File stderr_;
  ChildProcess child_;
};

}  // namespace hsareplay::harness
