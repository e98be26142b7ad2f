#include "agents/trace/copy_timer.h"

#include "agents/base/agent_thread.h"
#include "os/process/own_memory.h"
#include "rocm/api/decoding.h"

namespace hsareplay::agents {
namespace {

// The pauses between polls double, and add up to half a second.
constexpr Nanoseconds kShortestPollPause = 1'000'000;
constexpr Nanoseconds kLongestPollPause = 256 * kShortestPollPause;
// With more stuck copies than this, the polling goes on.
constexpr std::size_t kMostWaiters = 64;

// The runtime has not checked the call yet, so the extent may be unreadable.
std::vector<Transfer> transfersOfRectangle(const Function& function, const Args& args,
                                           const std::vector<Device>& devices) {
  const auto gpu = std::ranges::find(devices, function.argument(args, Usage::Agent), &Device::handle);
  const auto host = std::ranges::find(devices, true, &Device::isCpu);
  std::array<std::uint8_t, sizeof(hsa_dim3_t)> extent{};
  if (gpu == devices.end() || host == devices.end() ||
      readOwnMemory(function.argument(args, Usage::Extent), extent, DeviceMemory::Unreadable) !=
          extent.size())
    return {};
  const auto [width, height, depth] = std::bit_cast<hsa_dim3_t>(extent);
  const Word direction = function.argument(args, Usage::Direction);
  return {{direction >= hsaDeviceToHost ? *gpu : *host, direction % 2 == 1 ? *gpu : *host,
           saturatingMultiplyAdd(Word{width} * height, depth, 0)}};
}

// Empty if the call names an agent that does not exist.
std::vector<Transfer> transfersOf(const Function& function, const Args& args,
                                  const std::vector<Device>& devices) {
  if (function.copiesRectangle()) return transfersOfRectangle(function, args, devices);
  const ApiCall call = ApiCall::live(function, args);
  const bool swaps =
      function.copiesList() && (args.at(function.indexOf("operation")) & ~Word{kListed}) == kSwapCopy;
  const auto from = std::ranges::find(devices, call.value(Usage::SourceAgent), &Device::handle);
  std::vector<Transfer> transfers;
  for (std::size_t i = 0; i < copyCount(call); ++i) {
    const auto to = std::ranges::find(devices, call.value(Usage::DestinationAgent, i), &Device::handle);
    if (from == devices.end() || to == devices.end()) return {};
    const Word bytes = copiedMemory(call, i).bytes;
    transfers.push_back({*from, *to, bytes});
    if (swaps) transfers.push_back({*to, *from, bytes});
  }
  return transfers;
}

}  // namespace

std::shared_ptr<Copy> CopyTimer::begin(const Function& function, Args& args,
                                       const std::vector<Device>& devices) {
  Word& completion = args.at(function.indexOf(Usage::Completion));
  if (completion == 0 && !function.copiesList()) return nullptr;
  auto copy = std::make_shared<Copy>(
      Copy{transfersOf(function, args, devices), function.argument(args, Usage::Engine)});
  if (copy->transfers.empty()) return nullptr;
  // ROCr returns from an empty copy without touching the signal.
  if (copy->transfers.front().bytes == 0) return copy;
  watcher_.start();
  std::list<std::shared_ptr<Copy>> entry{copy};
  copy->original = completion;
  copy->programProfiles = programProfiles_;
  copy->signal = pool_.take(1);
  if (copy->signal == 0) return copy;
  completion = copy->signal;
  pending_.splice(pending_.end(), entry);
  return copy;
}

void CopyTimer::end(const std::shared_ptr<Copy>& copy, bool submitted) {
  if (copy->signal == 0) return;
  if (!submitted) {
    pending_.remove(copy);
    // A waiter needs the signal to end.
    api_.call<FunctionId::hsa_signal_store_screlease>(copy->signal, 0);
    return pool_.giveBack(std::exchange(copy->signal, 0));
  }
  api_.call<FunctionId::hsa_amd_signal_async_handler>(copy->signal, HSA_SIGNAL_CONDITION_LT, 1, onSignal,
                                                      this);
  pause_ = kShortestPollPause;
  watcher_.wake();
}

// It may run late, when the signal belongs to another copy. That does no harm.
bool CopyTimer::onSignal(std::int64_t /*value*/, CopyTimer* self) {
  const Agent::Lock lock(self->mutex_);
  self->passOnCompletions();
  return false;
}

// A program that has seen one copy complete may take it that those before it on the same engine have. So the
// newest is looked at first, and the oldest is passed on first.
void CopyTimer::passOnCompletions() {
  std::list<std::shared_ptr<Copy>> complete;
  for (auto after = pending_.end(); after != pending_.begin();) {
    if (const auto copy = std::prev(after); pool_.valueOf((*copy)->signal) <= 0) {
      complete.splice(complete.begin(), pending_, copy);
    } else {
      --after;
    }
  }
  for (const std::shared_ptr<Copy>& copy : complete) {
    api_.call<FunctionId::hsa_amd_profiling_get_async_copy_time>(copy->signal, copy->ticks.data());
    pool_.giveBack(std::exchange(copy->signal, 0));
    if (copy->original == 0) continue;
    if (copy->programProfiles) attemptAnyway([&] { byProgramSignal_[copy->original] = copy; });
    api_.call<FunctionId::hsa_signal_subtract_screlease>(copy->original, 1);
  }
  if (!complete.empty()) onCompletion_();
}

Watcher::Sleep CopyTimer::poll() {
  passOnCompletions();
  waiters_.remove_if([](Waiter& waiter) {
    if (waiter.isDone) waiter.thread.join();
    return waiter.isDone;
  });
  bool needsPolling = false;
  for (const std::shared_ptr<Copy>& copy : pending_) {
    if (!copy->hasWaiter && pause_ > kLongestPollPause && waiters_.size() < kMostWaiters)
      attempt([&] { startWaiter(*copy); });
    needsPolling = needsPolling || !copy->hasWaiter;
  }
  if (!needsPolling) return {};
  const Nanoseconds pause = std::clamp(pause_, kShortestPollPause, kLongestPollPause);
  pause_ = 2 * pause;
  return {.timeout = pause};
}

// If the signal has gone to another copy before the thread sees it complete, the thread ends with that copy.
void CopyTimer::startWaiter(Copy& copy) {
  std::list<Waiter> entry(1);
  Waiter& waiter = entry.front();
  waiter.thread = startThread("hsareplay-copy", [this, &waiter, signal = copy.signal] {
    while (asSigned(api_.call<FunctionId::hsa_signal_wait_scacquire>(signal, HSA_SIGNAL_CONDITION_LT, 1,
                                                                     ~Word{0}, HSA_WAIT_STATE_BLOCKED)) > 0) {
    }
    const Agent::Lock lock(mutex_);
    passOnCompletions();
    waiter.isDone = true;
  });
  waiters_.splice(waiters_.end(), entry);
  copy.hasWaiter = true;
}

const Copy* CopyTimer::copyBehind(Word signal) const {
  const auto found = byProgramSignal_.find(signal);
  return found != byProgramSignal_.end() ? found->second.get() : nullptr;
}

void CopyTimer::forgetSignal(Word signal) {
  forgetTimes(signal);
  for (const std::shared_ptr<Copy>& copy : pending_) {
    if (copy->original == signal) copy->original = 0;
  }
}

void CopyTimer::stop(Agent::Lock& lock) {
  watcher_.stop(lock);
  const std::list<std::shared_ptr<Copy>> abandoned = std::exchange(pending_, {});
  if (!waiters_.empty()) {
    for (const std::shared_ptr<Copy>& copy : abandoned)
      api_.call<FunctionId::hsa_signal_store_screlease>(copy->signal, 0);
    lock.unlock();
    for (Waiter& waiter : waiters_) waiter.thread.join();
    lock.lock();
    waiters_.clear();
  }
  byProgramSignal_.clear();
  pool_.clear();
  programProfiles_ = false;
}

}  // namespace hsareplay::agents
