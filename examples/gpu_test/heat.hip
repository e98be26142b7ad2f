#include <hip/hip_runtime.h>

#include <memory>
#include <stdexcept>
#include <utility>

#include "heat.h"

// One Jacobi sweep. Floats that are not negative have the same order as their bits, so atomicMax serves.
__global__ void relax(const float* from, float* to, int cells, float* change) {
  const int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell < 1 || cell >= cells - 1) return;
  to[cell] = (from[cell - 1] + from[cell + 1]) / 2;
  atomicMax(reinterpret_cast<unsigned*>(change), __float_as_uint(fabsf(to[cell] - from[cell])));
}

namespace {

constexpr int kBlock = 64;

void check(hipError_t status) {
  if (status != hipSuccess) throw std::runtime_error(hipGetErrorString(status));
}

auto allocate(int count) {
  float* floats = nullptr;
  check(hipMalloc(&floats, count * sizeof(float)));
  return std::unique_ptr<float, hipError_t (*)(void*)>(floats, hipFree);
}

}  // namespace

Solution solveRod(int cells, float left, float right, float tolerance) {
  Solution solution{std::vector<float>(cells)};
  float* rod = solution.temperatures.data();
  rod[0] = left;
  rod[cells - 1] = right;
  auto from = allocate(cells);
  auto to = allocate(cells);
  const auto largestChange = allocate(1);
  check(hipMemcpy(from.get(), rod, cells * sizeof(float), hipMemcpyHostToDevice));
  check(hipMemcpy(to.get(), rod, cells * sizeof(float), hipMemcpyHostToDevice));

  float change = 0;
  do {
    check(hipMemset(largestChange.get(), 0, sizeof change));
    relax<<<(cells + kBlock - 1) / kBlock, kBlock>>>(from.get(), to.get(), cells, largestChange.get());
    check(hipMemcpy(&change, largestChange.get(), sizeof change, hipMemcpyDeviceToHost));
    std::swap(from, to);
    ++solution.sweeps;
  } while (change > tolerance);

  check(hipMemcpy(rod, from.get(), cells * sizeof(float), hipMemcpyDeviceToHost));
  return solution;
}
