// A user of Debian's rocRAND, whose kernels come in the library's own bundle of code objects.
// With `print`, it prints a hash of each generator's samples.
// Usage: rocrand_client [print]
#include <hip/hip_runtime_api.h>
#include <rocrand/rocrand.h>

#include <string_view>
#include <vector>

#include "expect.h"

namespace {

constexpr std::size_t kSamples = 1 << 16;

void generateWith(rocrand_rng_type type, void* samples) {
  rocrand_generator generator = nullptr;
  hipStream_t stream = nullptr;
  EXPECT(hipStreamCreate(&stream) == hipSuccess);
  EXPECT(rocrand_create_generator(&generator, type) == ROCRAND_STATUS_SUCCESS);
  EXPECT(rocrand_set_stream(generator, stream) == ROCRAND_STATUS_SUCCESS);
  EXPECT(rocrand_generate_uniform(generator, static_cast<float*>(samples), kSamples) ==
         ROCRAND_STATUS_SUCCESS);
  EXPECT(rocrand_generate_poisson(generator, static_cast<unsigned*>(samples), kSamples, 4) ==
         ROCRAND_STATUS_SUCCESS);
  EXPECT(hipStreamSynchronize(stream) == hipSuccess);
  EXPECT(rocrand_destroy_generator(generator) == ROCRAND_STATUS_SUCCESS);
  EXPECT(hipStreamDestroy(stream) == hipSuccess);
}

void printHashOf(const void* samples) {
  std::vector<char> bytes(kSamples * sizeof(float));
  EXPECT(hipMemcpy(bytes.data(), samples, bytes.size(), hipMemcpyDeviceToHost) == hipSuccess);
  std::printf("samples %zx\n", std::hash<std::string_view>{}({bytes.data(), bytes.size()}));
}

// The library builds this table on the host and copies it over, so it is right although no kernel computes.
void expectDistributionOnDevice() {
  const std::vector<double> weights{1, 1, 2};
  rocrand_discrete_distribution onDevice = nullptr;
  EXPECT(rocrand_create_discrete_distribution(weights.data(), 3, 0, &onDevice) == ROCRAND_STATUS_SUCCESS);
  rocrand_discrete_distribution_st distribution{};
  std::vector<double> cumulative(3);
  EXPECT(hipMemcpy(&distribution, onDevice, sizeof distribution, hipMemcpyDeviceToHost) == hipSuccess);
  EXPECT(hipMemcpy(cumulative.data(), distribution.cdf, 3 * sizeof(double), hipMemcpyDeviceToHost) ==
         hipSuccess);
  EXPECT((cumulative == std::vector{0.25, 0.5, 1.0}));
  EXPECT(rocrand_destroy_discrete_distribution(onDevice) == ROCRAND_STATUS_SUCCESS);
}

}  // namespace

int main(int argc, char** /*argv*/) {
  int devices = 0;
  void* samples = nullptr;
  EXPECT(hipGetDeviceCount(&devices) == hipSuccess);
  EXPECT(hipSetDevice(devices - 1) == hipSuccess);
  EXPECT(hipMalloc(&samples, kSamples * sizeof(float)) == hipSuccess);
  for (const rocrand_rng_type type : {ROCRAND_RNG_PSEUDO_XORWOW, ROCRAND_RNG_PSEUDO_PHILOX4_32_10,
                                      ROCRAND_RNG_PSEUDO_MTGP32, ROCRAND_RNG_QUASI_SOBOL32}) {
    generateWith(type, samples);
    if (argc > 1) printHashOf(samples);
  }
  expectDistributionOnDevice();
  std::printf("PASS on %d devices\n", devices);
}
