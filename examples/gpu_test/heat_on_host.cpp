// A host function that stands in for the kernel. Playback does not need it. It serves to run the test with
// neither a GPU nor a trace:
//
//   hsareplay run --host-kernels build/libheat_on_host.so -- build/heat_test
#include <hsareplay/host_kernels.h>

#include <algorithm>
#include <cmath>

HSAREPLAY_KERNEL(relax) {
  const float* from = HSAREPLAY_POINTER(launch, 0, float);
  float* to = HSAREPLAY_POINTER(launch, 1, float);
  const int cells = HSAREPLAY_VALUE(launch, 2, int);
  float* change = HSAREPLAY_POINTER(launch, 3, float);
  for (int cell = 1; cell < cells - 1; ++cell) {
    to[cell] = (from[cell - 1] + from[cell + 1]) / 2;
    *change = std::max(*change, std::abs(to[cell] - from[cell]));
  }
}
