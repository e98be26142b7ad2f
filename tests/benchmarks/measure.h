// What a command costs, and medians of such things.
#pragma once

#include <functional>
#include <vector>

#include "tests/integration/command.h"

namespace hsareplay::test {

struct Cost {
  double seconds = 0;
  double cpuSeconds = 0;  // With its children's.
  double megabytes = 0;   // The most that it or any child had resident.
  std::string out;
};

// Throws if it fails. Without `keepsOutput`, that goes nowhere.
Cost measure(const Strings& command, bool keepsOutput = true);

// Each round measures several things one after another, so that all meet the same machine. Gives each one's
// median.
std::vector<double> mediansOf(int rounds, const std::function<std::vector<double>()>& round);

}  // namespace hsareplay::test
