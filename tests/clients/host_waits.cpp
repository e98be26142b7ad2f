// Threads that wait for each other in ways that the controlled scheduler cannot interpose. It uses no HSA.
// Usage: host_waits spin | spin_for_ever | pipe | inline_futex | deadlock | child
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <mutex>
#include <string>
#include <thread>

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

}  // namespace

int main(int argc, char** argv) {
  const std::string how = argc > 1 ? argv[1] : "";
  int ends[2];
  EXPECT(pipe(ends) == 0);
  std::latch bothHold(2);
  if (how == "child") awaitChild();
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
