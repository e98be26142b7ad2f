// The controlled scheduler's threads: how they begin, end, leave control and return, and what they are doing.
#include <unistd.h>

#include <climits>

#include "mock_hsa/scheduler/interposition.h"
#include "mock_hsa/scheduler/stalls/host_kernel_threads.h"
#include "mock_hsa/scheduler/stalls/library_waits.h"
#include "os/process/bare_fork.h"

namespace hsareplay::mock {

void ControlledScheduler::becomeCallingThread(Thread& thread) {
  tSelf = &thread;
  thread.tid = kernel::threadId();
  thread.handle = pthread_self();
  pthread_setspecific(exitKey_, &thread);
}

int ControlledScheduler::createThread(Word caller, pthread_t* handle, const pthread_attr_t* attributes,
                                      void* (*start)(void*), void* argument) {
  auto thread = std::make_unique<Thread>();
  thread->number = nextNumber_;
  thread->creator = caller;
  thread->start = start;
  thread->argument = argument;
  if (const int error = HSAREPLAY_REAL(pthread_create)(handle, attributes, runThread, thread.get()))
    return error;
  ++nextNumber_;
  readyThreads_.add(*thread);
  threads_[*handle] = std::move(thread);
  watchdog_.ensureStarted();
  return 0;
}

void* ControlledScheduler::runThread(void* thread) {
  Thread& self = *static_cast<Thread*>(thread);
  awaitTurn(self);
  gInstance->becomeCallingThread(self);
  // Libraries start their threads with all signals blocked.
  sigset_t sample;
  sigemptyset(&sample);
  sigaddset(&sample, SpinDetector::kSignal);
  if (SpinDetector::installHandler()) pthread_sigmask(SIG_UNBLOCK, &sample, nullptr);
  gInstance->leave();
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
  // A host kernel's threads would keep the process alive after the program's last one.
  if (scheduler.threads_.size() == 1 && std::ranges::any_of(kernel::threadIds(), runsHostKernels)) {
    scheduler.leave();
    std::exit(0);
  }
  scheduler.notify(&self);
  scheduler.progress();
  // Once it has passed the turn on, this thread must not even free memory.
  scheduler.lastEnded_ = std::move(scheduler.threads_.extract(self.handle).mapped());
  if (scheduler.threads_.empty()) {
    scheduler.watchdog_.stop();
  } else {
    Thread& next = scheduler.pickThread();
    // The first thread stays until the process ends.
    if (self.tid != ::getpid()) scheduler.leavingTid_ = self.tid;
    scheduler.handOver(self, next);
  }
  tSelf = nullptr;
}

const void* ControlledScheduler::otherThread(pthread_t handle) const {
  const auto found = threads_.find(handle);
  return found == threads_.end() || found->second.get() == tSelf ? nullptr : found->second.get();
}

void ControlledScheduler::interrupt(pthread_t handle) {
  const auto found = threads_.find(handle);
  if (found == threads_.end()) return;
  found->second->interrupted = true;
  wake(*found->second);
}

void ControlledScheduler::takeOver(const std::string& systemCall) {
  Thread& blocked = *holder_;
  blocked.uncontrolledCall = systemCall;
  blocked.hasTurn = 0;
  ++uncontrolled_;
  stuckChecks_ = 0;
  job_.self().takesSamples = true;  // The thread may have turned that off for its call.
  const std::string thread = "thread " + std::to_string(blocked.number);
  loseControl(systemCall == "none" ? thread + " ran for seconds without a switching point"
                                   : thread + " slept in the system call " + systemCall);
  handOver(blocked, pickThread());
}

// The watchdog may not have got as far as taking this thread's turn, so it waits to be admitted first.
void ControlledScheduler::arrive(Thread& thread) {
  thread.admitted = 0;
  thread.nextArrival = arrivals_;
  while (!arrivals_.compare_exchange_weak(thread.nextArrival, &thread)) {
  }
  job_.stir();
  while (thread.admitted == 0) kernel::futexWait(thread.admitted, 0);
  awaitTurn(thread);
}

void ControlledScheduler::admitArrivals() {
  for (Thread* thread = arrivals_.exchange(nullptr); thread != nullptr; thread = thread->nextArrival) {
    if (thread->uncontrolledCall.empty()) {
      thread->number = nextNumber_++;
      threads_[thread->handle].reset(thread);
      loseControl("thread " + std::to_string(thread->number) + " was not started by pthread_create");
    } else {
      thread->uncontrolledCall.clear();
      --uncontrolled_;
    }
    readyThreads_.add(*thread);
    thread->admitted = 1;
    kernel::futexWake(thread->admitted);
  }
}

// Returns whether a thread was woken. Every wait but a barrier's tolerates a wake-up for no reason.
bool ControlledScheduler::deliverPendingWakes() {
  std::size_t woken = 0;
  pendingWakes_.drain([&](const void* object) {
    if (object != &PendingWakes::kEverything) {
      woken += notify(object);
      return;
    }
    for (const auto& [handle, thread] : threads_) {
      if (thread->wait.kind != HostWait::Barrier) woken += notify(thread->wait.object);
    }
  });
  if (mustCatchUp_.exchange(false)) {
    onCatchUp();
    ++woken;
  }
  if (woken > 0)
    loseControl("a signal handler, or a thread that was not started by pthread_create, woke a thread");
  return woken > 0;
}

void ControlledScheduler::loseControl(const std::string& why) {
  if (onLossOfControl) onLossOfControl(why);
}

void ControlledScheduler::giveUpControl() {
  lock();
  watchdog_.stop();
  job_.leave();
  pthread_setspecific(exitKey_, nullptr);
  tSelf = nullptr;
  gInstance = nullptr;
}

// Without the handlers of pthread_atfork: to the program this is no fork, and it has no other thread.
int ControlledScheduler::forkWith(std::uint64_t seed, protocol::Strategy strategy) {
  const pid_t child = bareFork();
  if (child != 0) return child;
  job_.restart(seed);
  job_.self().takesSamples = job_.self().isExpected = true;
  Thread& self = *tSelf;
  self.tid = kernel::threadId();
  self.lease = watchdog_.grant(self.tid, false);
  decider_.reseed(seed, strategy);
  return 0;
}

// The child has one thread, and the device does not finish its parent's work for it.
void ControlledScheduler::resetAfterFork() {
  while (!readyThreads_.empty()) readyThreads_.take(0);
  while (!readyActors_.empty()) readyActors_.take(0);
  while (timers_.takeDue(kForever - 1) != nullptr) {
  }
  backingOff_.clear();
  parked_.clear();
  waiters_.clear();
  for (auto& [handle, thread] : threads_) {
    if (thread.get() == tSelf) continue;
    thread->blocked = thread->backingOff = false;
    onlyInParent_.push_back(std::move(thread));
  }
  std::erase_if(threads_, [](const auto& entry) { return !entry.second; });
  tSelf->tidInParent = tSelf->tid.exchange(kernel::threadId());
  decider_.forgetProcessAfterFork();
  uncontrolled_ = 0;
  arrivals_ = nullptr;
  stallWaiter_ = nullptr;
  watchdog_.forgetThreadAfterFork();
  conditionDestroyers_ = 0;
  usesRuntime_ = hadChild_ = false;
  job_.joinAfterFork();
  awaitJobsTurn();
  // The child can spin on a lock that one of the missing threads holds.
  if (!onlyInParent_.empty()) watchdog_.ensureStarted();
  beginEpoch();
  leave();
}

// After a fork, the condition still counts the waiters that only the parent has.
const ControlledScheduler::Thread* ControlledScheduler::waiterOn(const void* condition) const {
  if (const auto found = waiters_.find(condition); found != waiters_.end()) return found->second.front();
  const auto lost = std::ranges::find_if(onlyInParent_, [&](const auto& thread) {
    return thread->wait.object == condition && !thread->notified;
  });
  return lost != onlyInParent_.end() ? lost->get() : nullptr;
}

std::optional<std::uint32_t> ControlledScheduler::holderOf(const Wait& wait) const {
  if (wait.kind == HostWait::Join) return static_cast<const Thread*>(wait.object)->number;
  if (const auto held = holders_.find(wait.object); held != holders_.end()) return held->second;
  if (wait.kind != HostWait::Mutex) return std::nullopt;
  const int owner = static_cast<const pthread_mutex_t*>(wait.object)->__data.__owner;
  for (const auto& [handle, thread] : threads_) {
    if (owner != 0 && (thread->tid == owner || thread->tidInParent == owner)) return thread->number;
  }
  for (const auto& thread : onlyInParent_) {
    if (owner != 0 && thread->tid == owner) return thread->number;
  }
  return std::nullopt;
}

std::vector<HostThread> ControlledScheduler::threads() {
  std::vector<HostThread> all;
  for (const auto& [handle, thread] : threads_) {
    if (thread.get() == stallWaiter_ || (thread.get() == tSelf && !thread->blocked)) continue;
    HostThread& host = all.emplace_back(
        HostThread{thread->number, thread->tid, thread->wait.kind, thread->timed, toWord(thread->wait.object),
                   thread->wait.caller, thread->creator, holderOf(thread->wait)});
    if (const Thread* waiter = thread->destroys != nullptr ? waiterOn(thread->destroys) : nullptr) {
      host.wait = HostWait::Condition;
      host.object = toWord(thread->destroys);
      host.other = waiter->number;
      host.systemCall = HostThread::kDestroysCondition;
    }
    if (const Parking* parking = thread->wait.parking;
        parking != nullptr && parking->kind != Parking::AnyMemory && !host.other) {
      host.wait = HostWait::Kernel;
      host.object = 0;
      host.systemCall = parking->call;
    }
    if (thread->uncontrolledCall.empty()) continue;
    host = kernel::describeThread(thread->tid);
    host.number = thread->number;
  }
  for (const auto& thread : onlyInParent_)
    all.push_back({.number = thread->number, .wait = HostWait::OnlyInParent, .start = thread->creator});
  std::ranges::sort(all, {}, &HostThread::number);
  explainLibraryWaits(all);
  return all;
}

}  // namespace hsareplay::mock
