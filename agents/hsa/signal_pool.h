// Signals of the agent's own, which are used again rather than destroyed.
#pragma once

#include <hsa/hsa_ext_amd.h>

#include <utility>

#include "agents/base/step_aside.h"
#include "agents/hsa/machine.h"

namespace hsareplay::agents {

class SignalPool {
 public:
  // The driver has only some thousand interrupt events for a whole process, so a signal that no thread
  // sleeps on goes without one.
  enum class Use : std::uint8_t { Polled, Awaited };

  SignalPool(const ApiEntries& api, Use use) : api_(api), use_(use) {}

  // 0 if the runtime has none left.
  Word take(std::int64_t value) {
    Word signal = 0;
    if (free_.empty()) {
      api_.call<FunctionId::hsa_amd_signal_create>(
          value, 0, nullptr, use_ == Use::Polled ? HSA_AMD_SIGNAL_AMD_GPU_ONLY : 0, &signal);
      return signal;
    }
    signal = free_.back();
    free_.pop_back();
    api_.call<FunctionId::hsa_signal_store_screlease>(signal, value);
    return signal;
  }

  void giveBack(Word signal) {
    if (signal != 0) attemptAnyway([&] { free_.push_back(signal); });
  }

  // Destroys the free signals when the runtime shuts down. Those in use stay, since a packet may still name
  // them.
  void clear() {
    for (const Word signal : std::exchange(free_, {})) api_.call<FunctionId::hsa_signal_destroy>(signal);
  }

  std::int64_t valueOf(Word signal) const {
    return static_cast<std::int64_t>(api_.call<FunctionId::hsa_signal_load_scacquire>(signal));
  }

 private:
  const ApiEntries& api_;
  const Use use_;
  std::vector<Word> free_;
};

}  // namespace hsareplay::agents
