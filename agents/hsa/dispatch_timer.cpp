#include "agents/hsa/dispatch_timer.h"

namespace hsareplay::agents {

AqlPacket barrierPacket(Word dependency, Word completion, Word headerBits) {
  AqlPacket barrier{{HSA_PACKET_TYPE_BARRIER_AND | headerBits, dependency}};
  barrier.words[AqlPacket::kCompletion] = completion;
  return barrier;
}

DispatchTimer::Followed DispatchTimer::follow(Word device, Word queue, AqlPacket& kernel) {
  constexpr Word kReleaseScope = 3 << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  const Word original = kernel.completion();
  auto timing = std::make_shared<Timing>(Timing{pool_.take(1), device, queue, ++sequence_, original != 0});
  if (timing->signal == 0) return {timing, std::nullopt};
  kernel.words[AqlPacket::kCompletion] = timing->signal;
  if (original == 0) return {timing, std::nullopt};
  byProgramSignal_[original] = timing;
  return {timing, barrierPacket(timing->signal, original, kernel.header() & kReleaseScope)};
}

bool DispatchTimer::poll(Timing& timing) {
  if (timing.signal == 0) return true;
  if (pool_.valueOf(timing.signal) > 0) return false;
  api_.call<FunctionId::hsa_amd_profiling_get_dispatch_time>(timing.device, timing.signal,
                                                             timing.ticks.data());
  // Packets launch in order, so the barriers before this kernel have been passed.
  releaseBefore(timing.queue, timing.sequence);
  if (timing.holdsBarrier) {
    attemptAnyway([&] { awaitingBarrier_[{timing.queue, timing.sequence}] = timing.signal; });
  } else {
    pool_.giveBack(timing.signal);
  }
  timing.signal = 0;
  return true;
}

const Timing* DispatchTimer::timingBehind(Word signal) {
  const auto found = byProgramSignal_.find(signal);
  return found != byProgramSignal_.end() && poll(*found->second) ? found->second.get() : nullptr;
}

void DispatchTimer::releaseBefore(Word queue, Word sequence) {
  for (auto left = awaitingBarrier_.lower_bound({queue, 0});
       left != awaitingBarrier_.end() && left->first < std::pair(queue, sequence);
       left = awaitingBarrier_.erase(left))
    pool_.giveBack(left->second);
}

void DispatchTimer::clear() {
  byProgramSignal_.clear();
  awaitingBarrier_.clear();
  pool_.clear();
}

}  // namespace hsareplay::agents
