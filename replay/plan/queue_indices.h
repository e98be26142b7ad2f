// A queue's indices need not start at 0 for the program. A tool may put packets into a new queue before it
// hands the queue over, in the recording or in the replay, and a trace may lack its front.
//
// The indices in a step therefore count from the queue's start. The planner subtracts the recorded start, and
// whoever carries the step out adds the live one.
#pragma once

#include "replay/plan/object_map.h"

namespace hsareplay::replay {

// The queue whose doorbell or indices a call uses, or null. The step's arguments must have been resolved.
const ObjectPtr& indexedQueueOf(const Step& call);
// Of such a call: its parameters from the second up to this one, exclusive, are indices. So is any result.
std::size_t endOfIndexParams(const Function& function);
// The index to pass for one of those parameters.
Word indexArgument(const Step& call, std::size_t param);

// 0 for an index before the start.
inline Word countFrom(Word start, Word index) { return index - std::min(index, start); }

// Makes the recorded indices of a step, whose outcome is known, count from their queue's start.
void countFromQueueStart(Step& step, const ObjectMap& objects);

}  // namespace hsareplay::replay
