// The steady temperature of a rod whose ends are held fixed, solved on the GPU.
#pragma once

#include <vector>

struct Solution {
  std::vector<float> temperatures;
  int sweeps = 0;
};

// Relaxes the rod until no temperature changes by more than `tolerance` in a sweep. Throws std::runtime_error
// if a call of HIP fails.
Solution solveRod(int cells, float left, float right, float tolerance);
