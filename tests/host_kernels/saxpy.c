// The header's own example, as strict C99.
#include <hsareplay/host_kernels.h>

HSAREPLAY_KERNEL(saxpy) {
  int n = HSAREPLAY_VALUE(launch, 0, int);
  float a = HSAREPLAY_VALUE(launch, 1, float);
  const float* x = HSAREPLAY_POINTER(launch, 2, float);
  float* y = HSAREPLAY_POINTER(launch, 3, float);
  for (int i = 0; i < n; ++i) y[i] += a * x[i];
}
