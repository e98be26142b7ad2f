#include "agents/trace/copy_timer.h"

#include "rocm/api/decoding.h"

namespace hsareplay::agents {
namespace {

std::shared_ptr<Copy> describeCopy(const Function& function, const Args& args,
                                   const std::vector<Device>& devices) {
  const auto deviceIn = [&](Usage usage) {
    return std::ranges::find(devices, function.argument(args, usage), &Device::handle);
  };
  const Word bytes = copiedMemory(ApiCall::live(function, args)).bytes;
  if (!function.has(Usage::Direction)) {
    const auto from = deviceIn(Usage::SourceAgent);
    const auto to = deviceIn(Usage::DestinationAgent);
    if (from == devices.end() || to == devices.end()) return nullptr;
    return std::make_shared<Copy>(Copy{*from, *to, bytes, function.argument(args, Usage::Engine)});
  }
  const auto gpu = deviceIn(Usage::Agent);
  const auto host = std::ranges::find(devices, false, &Device::isGpu);
  if (gpu == devices.end() || host == devices.end()) return nullptr;
  const Word direction = function.argument(args, Usage::Direction);
  return std::make_shared<Copy>(
      Copy{direction >= hsaDeviceToHost ? *gpu : *host, direction % 2 == 1 ? *gpu : *host, bytes});
}

}  // namespace

std::shared_ptr<Copy> CopyTimer::begin(const Function& function, Args& args,
                                       const std::vector<Device>& devices) {
  Word& completion = args.at(function.indexOf(Usage::Completion));
  std::shared_ptr<Copy> copy = completion != 0 ? describeCopy(function, args, devices) : nullptr;
  // ROCr returns from an empty copy without touching the signal.
  if (!copy || copy->bytes == 0) return copy;
  copy->original = completion;
  copy->programProfiles = programProfiles_;
  copy->signal = pool_.take(1);
  if (copy->signal != 0) completion = copy->signal;
  return copy;
}

void CopyTimer::end(const std::shared_ptr<Copy>& copy, bool submitted) {
  if (copy->signal == 0) return;
  if (!submitted) return pool_.giveBack(std::exchange(copy->signal, 0));
  pending_.push_back(copy);
  watcher_.wake();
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
    if (copy->programProfiles) byProgramSignal_[copy->original] = copy;
    api_.call<FunctionId::hsa_signal_subtract_screlease>(copy->original, 1);
  }
  if (!complete.empty()) onCompletion_();
}

Watcher::WaitList CopyTimer::step() {
  passOnCompletions();
  Watcher::WaitList waitList;
  for (const std::shared_ptr<Copy>& copy : pending_) waitList.add(copy->signal, 1);
  return waitList;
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
  pending_.clear();
  byProgramSignal_.clear();
  pool_.clear();
  programProfiles_ = false;
}

}  // namespace hsareplay::agents
