// The standard library's primitives, under the controlled scheduler.
#include <gmock/gmock.h>

#include <condition_variable>
#include <set>
#include <thread>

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

TEST(Scheduler, ALongSleepIsNoStallButEndlessPollingIs) {
  std::atomic<int> phase = 0;
  const std::jthread worker([&] {
    std::this_thread::sleep_for(1h);
    phase = 1;
    while (phase == 1) std::this_thread::yield();
  });
  {
    const mock::Inside inside(scheduler());
    scheduler().awaitStall();
  }
  EXPECT_EQ(phase.exchange(2), 1);
}

}  // namespace
}  // namespace hsareplay::test
