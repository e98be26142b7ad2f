#include "mock_hsa/scheduler/free_scheduler.h"

#include <unistd.h>

#include <memory>
#include <thread>
#include <utility>

#include "mock_hsa/scheduler/stalls/host_kernel_threads.h"
#include "mock_hsa/scheduler/stalls/library_waits.h"
#include "os/process/signals_blocked.h"
#include "os/process/sleeping_call.h"

namespace hsareplay::mock {
namespace {

using protocol::Standing;

// Linux ends a timed sleep some 50 microseconds late, which is longer than most of the mock's kernels.
constexpr Nanoseconds kShortestSleep = 60'000;

// Not a thread id or a mutex state, which a diagnosis looks for in the futex words that threads wait on.
constexpr std::uint32_t kAsleep = ~std::uint32_t{0};

constexpr std::uint32_t kPollsBeforeYield = 16;
// On a busy machine, a yield at every poll would make a loop that counts its polls take minutes.
constexpr std::uint32_t kPollsThatAllYield = 256;
constexpr int kStepsPerTurn = 64;

constexpr Nanoseconds kCheckInterval = 100'000'000;
// A look at thousands of threads takes long, and must leave most of the time to them.
constexpr Nanoseconds kPausePerTimeLooking = 4;

// How often, a millisecond apart, to look again at a thread that runs or holds the runtime lock.
constexpr int kRetries = 50;
constexpr Nanoseconds kRetryPause = 1'000'000;

// exit() destroys its thread's thread-local objects before it calls any exit handler.
constinit std::atomic<bool> gIsExiting{false};
struct ExitNotice {
  ~ExitNotice() {
    if (kernel::threadId() == ::getpid()) gIsExiting = true;
  }
};

// A process that hangs gives the others this long to be found stuck too, so that all are in one report.
constexpr Nanoseconds kLongestWaitForOthers = 15 * kSecond;
// RCCL takes some seconds to start, and its loops count while they wait.
constexpr Nanoseconds kLongestJoin = 60 * kSecond;

}  // namespace

constinit thread_local FreeScheduler::Local FreeScheduler::tLocal;

FreeScheduler::FreeScheduler() {
  static FreeScheduler* instance = nullptr;
  instance = this;
  thread_local const ExitNotice notice;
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
  if (!onStall_) return;
  threadsAtFork_ = kernel::threadIds();
  std::erase(threadsAtFork_, kernel::threadId());
  std::erase(threadsAtFork_, deviceTid_);
  std::erase_if(threadsAtFork_, runsHostKernels);
}

// The child has no device thread, and the device does not finish its parent's work for it.
void FreeScheduler::resetAfterFork() {
  while (!ready_.empty()) ready_.take(0);
  while (timers_.takeDue(kForever - 1) != nullptr) {
  }
  deviceStarted_ = false;
  blockedThreads_ = 0;
  post_ = {};
  static_cast<void>(watch_.release());  // The parent's device may have been in the middle of a look.
  ++epoch_;
  const std::uint32_t number = self().number;
  activities_.at(number).tid = kernel::threadId();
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
  activities_.push_back({.tid = kernel::threadId()});
  holder_->thread = std::construct_at(reinterpret_cast<Thread*>(storage.data()),
                                      static_cast<std::uint32_t>(activities_.size() - 1));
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
  watchForStalls();
  Thread& thread = self();
  ++blockedThreads_;
  activities_[thread.number].isBlocked = true;
  waitOn(thread.sleep, deadline);
  activities_[thread.number].isBlocked = false;
  --blockedThreads_;
}

void FreeScheduler::blockBetweenLooks(Nanoseconds deadline) {
  const std::uint32_t number = self().number;
  ++activities_[number].polls;
  activities_[number].state = 1;  // The program's own code does not run, so its state stays the same.
  block(deadline);
}

void FreeScheduler::blockUntilNeeded() {
  watchForStalls();
  waitOn(self().sleep, kForever);
}

void FreeScheduler::sleepAsWork(Nanoseconds deadline) {
  workUntil_ = std::max(workUntil_, deadline);
  block(deadline);
}

void FreeScheduler::poll(Word caller) {
  polledSinceCheck_ = true;
  Thread& thread = self();
  StallWatch::Activity& activity = activities_[thread.number];
  ++activity.polls;
  // Where the loop is unknown, it is the mock's own, which does not count.
  if (wantsStates_ && !activity.state) activity.state = stateOfCaller(caller, clocks()).value_or(1);
  if (std::exchange(thread.epoch, epoch_) != epoch_) thread.polls = 0;
  ++thread.polls;
  if (thread.polls >= kPollsBeforeYield &&
      (thread.polls < kPollsThatAllYield || thread.polls % kPollsThatAllYield == 0))
    letOthersIn();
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

void FreeScheduler::takeDueSteps() {
  for (int steps = 0; steps < kStepsPerTurn; ++steps) {
    while (Task* due = timers_.takeDue(now())) ready_.add(*due);
    if (ready_.empty()) break;
    static_cast<Actor&>(ready_.take(choose(ready_.size()))).step();
  }
}

void FreeScheduler::finishOwnWork() {
  if (hasKeptWork_) takeDueSteps();
  keepsWork_ = false;
  if (std::exchange(hasKeptWork_, false) && (!ready_.empty() || timers_.earliest() != kForever)) wakeDevice();
}

void FreeScheduler::wakeDevice() {
  hasKeptWork_ = hasKeptWork_ || keepsWork_;
  if (keepsWork_) return;
  if (std::exchange(deviceStarted_, true)) return end(deviceSleep_);
  const SignalsBlocked blocked;
  std::thread device([this] { runDevice(); });
  pthread_setname_np(device.native_handle(), "hsa-device");
  device.detach();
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
  std::erase_if(living, runsHostKernels);
  auto unnumbered = static_cast<std::uint32_t>(activities_.size());
  const auto numberOf = [&](std::int32_t tid) {
    const auto known =
        std::ranges::find(activities_.rbegin(), activities_.rend(), tid, &StallWatch::Activity::tid);
    return known != activities_.rend() ? static_cast<std::uint32_t>(activities_.rend() - known - 1)
                                       : unnumbered++;
  };
  // A loop of short sleeps is caught running now and then, and its sleep says more.
  int retries = 0;
  for (const std::int32_t tid : living) {
    HostThread& thread = all.emplace_back(kernel::describeThread(tid));
    for (; thread.wait == HostWait::Spin && retries < kRetries; ++retries) {
      kernel::sleep(kRetryPause);
      thread = kernel::describeThread(tid);
    }
    thread.number = numberOf(tid);
  }
  explainLibraryWaits(all);
  for (const std::int32_t tid : onlyInParent_)
    all.push_back({.number = numberOf(tid), .wait = HostWait::OnlyInParent});
  return all;
}

std::optional<std::uint32_t> FreeScheduler::holdStill() {
  // The lock's holder may itself be waiting for the crashed thread.
  for (int retries = 0; !tLocal.isEntered && retries < kRetries && !mutex_.try_lock(); ++retries)
    kernel::sleep(kRetryPause);
  return tLocal.thread != nullptr ? tLocal.thread->number : static_cast<std::uint32_t>(activities_.size());
}

Clocks FreeScheduler::clocks() {
  return {kernel::readClock(CLOCK_REALTIME), kernel::readClock(CLOCK_MONOTONIC), kFirstTimestamp + now()};
}

StallWatch::Facts FreeScheduler::takeFacts() {
  StallWatch::Facts facts{.threads = {},
                          .isMidway = gIsExiting || (isMidway && isMidway()),
                          .dependsOnPeers = dependsOnPeers,
                          .clocks = clocks()};
  for (StallWatch::Activity& activity : activities_) {
    facts.threads[activity.tid] = activity;
    activity.state.reset();
  }
  return facts;
}

// Returns whether there has been any since the last time.
bool FreeScheduler::noteProgress() {
  wantsStates_ = std::exchange(epochAtCheck_, epoch_) == epoch_ && !timers_.haveWork() && now() >= workUntil_;
  if (wantsStates_) return false;
  notJoiningAt_ = lastProgress_ = now();
  watch_.reset();
  return true;
}

void FreeScheduler::checkForStall() {
  const Nanoseconds start = now();
  nextCheck_ = start + kCheckInterval;
  const bool usesRuntime = std::exchange(polledSinceCheck_, false) || blockedThreads_ > 0;
  if (noteProgress()) return postStanding(Standing::Works);
  if (!watch_) watch_ = std::make_unique<StallWatch>();
  const StallWatch::Facts facts = takeFacts();
  leave();
  const StallWatch::Judgement judgement = watch_->look(facts);
  // The main thread has ended with pthread_exit, and but for this thread the process would have too. The exit
  // handlers may need the device.
  if (!judgement.hasThreads) std::thread([] { std::exit(0); }).detach();
  nextCheck_ = std::max(nextCheck_, now() + kPausePerTimeLooking * std::min(now() - start, kSecond));
  enter();
  if (noteProgress()) return postStanding(Standing::Works);
  if (!ready_.empty()) return;
  if (judgement.computes && !usesRuntime) lastProgress_ = now();
  judge(judgement, facts.isMidway);
}

void FreeScheduler::judge(const StallWatch::Judgement& judgement, bool isMidway) {
  if (!isJoiningPeers || !isJoiningPeers()) notJoiningAt_ = now();
  const bool joinsInVain = patience_ == 0 && now() - notJoiningAt_ >= kLongestJoin;
  const bool isOverdue = patience_ != 0 && now() - lastProgress_ >= patience_;
  const bool isInferred = patience_ == 0 && judgement.repeatedFor != 0;
  const bool isExcused = !isOverdue &&
                         (judgement.isCertain || isInferred || judgement.standing == Standing::Stuck) &&
                         excusesStall && excusesStall();
  const bool hangsAlone =
      judgement.isCertain || isInferred || (isOverdue && (!judgement.needsPeers || stallBoard == nullptr));
  const Standing standing = isExcused                                             ? Standing::Works
                            : hangsAlone                                          ? Standing::Hung
                            : !isMidway && SleepingCall(::getpid()).awaitsChild() ? Standing::AwaitsChild
                            : isOverdue || joinsInVain                            ? Standing::Stuck
                            : judgement.computes                                  ? Standing::Computes
                            : patience_ == 0                                      ? judgement.standing
                                                                                  : Standing::Works;
  if (isInferred) {
    doubt_ =
        "the hang is inferred: for " + std::to_string(judgement.repeatedFor / kSecond) +
        " s, threads only waited or repeated themselves. If a later deadline or a signal would end that, "
        "allow more time with --hang-timeout";
  } else if (patience_ == 0 && !hangsAlone) {
    doubt_ =
        "the hang is inferred: for 10 s or more, the command's processes only waited or repeated themselves. "
        "If a "
        "later deadline or another program would end that, allow more time with --hang-timeout";
  }
  postStanding(standing, judgement.mayHearOutside);
  const Nanoseconds waitForOthers =
      patience_ != 0 ? std::min(patience_ + 2 * kSecond, kLongestWaitForOthers) : kLongestWaitForOthers;
  if (standing == Standing::Hung && !post_.awaitsOthers(waitForOthers)) onStall_();
  doubt_.clear();
}

void FreeScheduler::postStanding(Standing standing, bool mayHearOutside) {
  post_.post(stallBoard, standing, mayHearOutside);
  if (post_.reporters() == 0) return;
  stalledProcesses_ = post_.reporters();
  onStall_();
}

void FreeScheduler::runDevice() {
  enter();
  deviceTid_ = kernel::threadId();
  for (;;) {
    takeDueSteps();
    if (now() >= nextCheck_) checkForStall();
    if (ready_.empty() && timers_.earliest() > now() + kShortestSleep) {
      waitOn(deviceSleep_, std::min(timers_.earliest(), nextCheck_));
    } else {
      letOthersIn();
    }
  }
}

}  // namespace hsareplay::mock
