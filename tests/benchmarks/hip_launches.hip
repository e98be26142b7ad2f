// Launches an empty kernel, and prints the loop's figures in seconds as JSON.
// Usage: hip_launches LAUNCHES MICROSECONDS_OF_HOST_WORK
#include <hip/hip_runtime.h>

#include <cstdio>
#include <ctime>
#include <string>

__global__ void empty() {}

static double read(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

int main(int argc, char** argv) {
  hipStream_t stream = nullptr;
  if (argc != 3 || hipStreamCreate(&stream) != hipSuccess) return 1;
  const int launches = std::stoi(argv[1]);
  const double work = std::stod(argv[2]) / 1e6;
  empty<<<1, 1, 0, stream>>>();
  if (hipStreamSynchronize(stream) != hipSuccess) return 1;

  const double start = read(CLOCK_MONOTONIC);
  const double startOfThread = read(CLOCK_THREAD_CPUTIME_ID);
  for (int i = 1; i <= launches; ++i) {
    empty<<<1, 1, 0, stream>>>();
    // In CPU time, so that whatever takes the processor away lengthens the run.
    for (const double end = work > 0 ? read(CLOCK_THREAD_CPUTIME_ID) + work : 0;
         work > 0 && read(CLOCK_THREAD_CPUTIME_ID) < end;) {
    }
    // HIP 5 keeps 700 bytes for each launch until then.
    if ((i % 100'000 == 0 || i == launches) && hipStreamSynchronize(stream) != hipSuccess) return 1;
  }
  printf(R"({"loop": %f, "thread": %f, "process": %f})", read(CLOCK_MONOTONIC) - start,
         read(CLOCK_THREAD_CPUTIME_ID) - startOfThread, read(CLOCK_PROCESS_CPUTIME_ID));
}
