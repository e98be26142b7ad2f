// A trace whose front is cut off has queues whose indices start in the middle, and a live queue's start at 0.
#pragma once

#include <unordered_map>

#include "replay/plan/step.h"

namespace hsareplay::replay {

class IndexBases {
 public:
  // Takes every step in order, with its outcome known, and moves its indices down.
  void rebase(Step& step);

  Word baseOf(Word queue) const {
    const auto found = bases_.find(queue);
    return found != bases_.end() ? found->second : 0;
  }

 private:
  void rebaseFact(Step& step);

  std::unordered_map<Word, Word> bases_;  // By queue and by doorbell.
};

}  // namespace hsareplay::replay
