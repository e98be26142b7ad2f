#include "agents/base/agent.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <thread>

#include "agents/base/agent_thread.h"
#include "agents/base/switch.h"
#include "os/process/system_calls.h"

namespace hsareplay::agents {
namespace {

// How long to wait at exit for kernels that the program has not waited for.
constexpr Nanoseconds kTimeoutAtExit = kSecond;

Agent* gAgent = nullptr;

// Agents are outside the global scope, where their OnLoad could be taken for another tool's. This library
// has only the entry points that programs look for there.
void offerSwitch() {
  Dl_info self{};
  if (::dladdr(static_cast<void*>(&gAgent), &self) == 0) return;
  const std::string_view path = self.dli_fname;
  ::dlopen((std::string(path.substr(0, path.rfind('/') + 1)) + "libhsareplay-switch.so").c_str(),
           RTLD_LAZY | RTLD_GLOBAL);
  ::dlerror();
}

}  // namespace

// HIP 5 never shuts the runtime down, and HIP 6 does so after this. So the device is waited for here, while
// the runtime is whole, and the files are written once more when every library has been finalised.
[[gnu::destructor]] void finishAtExit() {
  if (gAgent == nullptr || gAgent->isAbandoned()) return;
  gAgent->finish();
  {
    const Agent::Lock lock(gAgent->mutex_);
    gAgent->isExiting_ = true;
  }
  ::on_exit(
      [](int /*status*/, void* /*argument*/) {
        const Agent::Lock lock(gAgent->mutex_);
        gAgent->isFinalised_ = true;
        gAgent->completeFiles();
      },
      nullptr);
}

bool Limit::admit() {
  if (seen_ == most_)
    warn(fmt::format("the limit of {} {} is reached, and further ones are left out", most_, what_));
  return seen_++ < most_;
}

void SignalSafeWarning::giveOnce() {
  if (!isGiven_.exchange(true))
    kernel::call(SYS_write, STDERR_FILENO, reinterpret_cast<long>(line_.data()), std::ssize(line_));
}

Agent::Agent()
    : settings_(readSettings<CommonSettings>()), window_(settings_, bootTime()), ids_(wantsStableIds()) {
  output::onFileLost(stepAside);
}

void Agent::refuseToStart(const std::exception& error) {
  constexpr int kBadInput = 2;
  attemptAnyway([&] { warn(error.what()); });
  // On the mock, this tells the command that the exit status is not the program's.
  if (void* refuse = ::dlsym(RTLD_DEFAULT, "hsareplay_mock_refuse_input"))
    reinterpret_cast<void (*)()>(refuse)();
  ::_exit(kBadInput);
}

void Agent::start() {
  gAgent = this;
  attempt(offerSwitch);
  if (const std::optional<bool> resumed =
          listenToSwitch([](bool open) { gAgent->window_.set(open, bootTime()); }))
    window_.set(*resumed, bootTime());
  pthread_atfork(nullptr, nullptr, [] { gAgent->abandoned_ = true; });
  attempt([this] {
    flush(true);
    if (settings_.flushInterval != 0)
      startThread("hsareplay-flush", [this] { flushPeriodically(); }).detach();
  });
}

Nanoseconds Agent::bootTime() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<Nanoseconds>(time.tv_sec) * kSecond + static_cast<Nanoseconds>(time.tv_nsec);
}

Nanoseconds Agent::now() const { return bootTime() + clockOffset_.load(std::memory_order_relaxed); }

void Agent::touch() {
  if (!std::exchange(hasChanges_, true)) changed_.notify_one();
}

// With nothing to write, the thread waits without a timeout, so that it does not hide a hang.
void Agent::flushPeriodically() {
  Lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return hasChanges_ && !isExiting_; });
    changed_.wait_for(lock, std::chrono::nanoseconds(settings_.flushInterval), [] { return false; });
    if (isExiting_) continue;
    attempt([this] { collect(); });
    hasChanges_ = false;
    attempt([this] {
      if (flush(false)) hasChanges_ = true;
    });
  }
}

void Agent::await(Lock& lock, Nanoseconds timeout, const std::function<std::size_t()>& outstanding) {
  constexpr Nanoseconds kShortestPause = 20'000;
  constexpr Nanoseconds kLongestPause = 10'000'000;
  Nanoseconds waited = 0;
  std::size_t least = ~std::size_t{0};
  for (std::size_t left = outstanding(); left > 0 && waited < timeout; left = outstanding()) {
    if (left < least) waited = 0;
    least = std::min(least, left);
    const Nanoseconds pause = std::clamp(waited, kShortestPause, kLongestPause);
    waited += pause;
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::nanoseconds(pause));
    lock.lock();
  }
}

void Agent::finish() {
  Lock lock(mutex_);
  await(lock, kTimeoutAtExit, [this] {
    std::size_t left = 0;
    attempt([&] { left = collect(); });
    return left;
  });
  completeFiles();
}

void Agent::completeFiles() {
  attempt([this] {
    abandonPending();
    flush(true);
  });
}

}  // namespace hsareplay::agents
