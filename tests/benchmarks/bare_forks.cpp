// What a schedule costs at the least: a fork in which two threads hand over to each other 100 times. Prints
// how many such forks run in a second.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>

namespace {

std::atomic<int> turn;

void takeTurns(int self) {
  for (int i = 0; i < 50; ++i) {
    while (turn != self) ::syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, 1 - self, nullptr);
    turn = 1 - self;
    ::syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1);
  }
}

}  // namespace

int main() {
  constexpr int kForks = 500;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kForks; ++i) {
    if (::fork() == 0) {
      std::thread other(takeTurns, 1);
      takeTurns(0);
      other.join();
      ::_exit(0);
    }
    ::wait(nullptr);
  }
  std::printf("%f\n",
              kForks / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
