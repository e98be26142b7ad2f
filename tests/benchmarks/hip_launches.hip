// Launches an empty kernel, and prints the loop's figures in seconds as JSON.
// Usage: hip_launches LAUNCHES MICROSECONDS_OF_HOST_WORK|paired
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <string>
#include <vector>

__global__ void empty() {}

static double read(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

// The functions that <<<>>> calls.
struct LaunchCalls {
  decltype(&__hipPushCallConfiguration) push;
  decltype(&hipLaunchKernel) launch;
};

static double timeOfLaunch(const LaunchCalls& calls, hipStream_t stream, int launches) {
  const double start = read(CLOCK_THREAD_CPUTIME_ID);
  for (int i = 0; i < launches; ++i) {
    dim3 grid, block;
    size_t shared = 0;
    void* noArguments = nullptr;
    if (calls.push(1, 1, 0, stream) != hipSuccess ||
        __hipPopCallConfiguration(&grid, &block, &shared, &stream) != hipSuccess ||
        calls.launch(reinterpret_cast<const void*>(empty), grid, block, &noArguments, shared, stream) !=
            hipSuccess)
      exit(1);
  }
  return (read(CLOCK_THREAD_CPUTIME_ID) - start) / launches;
}

// What preloaded wrappers add to a launch. Two runs differ by more than that, so short blocks of launches
// with and without the wrappers take turns.
static double addedByWrappers(hipStream_t stream, int launches) {
  constexpr int kBlock = 250;
  void* hip = dlopen("libamdhip64.so.5", RTLD_NOW | RTLD_NOLOAD);
  const LaunchCalls wrapped{__hipPushCallConfiguration, hipLaunchKernel};
  const LaunchCalls direct{reinterpret_cast<decltype(wrapped.push)>(dlsym(hip, "__hipPushCallConfiguration")),
                           reinterpret_cast<decltype(wrapped.launch)>(dlsym(hip, "hipLaunchKernel"))};
  std::vector<double> added;
  for (int pair = 0; pair < launches / kBlock / 2; ++pair) {
    const double first = timeOfLaunch(pair % 2 == 0 ? wrapped : direct, stream, kBlock);
    const double second = timeOfLaunch(pair % 2 == 0 ? direct : wrapped, stream, kBlock);
    added.push_back(pair % 2 == 0 ? first - second : second - first);
    if (pair % 200 == 199 && hipStreamSynchronize(stream) != hipSuccess) exit(1);
  }
  std::sort(added.begin(), added.end());
  return added[added.size() / 2];
}

int main(int argc, char** argv) {
  hipStream_t stream = nullptr;
  if (argc != 3 || hipStreamCreate(&stream) != hipSuccess) return 1;
  const int launches = std::stoi(argv[1]);
  empty<<<1, 1, 0, stream>>>();
  if (hipStreamSynchronize(stream) != hipSuccess) return 1;
  if (std::string(argv[2]) == "paired") {
    printf(R"({"added": %g})", addedByWrappers(stream, launches));
    return 0;
  }

  const double work = std::stod(argv[2]) / 1e6;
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
