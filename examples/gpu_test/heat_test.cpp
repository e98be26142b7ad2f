// An ordinary GPU unit test, which knows nothing of hsareplay.
#include "heat.h"

#include <cmath>
#include <cstdio>

int main() {
  constexpr int kCells = 9;
  const Solution solution = solveRod(kCells, 20, 100, 0.01F);
  std::printf("converged after %d sweeps\n", solution.sweeps);
  int wrong = 0;
  for (int cell = 0; cell < kCells; ++cell) {
    const double expected = 20 + 10 * cell;
    const double found = solution.temperatures[cell];
    if (std::abs(found - expected) < 0.2) continue;
    std::printf("cell %d is at %g, and should be at %g\n", cell, found, expected);
    ++wrong;
  }
  std::printf("%s\n", wrong == 0 ? "passed" : "FAILED");
  return wrong == 0 ? 0 : 1;
}
