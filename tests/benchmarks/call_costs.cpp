// The calling thread's CPU time for one HSA call. It is run plainly, under the recorder, and in an LTTng
// session.
#include <benchmark/benchmark.h>
#include <x86intrin.h>

#include "tests/benchmarks/call_tracepoints.h"
#include "tests/clients/hsa_client.h"

namespace {

// No two calls are alike, so the recorder must keep each. The signal has no interrupt, which would cost a
// system call.
void exchange(benchmark::State& state) {
  hsa_signal_t signal{};
  OK(hsa_amd_signal_create(0, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal));
  hsa_signal_value_t value = 0;
  while (state.KeepRunning()) {
    ++value;
    lttng_ust_tracepoint(hsa, enter, signal.handle, value);
    const hsa_signal_value_t result = hsa_signal_exchange_relaxed(signal, value);
    lttng_ust_tracepoint(hsa, leave, result);
  }
}
BENCHMARK(exchange)->Iterations(2'000'000)->Threads(1)->Threads(2);

// The least that a record with a sound order can cost.
void twoFencedReadings(benchmark::State& state) {
  while (state.KeepRunning()) {
    for (int i = 0; i < 2; ++i) {
      _mm_lfence();
      benchmark::DoNotOptimize(__rdtsc());
    }
  }
}
BENCHMARK(twoFencedReadings)->Iterations(2'000'000);

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  client::start();
  benchmark::RunSpecifiedBenchmarks();
}
