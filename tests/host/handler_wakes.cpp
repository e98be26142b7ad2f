// A thread waits, and code that the scheduler does not control wakes it.
// Usage: handler_wakes semaphore | futex | slow_handler | timer_thread | wrong_semaphore
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <string_view>
#include <thread>

namespace {

std::string_view gHow;
sem_t gSemaphore;
sem_t gOtherSemaphore;
std::atomic<int> gFlag;
std::mutex gMutex;
std::condition_variable gCondition;

void onSignal(int /*number*/) {
  constexpr std::uint64_t kCyclesOfSlowHandler = 50'000'000;
  for (const auto start = __builtin_ia32_rdtsc();
       gHow == "slow_handler" && __builtin_ia32_rdtsc() - start < kCyclesOfSlowHandler;) {
  }
  gFlag = 1;
  if (gHow == "futex")
    syscall(SYS_futex, &gFlag, FUTEX_WAKE_PRIVATE, 1);
  else
    sem_post(gHow == "wrong_semaphore" ? &gOtherSemaphore : &gSemaphore);
}

// It keeps the mutex until the waiter has been woken and wants it back.
void onTimer(sigval /*value*/) {
  const std::lock_guard lock(gMutex);
  gCondition.notify_one();
  gFlag = 1;
  while (gFlag == 1) std::this_thread::yield();
}

void await() {
  if (gHow == "timer_thread") {
    std::unique_lock lock(gMutex);
    while (gFlag == 0) gCondition.wait(lock);
  } else if (gHow == "futex") {
    while (gFlag == 0) syscall(SYS_futex, &gFlag, FUTEX_WAIT_PRIVATE, 0, nullptr);
  } else {
    while (sem_wait(&gSemaphore) != 0) {
    }
  }
}

// The C library starts the timer's thread without pthread_create.
void wakeFromTimerThread() {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_notify_function = onTimer;
  timer_t timer{};
  const itimerspec soon{.it_interval = {}, .it_value = {0, 1}};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &soon, nullptr);
  const timespec millisecond{0, 1'000'000};
  while (gFlag == 0) syscall(SYS_nanosleep, &millisecond, nullptr);
  usleep(1000);
  gFlag = 2;
}

}  // namespace

int main(int argc, char** argv) {
  gHow = argc > 1 ? argv[1] : "";
  sem_init(&gSemaphore, 0, 0);
  sem_init(&gOtherSemaphore, 0, 0);
  if (std::signal(SIGUSR1, onSignal) == SIG_ERR) return 2;
  std::thread waiter(await);
  // In virtual time, a sleep lasts until the other thread waits.
  sleep(1);
  if (gHow == "timer_thread")
    wakeFromTimerThread();
  else
    pthread_kill(waiter.native_handle(), SIGUSR1);
  waiter.join();
  std::puts("PASS");
}
