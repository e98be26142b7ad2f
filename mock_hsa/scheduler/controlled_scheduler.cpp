#include "mock_hsa/scheduler/controlled_scheduler.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "mock_hsa/scheduler/kernel.h"

namespace hsareplay::mock {
namespace {

// HIP makes four calls, so eight points, in a launch of about a microsecond.
constexpr Nanoseconds kPointCost = 100;

constexpr Nanoseconds kShortestDoze = 100;
constexpr Nanoseconds kLongestDoze = 10'000'000;

// Pollers and periodic threads never let a run go quiet. It counts as stalled when they have had both this
// much time and this many turns, and have changed nothing. One long sleep is no stall.
constexpr Nanoseconds kStallTime = 10'000'000'000;
constexpr std::uint32_t kStallJumps = 2000;

constexpr int kHangStatus = 124;

}  // namespace

ControlledScheduler::ControlledScheduler(std::uint64_t seed) : seed_(seed), policy_(seed) {
  auto& self = threads_[pthread_self()] = std::make_unique<Thread>(nextNumber_++);
  self->handle = pthread_self();
  self->hasBaton = 1;
  self->inside = false;
  pthread_key_create(&exitKey_, endThread);
  pthread_setspecific(exitKey_, self.get());
  tSelf = self.get();
  gInstance = this;
}

ControlledScheduler* ControlledScheduler::instance() {
  // Not a static with a guard: this first runs while the process has one thread, and guards are interposed.
  static bool decided = false;
  if (std::exchange(decided, true)) return gInstance;
  const char* seed = std::getenv(kSeedVariable);
  if (seed == nullptr) return nullptr;
  // The child of a fork has one thread, and none of the others' waits.
  pthread_atfork(nullptr, nullptr, [] {
    const Nanoseconds now = gInstance->now_;
    pthread_setspecific(gInstance->exitKey_, nullptr);
    auto* child = new ControlledScheduler(gInstance->seed_);
    child->now_ = child->lastProgress_ = now;
  });
  return new ControlledScheduler(std::strtoull(seed, nullptr, 10));
}

void ControlledScheduler::enter() {
  tSelf->inside = true;
  switchingPoint();
}

void ControlledScheduler::leave() {
  switchingPoint();
  tSelf->inside = false;
}

void ControlledScheduler::fireTimers() {
  while (Task* due = timers_.takeDue(now_)) wake(*due);
}

void ControlledScheduler::switchingPoint() {
  now_ += kPointCost;
  fireTimers();
  while (!readyActors_.empty() && policy_.stepsDevice())
    static_cast<Actor&>(readyActors_.take(choose(readyActors_.size()))).step();
  if (readyThreads_.empty() || !policy_.switchesThread()) return;
  Thread& self = *tSelf;
  auto& next = static_cast<Thread&>(readyThreads_.take(choose(readyThreads_.size())));
  readyThreads_.add(self);
  handOver(self, next);
  awaitBaton(self);
}

ControlledScheduler::Thread& ControlledScheduler::pickThread() {
  for (;;) {
    fireTimers();
    const std::size_t ready = readyThreads_.size() + readyActors_.size();
    if (ready == 0) {
      idle();
    } else if (const std::size_t pick = choose(ready); pick < readyThreads_.size()) {
      return static_cast<Thread&>(readyThreads_.take(pick));
    } else {
      static_cast<Actor&>(readyActors_.take(pick - readyThreads_.size())).step();
    }
  }
}

void ControlledScheduler::idle() {
  const bool quiet = timers_.earliest() == kForever;
  const bool onlyPolling =
      !timers_.haveWork() && now_ - lastProgress_ >= kStallTime && jumpsSinceProgress_ >= kStallJumps;
  if (stallWaiter_ != nullptr && (quiet || onlyPolling)) {
    wake(*stallWaiter_);
    lastProgress_ = now_;
    jumpsSinceProgress_ = 0;
  } else if (quiet) {
    static_cast<void>(
        std::fputs("hsareplay: every thread is blocked, and the device has nothing to do\n", stderr));
    ::_exit(kHangStatus);
  } else {
    now_ = timers_.earliest();
    ++jumpsSinceProgress_;
  }
}

void ControlledScheduler::handOver(Thread& from, Thread& to) {
  from.hasBaton = 0;
  to.hasBaton = 1;
  kernel::futexWake(to.hasBaton);
}

void ControlledScheduler::awaitBaton(Thread& thread) {
  while (thread.hasBaton == 0) kernel::futexWait(thread.hasBaton, 0);
}

void ControlledScheduler::block(Nanoseconds deadline) {
  Thread& self = *tSelf;
  self.blocked = true;
  if (deadline != kForever) timers_.set(self, deadline, TimerKind::Poll);
  if (Thread& next = pickThread(); &next != &self) {
    handOver(self, next);
    awaitBaton(self);
  }
}

void ControlledScheduler::wake(Task& task) {
  timers_.clear(task);
  if (task.isActor()) {
    readyActors_.add(task);
    return;
  }
  auto& thread = static_cast<Thread&>(task);
  if (std::exchange(thread.dozing, false)) std::erase(dozers_, &thread);
  if (std::exchange(thread.blocked, false)) readyThreads_.add(thread);
}

void ControlledScheduler::wakeAt(Actor& actor, Nanoseconds time, TimerKind kind) {
  timers_.set(actor, time, kind);
}

void ControlledScheduler::cancel(Actor& actor) {
  timers_.clear(actor);
  readyActors_.remove(actor);
}

void ControlledScheduler::progress() {
  ++epoch_;
  lastProgress_ = now_;
  jumpsSinceProgress_ = 0;
  while (!dozers_.empty()) wake(*dozers_.back());
}

void ControlledScheduler::pollAfter(std::uint32_t tolerated) {
  Thread& self = *tSelf;
  if (std::exchange(self.epoch, epoch_) != epoch_) self.polls = self.dozes = 0;
  if (self.polls < tolerated) {
    ++self.polls;
    return;
  }
  // Twice as long every fourth time.
  constexpr std::uint32_t kDozesToLongest = 4 * 17;
  const Nanoseconds length = std::min(kShortestDoze << (self.dozes / 4), kLongestDoze);
  self.dozes = std::min(self.dozes + 1, kDozesToLongest);
  self.dozing = true;
  dozers_.push_back(&self);
  block(now_ + length);
}

void ControlledScheduler::doze() { pollAfter(0); }

void ControlledScheduler::awaitStall() {
  stallWaiter_ = tSelf;
  block(kForever);
  stallWaiter_ = nullptr;
}

bool ControlledScheduler::waitOn(const void* object, Nanoseconds deadline) {
  Thread& self = *tSelf;
  self.waitsOn = object;
  waiters_[object].push_back(&self);
  do {
    block(deadline);
  } while (self.waitsOn != nullptr && now_ < deadline);
  if (self.waitsOn == nullptr) return true;
  self.waitsOn = nullptr;
  const auto found = waiters_.find(object);
  std::erase(found->second, &self);
  if (found->second.empty()) waiters_.erase(found);
  return false;
}

std::size_t ControlledScheduler::notify(const void* object, std::size_t count) {
  const auto found = waiters_.find(object);
  if (found == waiters_.end()) return 0;
  std::vector<Thread*>& waiting = found->second;
  std::size_t woken = 0;
  for (; woken < count && !waiting.empty(); ++woken) {
    std::swap(waiting[count < waiting.size() ? choose(waiting.size()) : waiting.size() - 1], waiting.back());
    waiting.back()->waitsOn = nullptr;
    wake(*waiting.back());
    waiting.pop_back();
  }
  if (waiting.empty()) waiters_.erase(found);
  return woken;
}

int ControlledScheduler::createThread(CreateFunction create, pthread_t* handle,
                                      const pthread_attr_t* attributes, void* (*start)(void*),
                                      void* argument) {
  auto thread = std::make_unique<Thread>(nextNumber_);
  thread->start = start;
  thread->argument = argument;
  if (const int error = create(handle, attributes, runThread, thread.get())) return error;
  ++nextNumber_;
  thread->handle = *handle;
  readyThreads_.add(*thread);
  threads_[*handle] = std::move(thread);
  return 0;
}

void* ControlledScheduler::runThread(void* thread) {
  Thread& self = *(tSelf = static_cast<Thread*>(thread));
  awaitBaton(self);
  pthread_setspecific(gInstance->exitKey_, &self);
  self.inside = false;
  return self.start(self.argument);
}

// The thread's other destructors are the program's code, so it stays under control until their last round.
void ControlledScheduler::endThread(void* thread) {
  Thread& self = *static_cast<Thread*>(thread);
  ControlledScheduler& scheduler = *gInstance;
  if (++self.destructorRounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(scheduler.exitKey_, &self);
    return;
  }
  scheduler.enter();
  scheduler.notify(&self);
  // Once the baton is gone, this thread must not so much as free memory.
  scheduler.lastEnded_ = std::move(scheduler.threads_.extract(self.handle).mapped());
  if (!scheduler.threads_.empty()) handOver(self, scheduler.pickThread());
  tSelf = nullptr;
}

bool ControlledScheduler::awaitEndOf(pthread_t handle, Nanoseconds deadline) {
  const auto found = threads_.find(handle);
  return found == threads_.end() || found->second.get() == tSelf || waitOn(found->second.get(), deadline);
}

}  // namespace hsareplay::mock
