// What a command costs, and samples of such costs.
#pragma once

#include <functional>
#include <valarray>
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

// One quantity, with a value for each round.
using Samples = std::valarray<double>;

// Each round measures several things one after another, so that all of them meet the same machine.
std::vector<Samples> sample(int rounds, const std::function<std::vector<double>()>& round);

double medianOf(Samples samples);
// The median distance of a round from the median, doubled. One disturbed round does not change it much.
double noiseOf(const Samples& samples);

}  // namespace hsareplay::test
