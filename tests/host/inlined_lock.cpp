// A thread takes a mutex twice, in inlined functions. backtrace_test.cpp finds the lines by their comments.
#include <mutex>
#include <thread>

namespace app {

std::mutex gLock;

[[gnu::always_inline]] inline void inner() {
  const std::lock_guard<std::mutex> again(gLock);  // In inner.
}

[[gnu::always_inline]] inline void middle() {
  const std::lock_guard<std::mutex> first(gLock);
  inner();  // In middle.
}

[[gnu::noinline]] void outer() {
  middle();  // In outer.
  asm volatile("");
}

}  // namespace app

int main() {
  std::thread([] {
    app::outer();  // In the lambda.
    asm volatile("");
  }).join();
}
