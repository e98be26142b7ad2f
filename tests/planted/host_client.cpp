// Programs that are silent or stuck outside HSA, or that meet the span library in unusual ways.
// Usage: host_client MODE [ARGUMENT]
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "tests/clients/hsa_client.h"
#include "tests/planted/plant.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] int hipDeviceSynchronize();
extern "C" [[gnu::weak]] int roctxRangePushA(const char* name);
extern "C" [[gnu::weak]] int roctxRangePop();
// NOLINTEND(readability-identifier-naming)

namespace client {
namespace {

pthread_mutex_t gSecretLock = PTHREAD_MUTEX_INITIALIZER;

void sayReady(const std::string& place) { announce("host", "host", place); }

void secretRelock() {
  pthread_mutex_lock(&gSecretLock);
  sayReady(HERE), pthread_mutex_lock(&gSecretLock);
}

// Each of these calls fails with EINTR if its thread is stopped. They end when SIGUSR1 comes.
void sleepInCalls() {
  static std::array<int, 2> ends{};
  static std::atomic<bool> isOver = false;
  EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const timeval hour{3600, 0};
  EXPECT(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof hour) == 0);
  const int poller = epoll_create1(0);
  epoll_event event{EPOLLIN, {}};
  EXPECT(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event) == 0);
  std::thread receiver([] {
    char byte = 0;
    EXPECT(recv(ends[0], &byte, 1, MSG_PEEK) == 1);
  });
  std::thread computer([] {
    while (!isOver) {
    }
  });
  std::thread ender([] {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    EXPECT(sigwaitinfo(&wanted, nullptr) == SIGUSR1 && write(ends[1], "x", 1) == 1);
    isOver = true;
  });
  sayReady(HERE), EXPECT(epoll_wait(poller, &event, 1, 3'600'000) == 1);
  for (std::thread* thread : {&receiver, &computer, &ender}) thread->join();
}

// The main thread waits for a notification that never comes, beside a thread that calls HSA on a timer.
void waitBesideTimer() {
  std::thread([] {
    for (uint64_t now = 0;; usleep(20'000)) OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now));
  }).detach();
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&gSecretLock);
  sayReady(HERE), pthread_cond_wait(&never, &gSecretLock);
}

void pollAtExit() {
  const auto poll = [] {
    for (sayReady(HERE); access("/no such file", F_OK) != 0; usleep(10'000)) {
    }
  };
  EXPECT(std::atexit(poll) == 0);
}

// The worker never calls HSA, and needs four seconds. Only one that counts shows that on its stack.
void awaitWorker(const std::string& kind) {
  constexpr int kRounds = 80;
  static int rounds = 0;
  std::thread([&] {
    const int zeroes = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    std::array<int, 2> ends{};
    EXPECT(pipe(ends.data()) == 0);
    pollfd silent{ends[0], POLLIN, 0};
    for (int count = 0; kind == "counts" && count < kRounds; ++count) usleep(50'000);
    for (char byte = 0; kind == "reads" && ++rounds < kRounds; usleep(50'000))
      EXPECT(read(zeroes, &byte, 1) == 1);
    while (kind == "polls" && ++rounds < kRounds) EXPECT(poll(&silent, 1, 50) == 0);
  }).join();
}

void relockBesideKernel(const char* codeObject) {
  const hsa_signal_t done = createSignal(1);
  submit(createQueue(), HSA_PACKET_TYPE_KERNEL_DISPATCH,
         dispatchOf(loadCode(codeObject), done, kEndlessGrid));
  std::thread([] { createSignal(1), secretRelock(); }).detach();
  await(done);
}

// libstdc++ waits for a future on a futex that is not marked private. The helper's sleeps are too short for
// its stack to be read.
void awaitHandlerBehindBarrier() {
  std::thread([] {
    for (;;) usleep(1);
  }).detach();
  static std::promise<void> hasRun;
  const hsa_signal_t done = createSignal(1);
  const auto handler = [](hsa_signal_value_t /*value*/, void* /*data*/) { return hasRun.set_value(), false; };
  OK(hsa_amd_signal_async_handler(done, HSA_SIGNAL_CONDITION_EQ, 0, handler, nullptr));
  hsa_barrier_and_packet_t barrier{};
  barrier.dep_signal[0] = createSignal(1);
  barrier.completion_signal = done;
  submit(createQueue(), HSA_PACKET_TYPE_BARRIER_AND, barrier);
  sayReady(HERE), hasRun.get_future().wait();
}

void awaitEndlessKernel(const char* codeObject, const std::string& how) {
  const hsa_signal_t done = createSignal(1);
  roctxRangePushA("solve");
  submit(createQueue(), HSA_PACKET_TYPE_KERNEL_DISPATCH,
         dispatchOf(loadCode(codeObject), done, kEndlessGrid));
  static std::atomic<bool> result = false;
  for (sayReady(HERE); how == "in_memory" && !result;) {
  }
  if (how == "beside_progress") {
    std::thread([] {
      for (const hsa_signal_t beat = createSignal(0);; usleep(100'000)) hsa_signal_add_relaxed(beat, 1);
    }).detach();
  }
  await(done);
}

void upgradeReadLock() {
  static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
  pthread_rwlock_rdlock(&table);
  sayReady(HERE), pthread_rwlock_wrlock(&table);
}

void computeInHandler() {
  const auto handler = [](hsa_signal_value_t /*value*/, void* /*data*/) {
    static std::atomic<unsigned long> sum = 1;
    for (sayReady(HERE); sum != 0; ++sum) {
    }
    return false;
  };
  OK(hsa_amd_signal_async_handler(createSignal(0), HSA_SIGNAL_CONDITION_EQ, 0, handler, nullptr));
  await(createSignal(1));
}

void shutDownBesideHandler() {
  static std::atomic<bool> hasBegun = false;
  const auto handler = [](hsa_signal_value_t /*value*/, void* /*data*/) {
    hasBegun = true;
    sayReady(HERE), pthread_mutex_lock(&gSecretLock);
    return false;
  };
  createQueue();
  pthread_mutex_lock(&gSecretLock);
  OK(hsa_amd_signal_async_handler(createSignal(0), HSA_SIGNAL_CONDITION_EQ, 0, handler, nullptr));
  while (!hasBegun) usleep(1000);
  OK(hsa_shut_down());
}

void awaitRequest() {
  static sem_t request;
  EXPECT(sem_init(&request, 0, 0) == 0 && signal(SIGUSR2, [](int) { sem_post(&request); }) != SIG_ERR);
  for (sayReady(HERE); sem_wait(&request) != 0;) {
  }
}

void takeLeakedLock() {
  static std::atomic<bool> isLocked = false;
  const auto leak = [](hsa_signal_value_t /*value*/, void* /*data*/) {
    pthread_mutex_lock(&gSecretLock);
    isLocked = true;
    return false;
  };
  OK(hsa_amd_signal_async_handler(createSignal(0), HSA_SIGNAL_CONDITION_EQ, 0, leak, nullptr));
  while (!isLocked) usleep(1000);
  sayReady(HERE), pthread_mutex_lock(&gSecretLock);
}

void pollWithClock() {
  const hsa_signal_t never = createSignal(1);
  uint64_t now = 0;
  constexpr hsa_system_info_t kClock = HSA_SYSTEM_INFO_TIMESTAMP;
  for (sayReady(HERE); hsa_signal_load_scacquire(never) != 0; hsa_system_get_info(kClock, &now)) {
  }
}

}  // namespace
}  // namespace client

int main(int count, char** arguments) {
  using namespace client;
  EXPECT(count >= 2);
  const std::string mode = arguments[1];
  if (mode == "extension") {
    EXPECT(hipDeviceSynchronize == nullptr && dlsym(RTLD_DEFAULT, "hipMalloc") == nullptr);
    return reinterpret_cast<int (*)()>(dlsym(dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL), "useHip"))();
  }
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  if (mode == "ranges") roctxRangePushA("secret outer");
  start();
  if (mode == "ranges") {
    roctxRangePushA("secret inner");
    roctxRangePop();
  }
  if (mode == "late") OK(hsa_shut_down());
  if (mode == "handler")
    OK(hsa_amd_signal_async_handler(
        createSignal(1), HSA_SIGNAL_CONDITION_EQ, 0, [](hsa_signal_value_t, void*) { return false; },
        nullptr));
  if (mode == "ranges" || mode == "early" || mode == "late" || mode == "handler") secretRelock();
  if (mode == "healthy") sleepInCalls();
  if (mode == "timer") waitBesideTimer();
  if (mode == "worker") awaitWorker(arguments[2]);
  if (mode == "leak") takeLeakedLock();
  if (mode == "beside_kernel") relockBesideKernel(arguments[2]);
  if (mode == "future") awaitHandlerBehindBarrier();
  if (mode == "kernel") awaitEndlessKernel(arguments[2], arguments[3]);
  if (mode == "shut_down") shutDownBesideHandler();
  if (mode == "request") awaitRequest();
  if (mode == "upgrade") upgradeReadLock();
  if (mode == "slow_handler") computeInHandler();
  if (mode == "exit") pollAtExit();
  if (mode == "clock") pollWithClock();
  if (mode == "crash") {
    std::thread([] { await(createSignal(1)); }).detach();
    usleep(50'000);
    abort();
  }
}
