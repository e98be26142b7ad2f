// Infers what a program did with the signals whose address it has (hsa_amd_signal_value_pointer). It reads
// and writes those in memory, and no trace shows that.
//
// The program may have seen such a signal's work complete at any time. So before a step that would be wrong
// while that work is unfinished, replay gives the device time to finish it. The wait is bounded, because the
// work may just as well be waiting for a later step.
#pragma once

#include <deque>

#include "replay/plan/step.h"

namespace hsareplay::replay {

class ExposedSignals {
 public:
  // The step submits work that will decrement the signal.
  void submit(Step& step, const ObjectPtr& signal);
  // The step destroys something, or puts a signal to a new use.
  void catchUp(Step& step);
  // The step is the wait or the loop of polls that the recording ends in, and `wait` is one of its calls.
  static void restoreLastSamples(Step& step, const Step& wait, const Survey& survey);
  void clear() { inFlight_.clear(); }

 private:
  // A step looks at no more signals than this, besides its own.
  static constexpr std::size_t kMostInFlight = 64;

  std::deque<ObjectPtr> inFlight_;  // Those with work that no call has seen complete, oldest first.
};

}  // namespace hsareplay::replay
