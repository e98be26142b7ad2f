// Loads that bring results to the host. Each prints the length of its loop in seconds as JSON. The number of
// steps is fixed, so that a run whose kernels compute nothing does the same work.
// Usage: hip_results solver STEPS CELLS CELLS_READ_BACK
//        hip_results launches COUNT REACHABLE_BYTES UNREACHABLE_BYTES
#include <chrono>

#include "tests/playback/resources.h"

namespace playback {
namespace {

template <class Step>
void timeLoop(size_t steps, const Step& step) {
  step();
  OK(hipDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < steps; ++i) step();
  OK(hipDeviceSynchronize());
  printf(R"({"loop": %f})", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

// Each step has two kernels and a download, whose bytes never repeat.
void solve(size_t steps, unsigned cells, unsigned readBack) {
  const Buffer<> field(Memory::Device, cells);
  const Buffer<> result(Memory::Device, 1);
  std::vector<Word> found(readBack);
  noise<<<cells / 256 + 1, 256>>>(field, cells, 1);
  timeLoop(steps, [&] {
    stir<<<cells / 256 + 1, 256>>>(field, field, cells, 1);
    reduce<<<1, 256>>>(result, field, cells, 0);
    OK(hipMemcpy(found.data(), readBack == 1 ? result : field, readBack * sizeof(Word),
                 hipMemcpyDeviceToHost));
  });
}

// Each kernel changes one word: of pinned memory, or of device memory if no bytes are to be reachable.
void launch(size_t count, size_t reachableBytes, size_t unreachableBytes) {
  const Buffer<> target(reachableBytes > 0 ? Memory::Pinned : Memory::Device,
                        reachableBytes / sizeof(Word) + 1);
  const Buffer<char> aside(Memory::Pinned, unreachableBytes + 1);
  OK(hipMemset(target, 1, target.bytes()));
  memset(aside, 1, aside.bytes());
  timeLoop(count, [&] {
    stir<<<1, 1>>>(target, target, 1, 1);
    OK(hipStreamSynchronize(nullptr));
  });
}

}  // namespace
}  // namespace playback

int main(int argc, char** argv) {
  EXPECT(argc == 5);
  const auto number = [&](int index) { return static_cast<unsigned>(std::stoul(argv[index])); };
  if (std::string(argv[1]) == "solver") {
    playback::solve(number(2), number(3), number(4));
  } else {
    playback::launch(number(2), number(3), number(4));
  }
}
