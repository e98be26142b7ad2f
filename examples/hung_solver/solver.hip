// A solver that hangs. After 37 steps it refines its mesh, and its kernel then never converges.
#include <hip/hip_runtime.h>

#include <cstdio>

// Weak, so that the example needs no roctx. hsareplay supplies these functions while it records.
extern "C" [[gnu::weak]] int roctxRangePushA(const char* name);
extern "C" [[gnu::weak]] int roctxRangePop();

constexpr unsigned kCoarseCells = 65536;
constexpr unsigned kFineCells = 497664;
constexpr unsigned kBlock = 256;
// NOLINTNEXTLINE(readability-identifier-naming)
__global__ void solve_step(volatile double* residuals, unsigned cells) {
  const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
  // The bug: cells beyond the coarse mesh are never relaxed.
  for (residuals[cell] = cells; residuals[cell] > 1e-6;) {
    if (cell < kCoarseCells) residuals[cell] = residuals[cell] / 2;
  }
}

int main() {
  double* residuals = nullptr;
  hipStream_t stream = nullptr;
  if (hipMalloc(&residuals, kFineCells * sizeof(double)) != hipSuccess) return 1;
  if (hipStreamCreate(&stream) != hipSuccess) return 1;

  for (int step = 1; step <= 40; ++step) {
    const unsigned cells = step <= 37 ? kCoarseCells : kFineCells;
    if (roctxRangePushA != nullptr) roctxRangePushA("dynamics");
    solve_step<<<cells / kBlock, kBlock, 0, stream>>>(residuals, cells);
    if (roctxRangePop != nullptr) roctxRangePop();

    if (hipStreamSynchronize(stream) != hipSuccess) return 1;
    if (step % 10 == 0) (void)fprintf(stderr, "step %d\n", step);
  }
}
