// Uses the parts of the C library that differ between its versions. ci/check-glibcs runs it under each.
// Usage: libc_client waits MILLISECONDS | libc_client unwinding
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "../clients/expect.h"

namespace {

constexpr std::int64_t kBillion = 1'000'000'000;

std::int64_t nanosecondsOn(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kBillion + now.tv_nsec;
}

// The function is looked up as a program does that is newer than the headers at hand.
template <class... Arguments>
int callByName(const char* name, Arguments... arguments) {
  void* function = dlsym(RTLD_DEFAULT, name);
  EXPECT(function != nullptr);
  const int result = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  return result == -1 ? errno : result;
}

template <class... Arguments>
void expectTimeout(std::int64_t length, clockid_t clock, const char* name, Arguments... arguments) {
  const std::int64_t end = nanosecondsOn(clock) + length;
  const timespec time{end / kBillion, end % kBillion};
  expectAt(callByName(name, arguments..., &time) == ETIMEDOUT, __LINE__, name);
  const std::int64_t late = nanosecondsOn(clock) - end;
  // The wrong clock would be off by decades.
  expectAt(late >= 0 && late < 3600 * kBillion, __LINE__, name);
}

void initialise(pthread_cond_t& condition, clockid_t clock, int sharing) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, clock);
  pthread_condattr_setpshared(&attributes, sharing);
  pthread_cond_init(&condition, &attributes);
}

struct Held {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
  sem_t isHeld{};
  sem_t isDone{};
};

void* holdUntilDone(void* argument) {
  Held& held = *static_cast<Held*>(argument);
  pthread_mutex_lock(&held.mutex);
  pthread_rwlock_wrlock(&held.lock);
  sem_post(&held.isHeld);
  sem_wait(&held.isDone);
  pthread_rwlock_unlock(&held.lock);
  pthread_mutex_unlock(&held.mutex);
  return nullptr;
}

void timeOutInEveryWait(std::int64_t length) {
  Held held;
  sem_init(&held.isHeld, 0, 0);
  sem_init(&held.isDone, 0, 0);
  pthread_t holder{};
  pthread_create(&holder, nullptr, holdUntilDone, &held);
  sem_wait(&held.isHeld);
  void* result = nullptr;
  expectTimeout(length, CLOCK_REALTIME, "pthread_mutex_timedlock", &held.mutex);
  expectTimeout(length, CLOCK_REALTIME, "pthread_rwlock_timedrdlock", &held.lock);
  expectTimeout(length, CLOCK_REALTIME, "pthread_rwlock_timedwrlock", &held.lock);
  expectTimeout(length, CLOCK_REALTIME, "sem_timedwait", &held.isHeld);
  expectTimeout(length, CLOCK_REALTIME, "pthread_timedjoin_np", holder, &result);
  pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&own);
  for (const clockid_t clock : {CLOCK_REALTIME, CLOCK_MONOTONIC}) {
    expectTimeout(length, clock, "pthread_mutex_clocklock", &held.mutex, clock);
    expectTimeout(length, clock, "pthread_rwlock_clockrdlock", &held.lock, clock);
    expectTimeout(length, clock, "pthread_rwlock_clockwrlock", &held.lock, clock);
    expectTimeout(length, clock, "sem_clockwait", &held.isHeld, clock);
    expectTimeout(length, clock, "pthread_clockjoin_np", holder, &result, clock);
    pthread_cond_t condition;
    initialise(condition, clock, PTHREAD_PROCESS_PRIVATE);
    expectTimeout(length, clock, "pthread_cond_timedwait", &condition, &own);
    for (const clockid_t other : {CLOCK_REALTIME, CLOCK_MONOTONIC})
      expectTimeout(length, other, "pthread_cond_clockwait", &condition, &own, other);
  }
  pthread_mutex_unlock(&own);
  sem_post(&held.isDone);
  EXPECT(pthread_rwlock_rdlock(&held.lock) == 0 && pthread_rwlock_unlock(&held.lock) == 0);
  EXPECT(pthread_rwlock_wrlock(&held.lock) == 0 && pthread_rwlock_unlock(&held.lock) == 0);
  EXPECT(pthread_join(holder, &result) == 0);
}

void awaitAnotherProcess() {
  struct Shared {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    bool isSet;
  };
  Shared& shared = *static_cast<Shared*>(
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(&shared.mutex, &attributes);
  initialise(shared.condition, CLOCK_REALTIME, PTHREAD_PROCESS_SHARED);
  pthread_mutex_lock(&shared.mutex);
  const pid_t child = fork();
  if (child == 0) {
    pthread_mutex_lock(&shared.mutex);
    shared.isSet = true;
    pthread_cond_signal(&shared.condition);
    pthread_mutex_unlock(&shared.mutex);
    _exit(0);
  }
  while (!shared.isSet) pthread_cond_wait(&shared.condition, &shared.mutex);
  pthread_mutex_unlock(&shared.mutex);
  EXPECT(waitpid(child, nullptr, 0) == child);
}

int gCleanUps = 0;

struct CleanUp {
  ~CleanUp() { ++gCleanUps; }
};

// The scheduler's pthread_once has clean-up code of its own, so each of these unwinds through that.
void unwindThroughOnce() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  try {
    const CleanUp cleanUp;
    pthread_once(&once, [] { throw std::runtime_error("thrown"); });
    EXPECT(false);
  } catch (const std::runtime_error& error) {
    EXPECT(error.what() == std::string("thrown") && gCleanUps == 1);
  }

  static pthread_once_t cancelledOnce = PTHREAD_ONCE_INIT;
  static sem_t isInside;
  sem_init(&isInside, 0, 0);
  const auto sleepInOnce = [](void*) -> void* {
    const CleanUp cleanUp;
    pthread_once(&cancelledOnce, [] {
      sem_post(&isInside);
      for (;;) sleep(1000);
    });
    return nullptr;
  };
  pthread_t thread{};
  pthread_create(&thread, nullptr, sleepInOnce, nullptr);
  sem_wait(&isInside);
  pthread_cancel(thread);
  void* result = nullptr;
  EXPECT(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && gCleanUps == 2);
  pthread_once(&cancelledOnce, [] { ++gCleanUps; });
  EXPECT(gCleanUps == 3);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string what = argc > 1 ? argv[1] : "";
  EXPECT(what == "unwinding" || (what == "waits" && argc > 2));
  if (what == "unwinding") {
    unwindThroughOnce();
  } else {
    timeOutInEveryWait(std::stoll(argv[2]) * 1'000'000);
    awaitAnotherProcess();
  }
  puts("PASS");
}
