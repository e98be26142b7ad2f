// The benchmark's table. Each figure stands with its noise, and one that is smaller than its noise is left
// out.
#pragma once

#include <optional>
#include <string>

#include "tests/benchmarks/measure.h"

namespace hsareplay::test {

struct Goal {
  double bound = 0;
  bool isLeast = false;
};
inline Goal atMost(double bound) { return {bound, false}; }
inline Goal atLeast(double bound) { return {bound, true}; }

class FigureTable {
 public:
  FigureTable();

  // The ratio is taken within each round. The goal is one for the ratio.
  void ratio(const std::string& what, const Samples& value, const Samples& baseline, const char* unit,
             std::optional<Goal> goal = {});
  void amount(const std::string& what, const Samples& value, const char* unit, std::optional<Goal> goal = {});

  // Lists the goals that were missed, and returns whether there were none.
  bool finish() const;

 private:
  void check(const std::string& what, double value, double baseline, Goal goal);

  Strings missed_;
};

}  // namespace hsareplay::test
