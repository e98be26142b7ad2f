// A solver with OpenMP offload, which loops until the residual is small. host_kernels.cpp has its two
// regions.
#include <omp.h>
#include <stdio.h>

enum { kCount = 4096 };
static double first[kCount], second[kCount];

static void relax(double* next, const double* now, unsigned count) {
#pragma omp target
  {
    next[0] = now[0];
    next[count - 1] = now[count - 1];
    for (unsigned i = 1; i + 1 < count; ++i) next[i] = (now[i - 1] + now[i + 1]) / 4 + 1;
  }
}

static double residual(const double* next, const double* now, unsigned count) {
  double sum = 0;
#pragma omp target map(tofrom : sum)
  for (unsigned i = 0; i < count; ++i) sum += (next[i] - now[i]) * (next[i] - now[i]);
  return sum;
}

int main(void) {
  if (omp_get_num_devices() < 1) return fputs("there is no device\n", stderr), 1;
  for (int i = 0; i < kCount; ++i) first[i] = i % 17;
  int steps = 0;
  double left = 1;
#pragma omp target data map(tofrom : first) map(alloc : second)
  for (; left > 1e-12 && steps < 1000; steps += 2) {
    relax(second, first, kCount);
    relax(first, second, kCount);
    left = residual(first, second, kCount);
  }
  printf("openmp: steps=%d residual=%a field=%a,%a\n", steps, left, first[1], first[kCount / 2]);
}
