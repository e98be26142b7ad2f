#pragma once

#include <functional>
#include <vector>

#include "harness/suite/case_result.h"
#include "harness/suite/test_case.h"

namespace hsareplay::harness {

struct SuiteOptions {
  std::string command;  // hsareplay's own path.
  unsigned jobs = 1;
  bool updates = false;
  std::function<void(const CaseResult&)> onResult;  // As each case ends.
};

// In the order of the cases. A signal that asks this process to end ends the runs first. Throws Error.
std::vector<CaseResult> runCases(const std::vector<TestCase>& cases, const SuiteOptions& options);

}  // namespace hsareplay::harness
