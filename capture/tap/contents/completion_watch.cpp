#include "capture/tap/contents/completion_watch.h"

#include <hsa/hsa_ext_amd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "rocm/aql.h"

namespace hsareplay::capture {

Word CompletionWatch::add(Work work) {
  const std::lock_guard lock(mutex_);
  Pending pending{std::move(work)};
  Word& signal = pending.work.signal;
  pending.isLent = signal == 0;
  if (!pending.isLent) {
    // A signal holds the times of its last completion only. Of several, all are complete when it is at 0.
    const bool isShared = users_[signal]++ > 0;
    pending.bound = asSigned(runtime_.call<FunctionId::hsa_signal_load_relaxed>(signal));
    pending.work.isTimed = pending.work.isTimed && !isShared && pending.bound == 1;
    if (isShared || !pending.work.isHeld) pending.bound = std::min<std::int64_t>(pending.bound, 1);
  } else if (!spare_.empty()) {
    signal = spare_.back();
    spare_.pop_back();
    runtime_.call<FunctionId::hsa_signal_store_relaxed>(signal, 1);
  } else if (runtime_.call<FunctionId::hsa_amd_signal_create>(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY,
                                                              &signal) != 0) {
    return 0;
  }
  const Word lent = pending.isLent ? signal : 0;
  byQueue_[pending.work.queue].push_back(std::move(pending));
  return lent;
}

void CompletionWatch::release(const Pending& pending) {
  if (!pending.isLent && --users_[pending.work.signal] == 0) users_.erase(pending.work.signal);
}

bool CompletionWatch::takeIfComplete(ThreadLog& log, const Pending& pending) {
  const Work& work = pending.work;
  if (asSigned(runtime_.call<FunctionId::hsa_signal_load_scacquire>(work.signal)) >= pending.bound)
    return false;
  std::array<Word, 2> ticks{};
  if (work.isTimed && work.queue != 0)
    runtime_.call<FunctionId::hsa_amd_profiling_get_dispatch_time>(work.gpu, work.signal, &ticks);
  if (work.isTimed && work.queue == 0)
    runtime_.call<FunctionId::hsa_amd_profiling_get_async_copy_time>(work.signal, &ticks);
  if (ticks[0] != 0 && ticks[1] >= ticks[0]) {
    Word hertz = 1;
    runtime_.call<FunctionId::hsa_system_get_info>(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &hertz);
    const auto nanoseconds = [&](Word time) {
      return static_cast<Word>(__uint128_t{time} * 1'000'000'000 / std::max<Word>(hertz, 1));
    };
    fb::DeviceTimeT time;
    time.queue = work.queue;
    time.index = work.index;
    time.signal = work.queue == 0 ? work.signal : 0;
    time.start = nanoseconds(ticks[0]);
    time.end = nanoseconds(ticks[1]);
    log.writeDetail(Origin::Program, time);
  }
  if (work.onComplete) work.onComplete(log, pending.bound);
  if (pending.isLent) spare_.push_back(work.signal);
  release(pending);
  return true;
}

// A queue is followed to its first kernel that is not over. Copies end in any order.
void CompletionWatch::look(ThreadLog& log) {
  const std::lock_guard lock(mutex_);
  // A failure here must not keep the caller from forgetting a signal that is about to be destroyed.
  log.guard([&] {
    for (auto& [queue, all] : byQueue_) {
      if (queue == 0) all.remove_if([&](const Pending& pending) { return takeIfComplete(log, pending); });
      while (queue != 0 && !all.empty() && takeIfComplete(log, all.front())) all.pop_front();
    }
  });
}

void CompletionWatch::forgetSignal(Word signal) {
  const std::lock_guard lock(mutex_);
  if (users_.erase(signal) == 0) return;
  for (auto& [queue, all] : byQueue_)
    all.remove_if([&](const Pending& pending) { return pending.work.signal == signal; });
}

// The device may yet write a signal that was lent to the queue, so such a signal is not lent again.
void CompletionWatch::forgetQueue(Word queue) {
  const std::lock_guard lock(mutex_);
  if (const auto forgotten = byQueue_.extract(queue)) {
    for (const Pending& pending : forgotten.mapped()) release(pending);
  }
}

void CompletionWatch::clear() {
  const std::lock_guard lock(mutex_);
  byQueue_.clear();
  users_.clear();
  spare_.clear();
}

}  // namespace hsareplay::capture
