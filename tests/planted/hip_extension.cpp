// A library that brings HIP into a process which has none, as Python's extensions do.
#include <hip/hip_runtime_api.h>

extern "C" [[gnu::visibility("default")]] int useHip() {
  hipStream_t stream = nullptr;
  return hipStreamCreate(&stream) != hipSuccess || hipStreamSynchronize(stream) != hipSuccess ? 1 : 0;
}
