// The write index of an intercept queue. While it is held, the program's calls work on a copy, and the
// runtime can be shown a lower value.
//
// A POSIX signal handler may use the index at any moment, even on the thread that is taking hold of it or
// letting it go. So access() never waits: it spoils such a change, which then starts again.
#pragma once

#include <atomic>
#include <optional>

#include "agents/hsa/machine.h"

namespace hsareplay::agents {

class WriteIndex {
 public:
  WriteIndex(const ApiEntries& api, Word queue) : api_(api), queue_(queue) {}

  // These need no lock. access() makes the program's call.
  Word access(const Function& function, const Args& args);
  // The program's index, if it is held.
  std::optional<Word> held() const;
  // Shows the runtime that much of an index that is held.
  void showAtLeast(Word index);

  // These are called with the agent's lock held.
  void hold();
  void show(Word index);
  Word shown() const { return shown_; }
  void letGo();

 private:
  static constexpr Word kNotHeld = ~Word{0};
  static constexpr Word kTakingHold = kNotHeld - 1;

  const ApiEntries& api_;
  const Word queue_;
  std::atomic<Word> held_{kNotHeld};
  std::atomic<unsigned> accesses_{0};  // Those that are under way.
  Word shown_ = 0;
};

}  // namespace hsareplay::agents
