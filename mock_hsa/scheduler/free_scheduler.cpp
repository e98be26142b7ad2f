#include "mock_hsa/scheduler/free_scheduler.h"

#include <unistd.h>

#include <memory>
#include <thread>
#include <utility>

#include "os/process/signals_blocked.h"
#include "os/process/thread_status.h"

namespace hsareplay::mock {
namespace {

// Linux ends a timed sleep some 50 microseconds late, which is longer than most of the mock's kernels.
constexpr Nanoseconds kShortestSleep = 60'000;

// Not a thread id or a mutex state, which a diagnosis looks for in the futex words that threads wait on.
constexpr std::uint32_t kAsleep = ~std::uint32_t{0};

constexpr std::uint32_t kPollsBeforeYield = 16;
constexpr int kStepsPerTurn = 64;

// The checks span a second, so that they cannot all have seen a thread that was just about to be woken.
constexpr Nanoseconds kCheckInterval = 100'000'000;
constexpr std::uint32_t kStuckChecks = 10;

// A child process that hangs reports that itself, with the cause.
bool waitsForChild() {
  const long call = kernel::statusOf(::getpid()).call;
  return call == SYS_wait4 || call == SYS_waitid;
}

}  // namespace

constinit thread_local FreeScheduler::Local FreeScheduler::tLocal;

FreeScheduler::FreeScheduler() {
  static FreeScheduler* instance = nullptr;
  instance = this;
  pthread_atfork([] { instance->prepareFork(); }, [] { instance->leave(); },
                 [] { instance->resetAfterFork(); });
}

void FreeScheduler::enter(const void* /*object*/) { enterAs(tLocal); }

bool FreeScheduler::tryEnter(const void* /*object*/) {
  Local* local = &tLocal;
  asm("" : "+r"(local));  // Or the compiler looks the variable up again for each use.
  if (local->isEntered) return false;
  enterAs(*local);
  return true;
}

inline void FreeScheduler::enterAs(Local& local) {
  local.isEntered = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  mutex_.lock();
  holder_ = &local;
  if (mustCatchUp_.load(std::memory_order_relaxed) && mustCatchUp_.exchange(false)) [[unlikely]]
    onCatchUp();
}

void FreeScheduler::leave() {
  for (Local& local = *holder_;; enterAs(local)) {
    mutex_.unlock();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    local.isEntered = false;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!mustCatchUp_.load(std::memory_order_relaxed)) return;
  }
}

void FreeScheduler::prepareFork() {
  enter();
  if (patience_ == 0) return;
  threadsAtFork_ = kernel::threadIds();
  std::erase(threadsAtFork_, kernel::threadId());
  std::erase(threadsAtFork_, deviceTid_);
}

// The child has no device thread, and the device does not finish its parent's work for it.
void FreeScheduler::resetAfterFork() {
  while (!ready_.empty()) ready_.take(0);
  while (timers_.takeDue(kForever - 1) != nullptr) {
  }
  deviceStarted_ = false;
  blockedThreads_ = 0;
  tids_.at(self().number) = kernel::threadId();
  onlyInParent_ = threadsAtFork_;
  // The child can hang on a thread that it lacks without calling the runtime, so the checks start at once.
  if (!onlyInParent_.empty()) wakeDevice();
  leave();
}

Nanoseconds FreeScheduler::now() {
  return static_cast<Nanoseconds>(std::chrono::nanoseconds(Clock::now() - start_).count());
}

FreeScheduler::Thread& FreeScheduler::addThread() {
  // Never destroyed, since programs call HSA from destructors that would run after this one.
  alignas(Thread) thread_local std::array<std::byte, sizeof(Thread)> storage;
  tids_.push_back(kernel::threadId());
  holder_->thread = std::construct_at(reinterpret_cast<Thread*>(storage.data()),
                                      static_cast<std::uint32_t>(tids_.size() - 1));
  return *holder_->thread;
}

void FreeScheduler::waitOn(Sleep& sleep, Nanoseconds deadline) {
  sleep = kAsleep;
  leave();
  if (deadline == kForever) {
    kernel::futexWait(sleep, kAsleep);
  } else {
    const timespec length = kernel::timespecOf(deadline - std::min(deadline, now()));
    kernel::futexWait(sleep, kAsleep, &length);
  }
  sleep = 0;
  enter();
}

void FreeScheduler::end(Sleep& sleep) {
  if (sleep.load(std::memory_order_relaxed) != 0 && sleep.exchange(0) != 0) kernel::futexWake(sleep);
}

void FreeScheduler::letOthersIn() {
  leave();
  std::this_thread::yield();
  enter();
}

void FreeScheduler::block(Nanoseconds deadline) {
  if (onStall_ && !deviceStarted_) wakeDevice();
  ++blockedThreads_;
  waitOn(self().sleep, deadline);
  --blockedThreads_;
}

void FreeScheduler::blockUntilNeeded() {
  if (onStall_ && !deviceStarted_) wakeDevice();
  waitOn(self().sleep, kForever);
}

void FreeScheduler::sleepAsWork(Nanoseconds deadline) {
  workUntil_ = std::max(workUntil_, deadline);
  block(deadline);
}

void FreeScheduler::poll() {
  if (patience_ != 0 && !deviceStarted_) wakeDevice();
  polledSinceCheck_ = true;
  Thread& thread = self();
  if (std::exchange(thread.epoch, epoch_) != epoch_) thread.polls = 0;
  if (++thread.polls >= kPollsBeforeYield) letOthersIn();
}

void FreeScheduler::wake(Task& task) {
  if (!task.isActor()) return end(static_cast<Thread&>(task).sleep);
  timers_.clear(task);
  ready_.add(task);
  wakeDevice();
}

void FreeScheduler::wakeAt(Actor& actor, Nanoseconds time, TimerKind kind) {
  timers_.set(actor, time, kind);
  wakeDevice();
}

void FreeScheduler::cancel(Actor& actor) {
  timers_.clear(actor);
  ready_.remove(actor);
}

void FreeScheduler::wakeDevice() {
  if (std::exchange(deviceStarted_, true)) return end(deviceSleep_);
  const SignalsBlocked blocked;
  std::thread([this] { runDevice(); }).detach();
}

void FreeScheduler::onStall(std::function<void()> function, Nanoseconds patience) {
  onStall_ = std::move(function);
  patience_ = patience;
  nextCheck_ = 0;
}

std::vector<HostThread> FreeScheduler::threads() {
  std::vector<HostThread> all;
  std::vector<std::int32_t> living = kernel::threadIds();
  std::erase(living, kernel::threadId());
  auto unnumbered = static_cast<std::uint32_t>(tids_.size());
  const auto numberOf = [&](std::int32_t tid) {
    const auto known = std::ranges::find(tids_.rbegin(), tids_.rend(), tid);
    return known != tids_.rend() ? static_cast<std::uint32_t>(tids_.rend() - known - 1) : unnumbered++;
  };
  for (const std::int32_t tid : living) all.emplace_back(kernel::describeThread(tid)).number = numberOf(tid);
  for (const std::int32_t tid : onlyInParent_)
    all.push_back({.number = numberOf(tid), .wait = HostWait::OnlyInParent});
  return all;
}

// A loop of short sleeps is caught running now and then, but hardly twice in a row.
bool FreeScheduler::isComputing() {
  const bool runs = std::ranges::count(threads(), HostWait::Spin, &HostThread::wait) > 0;
  return std::exchange(ranAtCheck_, runs) && runs;
}

void FreeScheduler::checkForStall() {
  nextCheck_ = now() + kCheckInterval;
  const bool waiting = std::exchange(polledSinceCheck_, false) || blockedThreads_ > 0 || !isComputing();
  if (std::exchange(epochAtCheck_, epoch_) != epoch_ || timers_.haveWork() || now() < workUntil_ || !waiting)
    lastProgress_ = now();
  const Nanoseconds without = now() - lastProgress_;
  stuckChecks_ =
      without >= kCheckInterval && std::ranges::none_of(threads(), &HostThread::timed) ? stuckChecks_ + 1 : 0;
  if (stuckChecks_ >= kStuckChecks && excusesStall && excusesStall()) stuckChecks_ = 0;
  if (stuckChecks_ >= kStuckChecks || (patience_ != 0 && without >= patience_ && !waitsForChild()))
    onStall_();
}

void FreeScheduler::runDevice() {
  pthread_setname_np(pthread_self(), "hsa-device");
  enter();
  deviceTid_ = kernel::threadId();
  for (;;) {
    for (int steps = 0; steps < kStepsPerTurn; ++steps) {
      while (Task* due = timers_.takeDue(now())) ready_.add(*due);
      if (ready_.empty()) break;
      static_cast<Actor&>(ready_.take(choose(ready_.size()))).step();
    }
    if (now() >= nextCheck_) checkForStall();
    if (ready_.empty() && timers_.earliest() > now() + kShortestSleep) {
      waitOn(deviceSleep_, std::min(timers_.earliest(), nextCheck_));
    } else {
      letOthersIn();
    }
  }
}

}  // namespace hsareplay::mock
