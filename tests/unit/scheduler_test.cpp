// The standard library's primitives, under the controlled scheduler.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <semaphore.h>
#include <threads.h>

#include <condition_variable>
#include <future>
#include <semaphore>
#include <set>
#include <shared_mutex>
#include <thread>

#include "mock_hsa/scheduler/controlled_scheduler.h"
#include "tests/unit/controlled.h"

namespace hsareplay::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

TEST(Scheduler, SleepsTakeVirtualTimeAndEndInTheOrderOfTheirDeadlines) {
  const Clock::time_point start = Clock::now();
  std::vector<int> woken;
  {
    std::vector<std::jthread> sleepers;
    for (const int hours : {30, 10, 20}) {
      sleepers.emplace_back([&, hours] {
        std::this_thread::sleep_for(std::chrono::hours(hours));
        woken.push_back(hours);
      });
    }
  }
  EXPECT_THAT(woken, ::testing::ElementsAre(10, 20, 30));
  EXPECT_EQ(std::chrono::duration_cast<std::chrono::hours>(Clock::now() - start), 30h);
}

TEST(Scheduler, AMutexExcludesAlthoughThreadsAreSwitchedWhileTheyHoldIt) {
  std::mutex mutex;
  int counter = 0;
  std::string order;
  const auto count = [&](char name) {
    for (int i = 0; i < 500; ++i) {
      const std::lock_guard lock(mutex);
      const int seen = counter;
      std::this_thread::yield();
      counter = seen + 1;
      if (!order.ends_with(name)) order += name;
    }
  };
  {
    const std::jthread a(count, 'a');
    const std::jthread b(count, 'b');
  }
  EXPECT_EQ(counter, 1000);
  EXPECT_GT(order.size(), 2);
}

TEST(Scheduler, ATimedWaitEndsAtItsDeadlineOnEitherClock) {
  std::mutex mutex;
  std::condition_variable never;
  std::unique_lock lock(mutex);
  const Clock::time_point start = Clock::now();
  EXPECT_EQ(never.wait_for(lock, 1h), std::cv_status::timeout);
  EXPECT_EQ(never.wait_until(lock, std::chrono::system_clock::now() + 2h), std::cv_status::timeout);
  EXPECT_EQ(std::chrono::duration_cast<std::chrono::minutes>(Clock::now() - start), 180min);
}

TEST(Scheduler, AThreadThatYieldsInALoopDoesNotKeepTimeFromPassing) {
  std::atomic<bool> done = false;
  const std::jthread sleeper([&] {
    std::this_thread::sleep_for(5s);
    done = true;
  });
  int yields = 0;
  for (; !done; ++yields) std::this_thread::yield();
  EXPECT_LT(yields, 1000);
}

TEST(Scheduler, AThreadsDestructorsRunBeforeItIsJoined) {
  struct Farewell {
    int* said;
    ~Farewell() {
      std::this_thread::sleep_for(1s);
      ++*said;
    }
  };
  int said = 0;
  std::thread([&] { thread_local const Farewell kFarewell{&said}; }).join();
  EXPECT_EQ(said, 1);
}

// An hour passes at once only if the wait is under control; otherwise the test times out.
void expectAnHoursWait(const std::function<void()>& wait, const std::function<void()>& release) {
  const Clock::time_point start = Clock::now();
  const std::jthread releaser([&] {
    std::this_thread::sleep_for(1h);
    release();
  });
  wait();
  EXPECT_EQ(std::chrono::duration_cast<std::chrono::minutes>(Clock::now() - start), 60min);
}

TEST(Scheduler, FuturesSemaphoresAtomicsAndBarriersWaitInVirtualTime) {
  std::promise<void> promise;
  expectAnHoursWait([&] { promise.get_future().wait_for(2h); }, [&] { promise.set_value(); });
  std::binary_semaphore permit(0);
  expectAnHoursWait([&] { permit.acquire(); }, [&] { permit.release(); });
  std::atomic<int> flag = 0;
  expectAnHoursWait([&] { flag.wait(0); }, [&] { flag = 1, flag.notify_all(); });
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  expectAnHoursWait([&] { sem_wait(&semaphore); }, [&] { sem_post(&semaphore); });
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  int serial = 0;
  const auto meet = [&] {
    // NOLINTNEXTLINE(bugprone-posix-return): glibc gives the serial thread -1.
    serial += pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD ? 1 : 0;
  };
  for (int round = 0; round < 2; ++round) expectAnHoursWait(meet, meet);
  EXPECT_EQ(serial, 2);
  EXPECT_EQ(pthread_barrier_destroy(&barrier), 0);
}

TEST(Scheduler, ReadersShareALockAndAWriterWaitsForThemAll) {
  std::shared_timed_mutex lock;
  lock.lock_shared();
  std::thread([&] {
    EXPECT_TRUE(std::shared_lock(lock, std::try_to_lock).owns_lock());
    EXPECT_FALSE(lock.try_lock_for(1h));
  }).join();
  const std::jthread writer([&] { const std::unique_lock held(lock); });
  std::this_thread::sleep_for(1h);
  lock.unlock_shared();
}

TEST(Scheduler, OnlyOneThreadInitialisesAndAnotherTakesOverIfItThrows) {
  std::once_flag once;
  int tries = 0;
  int statics = 0;
  const auto initialise = [&] {
    [[maybe_unused]] static const int kSlow = (std::this_thread::sleep_for(1h), ++statics);
    try {
      std::call_once(once, [&] {
        std::this_thread::sleep_for(1h);
        if (++tries == 1) throw std::runtime_error("first");
      });
    } catch (const std::runtime_error&) {
      return;
    }
  };
  {
    const std::array threads{std::jthread(initialise), std::jthread(initialise), std::jthread(initialise)};
  }
  EXPECT_EQ(tries, 2);
  EXPECT_EQ(statics, 1);
}

TEST(Scheduler, C11ThreadsAreUnderControlToo) {
  const Clock::time_point start = Clock::now();
  const auto body = [](void*) {
    const timespec hour{3600, 0};
    return thrd_sleep(&hour, nullptr) + 7;
  };
  thrd_t thread{};
  int result = 0;
  ASSERT_EQ(thrd_create(&thread, body, nullptr), thrd_success);
  EXPECT_EQ(thrd_join(thread, &result), thrd_success);
  EXPECT_EQ(result, 7);
  EXPECT_GE(Clock::now() - start, 1h);
}

TEST(Scheduler, AThreadThatSleepsCanBeCancelled) {
  pthread_t thread{};
  const auto sleeper = [](void*) -> void* {
    for (;;) ::sleep(1000);
  };
  ASSERT_EQ(pthread_create(&thread, nullptr, sleeper, nullptr), 0);
  std::this_thread::sleep_for(1s);
  pthread_cancel(thread);
  void* result = nullptr;
  pthread_join(thread, &result);
  EXPECT_EQ(result, PTHREAD_CANCELED);
}

TEST(Scheduler, AThreadThatPollsDoesNotMakeAnothersLongSleepAStall) {
  std::atomic<bool> done = false;
  const std::jthread poller([&] {
    while (!done) std::this_thread::yield();
  });
  const std::jthread sleeper([&] {
    std::this_thread::sleep_for(24h);
    done = true;
  });
  {
    const mock::RuntimeLock locked(scheduler());
    scheduler().awaitStall();
  }
  EXPECT_TRUE(done.exchange(true));
}

TEST(Scheduler, ALongSleepIsNoStallButEndlessPollingIs) {
  std::atomic<int> phase = 0;
  const std::jthread worker([&] {
    std::this_thread::sleep_for(1h);
    phase = 1;
    while (phase == 1) std::this_thread::yield();
  });
  {
    const mock::RuntimeLock locked(scheduler());
    scheduler().awaitStall();
  }
  EXPECT_EQ(phase.exchange(2), 1);
}

// Whether a thread that is sampled at this address again and again is made to give way.
bool givesWayAt(const void* code) {
  ucontext_t context{};
  context.uc_mcontext.fpregs = &context.__fpregs_mem;
  context.uc_mcontext.gregs[REG_RIP] = reinterpret_cast<greg_t>(code);
  mock::SpinDetector detector;
  bool spins = false;
  for (int sample = 0; sample < 3; ++sample) {
    for (const auto start = kernel::readClock(CLOCK_THREAD_CPUTIME_ID);
         kernel::readClock(CLOCK_THREAD_CPUTIME_ID) < start + 200'000;) {
    }
    spins = detector.observe(context, 0);
  }
  return spins;
}

TEST(SpinDetector, LeavesAThreadAloneInTheCLibraryTheAllocatorAndTheLoader) {
  EXPECT_TRUE(givesWayAt(::dlsym(RTLD_DEFAULT, "__cxa_demangle")));
  for (const char* function : {"fputs", "malloc", "__tls_get_addr"})
    EXPECT_FALSE(givesWayAt(::dlsym(RTLD_DEFAULT, function))) << function;
}

TEST(PendingWakes, KeepEachObjectOnceAndLoseNoneWhenFull) {
  mock::PendingWakes wakes;
  const auto drained = [&] {
    std::vector<const void*> objects;
    wakes.drain([&](const void* object) { objects.push_back(object); });
    return objects;
  };
  const std::array<int, 100> objects{};
  for (const int index : {1, 2, 1}) wakes.add(&objects.at(index));
  EXPECT_THAT(drained(), ::testing::ElementsAre(&objects[1], &objects[2]));
  EXPECT_TRUE(wakes.empty());
  for (const int& object : objects) wakes.add(&object);
  EXPECT_THAT(drained(), ::testing::Contains(&mock::PendingWakes::kEverything));
}

}  // namespace
}  // namespace hsareplay::test
