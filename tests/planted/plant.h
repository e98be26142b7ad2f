// What the two programs with planted hangs share.
//
// Such a program runs a few threads, each of which takes random steps. Every kind of step has a correct form
// and a broken one, and most exist at two source lines. At most one step is broken. It first prints
//
//     planted KIND hsa|host PLACE
//
// where PLACE is what the head of a diagnosis has to say, and `hsa` means that a replay can show the hang.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "tests/clients/expect.h"
#include "tests/generated/dice.h"

#define HERE (std::string(__FILE_NAME__ ":") + std::to_string(__LINE__))
// Runs the statement. In a broken step, its line is the planted place.
#define PLANT_IF(step, layer, statement) \
  ((step).isBroken ? client::announce((step).kind, layer, HERE) : void()), (statement)

namespace client {

// The simulated driver never finishes a kernel with this grid, and the mock none whose name is `endless`.
inline constexpr unsigned kEndlessGrid = 777;

inline void announce(const std::string& kind, const char* layer, const std::string& place) {
  printf("planted %s %s %s\n", kind.c_str(), layer, place.c_str());
  (void)fflush(stdout);
}

struct Step {
  std::string kind;
  bool isBroken;
  Dice& dice;
};

// A worker has a function for each kind of step.
template <class Worker>
using Kinds = std::map<std::string, void (Worker::*)(const Step&)>;

class Latch {
 public:
  void open() {
    const std::lock_guard lock(mutex_);
    isOpen_ = true;
    opened_.notify_all();
  }
  [[gnu::always_inline]] void wait() {
    std::unique_lock lock(mutex_);
    opened_.wait(lock, [this] { return isOpen_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  bool isOpen_ = false;
};

// Usage: SEED none|any|KIND
template <class Worker>
void runWorkers(const Kinds<Worker>& kinds, const std::string& seed, std::string planted) {
  Dice dice(std::stoull(seed));
  const auto anyKind = [&](Dice& from) {
    return std::next(kinds.begin(), from.between(0, static_cast<unsigned>(kinds.size()) - 1))->first;
  };
  if (const std::string chosen = anyKind(dice); planted == "any") planted = chosen;
  EXPECT(planted == "none" || kinds.count(planted) == 1);
  const unsigned workers = dice.between(1, 3);
  const unsigned broken = dice.between(0, workers - 1);
  // They end together. HIP 5.2 can hang by itself if one thread destroys the last stream that has its
  // hostcall listener, while another thread's launch starts a new listener.
  std::vector<std::optional<Worker>> all(workers);
  const auto work = [&](unsigned number, uint64_t ownSeed) {
    Dice own(ownSeed);
    Worker& worker = all[number].emplace();
    const unsigned steps = own.between(2, 6);
    const unsigned brokenStep = number == broken && planted != "none" ? own.between(0, steps - 1) : steps;
    for (unsigned i = 0; i < steps; ++i) {
      const Step step{i == brokenStep ? planted : anyKind(own), i == brokenStep, own};
      (worker.*kinds.at(step.kind))(step);
    }
  };
  // Many programs have a thread that only wakes on a timer.
  if (dice.oneIn(3)) {
    std::thread([] {
      for (;;) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }).detach();
  }
  std::vector<std::thread> threads;
  for (unsigned number = 1; number < workers; ++number) threads.emplace_back(work, number, dice.next());
  work(0, dice.next());
  for (std::thread& thread : threads) thread.join();
}

// The steps that need no GPU. `work` submits some and waits for it.
inline void lockTwice(const Step& step, const std::function<void()>& work) {
  std::mutex mutex;
  mutex.lock();
  work();
  if (!step.isBroken) mutex.unlock();
  if (step.dice.oneIn(2)) {
    PLANT_IF(step, "host", mutex.lock());
  } else {
    PLANT_IF(step, "host", mutex.lock());
  }
  mutex.unlock();
}

inline void lockInTwoOrders(const Step& step, const std::function<void()>& work) {
  std::mutex first;
  std::mutex second;
  Latch hasFirst;
  Latch hasSecond;
  // Both threads wait at the same line.
  const auto take = [&](std::mutex& own, Latch& hasOwn, std::mutex& other, Latch& hasOther) {
    std::unique_lock lock(own);
    hasOwn.open();
    hasOther.wait();
    if (!step.isBroken) lock.unlock();
    PLANT_IF(step, "host", other.lock());
    other.unlock();
  };
  std::thread helper([&] { take(second, hasSecond, first, hasFirst); });
  work();
  take(first, hasFirst, second, hasSecond);
  helper.join();
}

// An exit handler takes a lock that it has already.
inline void lockAtExit(const Step& step) {
  static std::mutex mutex;
  static std::once_flag registered;
  static std::atomic<bool> isBroken{false};
  std::call_once(registered, [] {
    const auto atExit = [] {
      Dice unused(0);
      if (isBroken) mutex.lock();
      PLANT_IF((Step{"exit", isBroken, unused}), "host", mutex.lock());
      mutex.unlock();
    };
    EXPECT(std::atexit(atExit) == 0);
  });
  if (step.isBroken) isBroken = true;
}

}  // namespace client
