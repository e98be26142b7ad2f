#include "capture/recorder/inspector.h"

#include <condition_variable>
#include <thread>

#include "os/process/signals_blocked.h"

namespace hsareplay::capture {

// The thread may outlive its Inspector, since nothing can interrupt the reading of debug information.
struct Inspector::Shared {
  explicit Shared(pid_t process) : pid(process) {}

  bool hasWork() const { return !addresses.empty() || threads; }

  void publish(StackTaker& taker, const std::function<void()>& more) {
    const std::lock_guard lock(mutex);
    std::ranges::move(taker.takePlaces(), std::back_inserter(findings.places));
    more();
  }

  void takeStacks(StackTaker& taker, const KnownThreads& known, Word number) {
    const bool isFirst = std::exchange(lastSilence, number) != number;
    if (isFirst) taker.forgetLooks();
    std::optional<fb::StacksT> stacks = taker.takeStacks(known);
    const auto offer = [&] {
      findings.stacks = stacks;
      findings.silence = number;
      findings.wasStopped = !stacks;
    };
    // Python's frames take longer, and the job may be killed meanwhile. So a silence's first stacks do not
    // wait.
    if (isFirst) publish(taker, offer);
    const bool hasMore = stacks && taker.addPythonFrames(*stacks);
    if (!isFirst || hasMore) publish(taker, offer);
  }

  void run() {
    StackTaker taker(pid);
    std::unique_lock lock(mutex);
    for (;;) {
      isBusy = false;
      changed.notify_all();
      changed.wait(lock, [&] { return hasWork() || isAbandoned; });
      if (isAbandoned) return;
      isBusy = true;
      const std::vector<Word> sites = std::exchange(addresses, {});
      const std::optional<KnownThreads> known = std::exchange(threads, std::nullopt);
      const Word number = silence;
      lock.unlock();
      if (!sites.empty()) taker.refresh();
      for (const Word site : sites) taker.describe(site);
      publish(taker, [] {});
      if (known) takeStacks(taker, *known, number);
      lock.lock();
    }
  }

  const pid_t pid;
  Word lastSilence = 0;  // The thread's own.

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Word> addresses;
  std::optional<KnownThreads> threads;
  Word silence = 0;
  Findings findings;
  bool isBusy = false;
  bool isAbandoned = false;
};

Inspector::Inspector(pid_t pid) : shared_(std::make_shared<Shared>(pid)) {}

Inspector::~Inspector() {
  const std::lock_guard lock(shared_->mutex);
  shared_->isAbandoned = true;
  shared_->changed.notify_all();
}

// The trace is worth more than its names, so a failure here ends only the inspection.
void Inspector::wake() {
  shared_->changed.notify_all();
  if (std::exchange(isStarted_, true)) return;
  const auto run = [shared = shared_] {
    try {
      shared->run();
    } catch (const std::exception&) {
      const std::lock_guard lock(shared->mutex);
      shared->isAbandoned = true;
      shared->changed.notify_all();
    }
  };
  try {
    const SignalsBlocked blocked;
    std::thread(run).detach();
  } catch (const std::system_error&) {
    shared_->isAbandoned = true;
  }
}

void Inspector::describe(Word address) {
  const std::lock_guard lock(shared_->mutex);
  shared_->addresses.push_back(address);
  wake();
}

void Inspector::takeStacks(Word silence, KnownThreads threads) {
  const std::lock_guard lock(shared_->mutex);
  shared_->threads = std::move(threads);
  shared_->silence = silence;
  wake();
}

Inspector::Findings Inspector::collect() {
  const std::lock_guard lock(shared_->mutex);
  return std::exchange(shared_->findings, {});
}

bool Inspector::awaitIdle(std::chrono::nanoseconds most) {
  std::unique_lock lock(shared_->mutex);
  return shared_->changed.wait_for(
      lock, most, [&] { return shared_->isAbandoned || (!shared_->isBusy && !shared_->hasWork()); });
}

}  // namespace hsareplay::capture
