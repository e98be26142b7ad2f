#include "tests/benchmarks/table.h"

#include <fmt/core.h>

#include <cmath>

namespace hsareplay::test {
namespace {

bool isAboveNoise(const Samples& samples) { return medianOf(samples) > noiseOf(samples); }

// With as many decimals as show the first digit of the noise, and at most four significant digits.
std::string figureText(const Samples& samples) {
  if (!isAboveNoise(samples)) return "less than the noise";
  const double value = medianOf(samples);
  const double noise = std::max(noiseOf(samples), value / 1000);
  const int decimals = std::max(0, -static_cast<int>(std::floor(std::log10(noise))));
  return fmt::format("{0:.{2}f} ± {1:.{2}f}", value, noise, decimals);
}

std::string amountText(const Samples& samples, const char* unit) {
  return figureText(samples) + (isAboveNoise(samples) ? std::string(" ") + unit : "");
}

void printRow(const std::string& what, const std::string& value, const std::string& baseline,
              const std::string& ratio) {
  fmt::print("| {} | {} | {} | {} |\n", what, value, baseline, ratio);
  static_cast<void>(std::fflush(stdout));
}

}  // namespace

FigureTable::FigureTable() { fmt::print("| What | Measured | Baseline | Ratio |\n|---|--:|--:|--:|\n"); }

void FigureTable::ratio(const std::string& what, const Samples& value, const Samples& baseline,
                        const char* unit, std::optional<Goal> goal) {
  const bool hasRatio = isAboveNoise(value) && isAboveNoise(baseline);
  printRow(what, amountText(value, unit), amountText(baseline, unit),
           hasRatio ? figureText(value / baseline) : "");
  if (goal) check(what, medianOf(value), medianOf(baseline), *goal);
}

void FigureTable::amount(const std::string& what, const Samples& value, const char* unit,
                         std::optional<Goal> goal) {
  printRow(what, amountText(value, unit), "", "");
  if (goal) check(what, medianOf(value), 1, *goal);
}

void FigureTable::check(const std::string& what, double value, double baseline, Goal goal) {
  if (goal.isLeast ? value < goal.bound * baseline : value > goal.bound * baseline)
    missed_.push_back(
        fmt::format("{}: the goal is at {} {:.3g}", what, goal.isLeast ? "least" : "most", goal.bound));
}

bool FigureTable::finish() const {
  if (!missed_.empty()) fmt::print("\nThese figures miss their goals:\n");
  for (const std::string& goal : missed_) fmt::print("- {}\n", goal);
  return missed_.empty();
}

}  // namespace hsareplay::test
