#pragma once

#include <functional>
#include <vector>

#include "harness/suite/case_result.h"
#include "harness/suite/test_case.h"

namespace hsareplay::harness {

// In the order of the cases. `command` is hsareplay's own path, and `onResult` is told as each case ends. A
// signal that asks this process to end ends the runs first. Throws Error.
std::vector<CaseResult> runCases(const std::vector<TestCase>& cases, const std::string& command,
                                 unsigned jobs, bool updates,
                                 const std::function<void(const CaseResult&)>& onResult);

}  // namespace hsareplay::harness
