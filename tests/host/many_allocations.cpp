// Threads that allocate enough to take their allocator's locks, and to make it read the clock.
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

int main() {
  std::mutex mutex;
  const auto allocate = [&] {
    std::vector<void*> blocks(50);
    for (std::size_t round = 0, size = 1; round < 60; ++round) {
      for (void*& block : blocks) block = std::malloc(size = 1 + (size + 7919) % 90'000);
      for (void* block : blocks) std::free(block);
      const std::lock_guard switchingPoint(mutex);
    }
  };
  std::vector<std::thread> threads(12);
  for (std::thread& thread : threads) thread = std::thread(allocate);
  for (std::thread& thread : threads) thread.join();
  std::puts("PASS");
}
