// Built with AddressSanitizer, whose search for leaks at the exit finds another thread still at work.
#include <string>
#include <thread>

int main() {
  std::thread([] {
    for (std::size_t size = 1;; size = size % 100'000 + 1000) {
      [[maybe_unused]] const std::string text(size, 'x');
      std::this_thread::yield();
    }
  }).detach();
}
