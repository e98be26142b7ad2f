#include "agents/base/agent.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <thread>

#include "agents/base/switch.h"
#include "os/process/signals_blocked.h"

namespace hsareplay::agents {
namespace {

// For a program that ends without waiting for its last kernels.
constexpr Nanoseconds kPatienceAtEnd = 1'000'000'000;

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
        gAgent->giveUp();
        gAgent->flush(true);
      },
      nullptr);
}

bool Limit::admit() {
  if (seen_ == most_)
    warn(fmt::format("the limit of {} {} is reached, and further ones are left out", most_, what_));
  return seen_++ < most_;
}

Agent::Agent()
    : settings_(readSettings<CommonSettings>()), window_(settings_, bootTime()), ids_(wantsStableIds()) {}

void Agent::refuseToStart(const std::exception& error) {
  constexpr int kBadInput = 2;
  warn(error.what());
  ::_exit(kBadInput);
}

void Agent::start() {
  gAgent = this;
  offerSwitch();
  if (const std::optional<bool> resumed =
          listenToSwitch([](bool open) { gAgent->window_.set(open, bootTime()); }))
    window_.set(*resumed, bootTime());
  pthread_atfork(nullptr, nullptr, [] { gAgent->abandoned_ = true; });
  flush(true);
  if (settings_.flushInterval == 0) return;
  const SignalsBlocked blocked;
  std::thread([this] { flushPeriodically(); }).detach();
}

Nanoseconds Agent::bootTime() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<Nanoseconds>(time.tv_sec) * 1'000'000'000 + static_cast<Nanoseconds>(time.tv_nsec);
}

Nanoseconds Agent::now() const { return bootTime() + clockOffset_.load(std::memory_order_relaxed); }

void Agent::touch() {
  if (!std::exchange(hasNews_, true)) news_.notify_one();
}

// With no news it waits without a timeout, so that a hang is as plain to see as without the agent.
void Agent::flushPeriodically() {
  pthread_setname_np(pthread_self(), "hsareplay-flush");
  Lock lock(mutex_);
  for (;;) {
    news_.wait(lock, [this] { return hasNews_ && !isExiting_; });
    news_.wait_for(lock, std::chrono::nanoseconds(settings_.flushInterval), [] { return false; });
    if (isExiting_) continue;
    collect();
    hasNews_ = false;
    if (flush(false)) hasNews_ = true;
  }
}

void Agent::await(Lock& lock, Nanoseconds patience, const std::function<std::size_t()>& outstanding) {
  constexpr Nanoseconds kShortestNap = 20'000;
  constexpr Nanoseconds kLongestNap = 10'000'000;
  Nanoseconds waited = 0;
  std::size_t least = ~std::size_t{0};
  for (std::size_t left = outstanding(); left > 0 && waited < patience; left = outstanding()) {
    if (left < least) waited = 0;
    least = std::min(least, left);
    const Nanoseconds nap = std::clamp(waited, kShortestNap, kLongestNap);
    waited += nap;
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::nanoseconds(nap));
    lock.lock();
  }
}

void Agent::finish() {
  Lock lock(mutex_);
  await(lock, kPatienceAtEnd, [this] { return collect(); });
  giveUp();
  flush(true);
}

}  // namespace hsareplay::agents
