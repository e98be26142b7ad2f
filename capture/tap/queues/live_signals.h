// The signals and groups that exist, so that the sampler never touches one that does not. One is added after
// the runtime has made it, and removed before the runtime destroys it.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "capture/tap/thread_log.h"
#include "rocm/api/entries.h"

namespace hsareplay::capture {

class LiveSignals {
 public:
  void beforeCall(const Function& function, const Args& args);
  void afterSuccess(const Function& function, const Args& args);

  Word membersOf(Word group);

  // Logs each signal that has changed since it was last sampled, and each awaited one that never was.
  void sample(ThreadLog& log, const ApiEntries& runtime, std::span<const Word> awaited);

  // The runtime is shutting down, and takes everything with it.
  void clear();

 private:
  struct Signal {
    std::optional<Word> value;  // Unknown until the first sample if another process created the signal.
    bool sampled = false;
  };

  // Recursive, because a tool that no tap lies beneath may create or destroy something inside a load.
  std::recursive_mutex mutex_;
  std::map<Word, Signal> signals_;
  std::unordered_map<Word, Word> groups_;
};

}  // namespace hsareplay::capture
