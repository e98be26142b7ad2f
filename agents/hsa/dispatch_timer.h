// Times kernels, by giving each a signal of the agent's own to complete.
//
//     [kernel -> ours]  [barrier on ours -> the program's]
//
// The program's signal is still decremented by the device, in the queue's order. A host handler would be
// late: the program could see a later packet complete, and destroy the signal first.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "agents/hsa/signal_pool.h"
#include "rocm/aql.h"

namespace hsareplay::agents {

struct Timing {
  Word signal = 0;  // 0 once the kernel has completed.
  Word device = 0;
  Word queue = 0;
  Word sequence = 0;
  bool holdsBarrier = false;
  std::array<Word, 2> ticks{};  // Start and end; 0 if they are not known.
};

AqlPacket barrierPacket(Word dependency, Word completion, Word headerBits = 0);

class DispatchTimer {
 public:
  struct Followed {
    std::shared_ptr<Timing> timing;
    std::optional<AqlPacket> barrier;  // Must be submitted after the kernel.
  };

  explicit DispatchTimer(const ApiEntries& api) : api_(api), pool_(api, SignalPool::Use::Polled) {}

  // With no signal to be had, the kernel stays as it is, and has no times. Only this method can throw.
  Followed follow(Word device, Word queue, AqlPacket& kernel);
  // Whether the kernel has completed. If it has, its times are filled in.
  bool poll(Timing& timing);

  // The times that the program expects to find in a signal of its own. Null if the signal has them itself.
  const Timing* timingBehind(Word signal);
  void forgetSignal(Word signal) { byProgramSignal_.erase(signal); }

  // Call this after the queue is destroyed, and after abandon() for each of its timings.
  void forgetQueue(Word queue) { releaseBefore(queue, ~Word{0}); }
  void abandon(Timing& timing) { pool_.giveBack(std::exchange(timing.signal, 0)); }
  void clear();

 private:
  void releaseBefore(Word queue, Word sequence);

  const ApiEntries& api_;
  SignalPool pool_;
  Word sequence_ = 0;
  std::unordered_map<Word, std::shared_ptr<Timing>> byProgramSignal_;
  // Signals that have completed, but that a barrier may still have to read. By queue and sequence.
  std::map<std::pair<Word, Word>, Word> awaitingBarrier_;
};

}  // namespace hsareplay::agents
