// Lets one real thread run at a time, steps the device in between, and keeps virtual time, so that a seed
// fixes the whole run.
//
// The running thread holds a baton. It gives it up only in here: at a switching point, or to block. Whoever
// holds it also steps the actors and fires the timers, so a single-threaded program never switches at all.
//
// Time passes by a little at each switching point. It jumps to the next deadline only when every thread is
// blocked or dozing. A thread dozes when it yields or keeps polling: it sleeps until something changes, or
// for a while that grows as long as nothing does.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>
#include <unordered_map>

#include "mock_hsa/scheduler/random_policy.h"
#include "mock_hsa/scheduler/task_sets.h"

namespace hsareplay::mock {

class ControlledScheduler final : public Scheduler {
 public:
  struct Thread final : Task {
    explicit Thread(std::uint32_t number) : Task(false), number(number) {}

    const std::uint32_t number;
    std::atomic<std::uint32_t> hasBaton{0};
    bool inside = true;
    bool blocked = false;
    bool dozing = false;
    const void* waitsOn = nullptr;
    std::uint64_t epoch = 0;  // Of its last poll.
    std::uint32_t polls = 0;
    std::uint32_t dozes = 0;

    pthread_t handle{};
    void* (*start)(void*) = nullptr;
    void* argument = nullptr;
    int destructorRounds = 0;
  };

  // The calling thread becomes thread 0, and holds the baton.
  explicit ControlledScheduler(std::uint64_t seed);

  // The process's scheduler, if the calling thread is under its control and not already inside.
  static ControlledScheduler* inControl() { return tSelf != nullptr && !tSelf->inside ? gInstance : nullptr; }
  // Takes control if the environment asks for it. Null if not.
  static ControlledScheduler* instance();

  void enter() override;
  void leave() override;
  Nanoseconds now() override { return now_; }
  std::uint64_t choose(std::uint64_t bound) override { return bound <= 1 ? 0 : policy_.below(bound); }
  Task& currentThread() override { return *tSelf; }
  std::uint32_t currentThreadNumber() override { return tSelf->number; }
  void block(Nanoseconds deadline) override;
  void poll() override { pollAfter(kPollsBeforeDoze); }
  void wake(Task& task) override;
  void wakeAt(Actor& actor, Nanoseconds time, TimerKind kind) override;
  void cancel(Actor& actor) override;
  void progress() override;
  void awaitStall() override;

  // Starts another schedule in the same process.
  void reseed(std::uint64_t seed) { policy_ = RandomPolicy(seed); }

  // For the interposed functions, from inside.

  void doze();
  void pollAfter(std::uint32_t tolerated);

  // Waits on an object of the program's, named by its address. False if the deadline passed first.
  bool waitOn(const void* object, Nanoseconds deadline);
  // Wakes at most `count` of its waiters, which the policy picks, and returns how many.
  std::size_t notify(const void* object, std::size_t count = ~std::size_t{0});

  using CreateFunction = int (*)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
  int createThread(CreateFunction create, pthread_t* handle, const pthread_attr_t* attributes,
                   void* (*start)(void*), void* argument);
  // False if the deadline passed first.
  bool awaitEndOf(pthread_t handle, Nanoseconds deadline);

 private:
  // HIP reads a queue's index twice in a row without waiting for anything.
  static constexpr std::uint32_t kPollsBeforeDoze = 4;

  static void* runThread(void* thread);
  static void endThread(void* thread);

  void switchingPoint();
  void fireTimers();
  Thread& pickThread();
  void idle();
  static void handOver(Thread& from, Thread& to);
  static void awaitBaton(Thread& thread);

  static inline ControlledScheduler* gInstance = nullptr;
  [[gnu::tls_model("initial-exec")]] static inline thread_local Thread* tSelf = nullptr;

  const std::uint64_t seed_;
  RandomPolicy policy_;
  Nanoseconds now_ = 0;
  ReadySet readyThreads_;
  ReadySet readyActors_;
  Timers timers_;
  std::vector<Thread*> dozers_;
  std::unordered_map<const void*, std::vector<Thread*>> waiters_;
  std::unordered_map<pthread_t, std::unique_ptr<Thread>> threads_;
  std::unique_ptr<Thread> lastEnded_;
  std::uint32_t nextNumber_ = 0;
  pthread_key_t exitKey_{};

  std::uint64_t epoch_ = 1;  // Counts progress.
  Nanoseconds lastProgress_ = 0;
  std::uint32_t jumpsSinceProgress_ = 0;
  Thread* stallWaiter_ = nullptr;
};

}  // namespace hsareplay::mock
