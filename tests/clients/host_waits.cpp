// Threads that wait for each other in ways that the controlled scheduler cannot interpose. It uses no HSA.
// Usage: host_waits spin | spin_for_ever | pipe | inline_futex | deadlock | child | race_to_exit |
//                   race_to_crash | random_threads
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "expect.h"

namespace {

using namespace std::chrono_literals;

std::atomic<int> gFlag;
std::mutex gFirstLock;
std::mutex gSecondLock;

void inlineFutex(int operation, int value) {
  long result = SYS_futex;
  asm volatile("xor %%r10, %%r10; syscall"
               : "+a"(result)
               : "D"(&gFlag), "S"(operation), "d"(value)
               : "rcx", "r10", "r11", "memory");
}

void lockBoth(std::mutex& first, std::mutex& second, std::latch& bothHold) {
  const std::lock_guard outer(first);
  bothHold.arrive_and_wait();
  const std::lock_guard inner(second);
}

// It gives up after a minute, which a child that runs in real time must be able to keep to.
void awaitChild() {
  const pid_t child = fork();
  if (child == 0) {
    const timespec length{0, 50'000'000};
    syscall(SYS_nanosleep, &length, nullptr);
    _exit(0);
  }
  for (int polls = 0; waitpid(child, nullptr, WNOHANG) == 0; std::this_thread::sleep_for(10ms))
    EXPECT(++polls < 6000);
}

// Whether an increment is lost between reading and writing, which are locked one by one.
bool losesAnUpdate(unsigned threads) {
  unsigned count = 0;
  const auto increment = [&] {
    const unsigned seen = (std::lock_guard(gFirstLock), count);
    const std::lock_guard lock(gFirstLock);
    count = seen + 1;
  };
  std::vector<std::thread> all(threads);
  for (std::thread& thread : all) thread = std::thread(increment);
  for (std::thread& thread : all) thread.join();
  return count != threads;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string how = argc > 1 ? argv[1] : "";
  int ends[2];
  EXPECT(pipe(ends) == 0);
  std::latch bothHold(2);
  if (how == "child") awaitChild();
  if (how == "race_to_exit" && losesAnUpdate(2)) return 7;
  if (how == "race_to_crash" && losesAnUpdate(2)) abort();
  if (how == "random_threads") losesAnUpdate(std::random_device()() % 50);

  std::thread other([&] {
    std::this_thread::sleep_for(1ms);
    if (how == "deadlock") lockBoth(gSecondLock, gFirstLock, bothHold);
    gFlag = how == "spin_for_ever" ? 0 : 1;
    inlineFutex(FUTEX_WAKE_PRIVATE, 1);
    EXPECT(write(ends[1], "x", 1) == 1);
  });
  char byte = 0;
  if (how == "deadlock") lockBoth(gFirstLock, gSecondLock, bothHold);
  if (how == "pipe") EXPECT(read(ends[0], &byte, 1) == 1);
  while (how == "inline_futex" && gFlag == 0) inlineFutex(FUTEX_WAIT_PRIVATE, 0);
  while (gFlag == 0) {
  }
  other.join();
  puts("PASS");
}
