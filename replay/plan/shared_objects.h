// Plans what follows from the objects that a rank shares with others.
//
// A signal is *paired* if its exporter and another of its users are both replayed. It then has the values
// that the ranks really give it. Any other shared signal is treated as one that the program writes in memory:
// replay gives it the values that the recording saw.
#pragma once

#include "replay/plan/step.h"

namespace hsareplay::replay {

// Whether a call about sharing is left out.
bool isSharingLeftOut(const Step& step);

// At the entry of an export or an import, once its outputs have their objects.
void markShared(Step& step, const Survey& survey);

// For each step, before it is played: says how it is ordered among the peers' steps.
void orderAmongPeers(Step& step, const Survey& survey);

// The signals that a copy waits for.
std::vector<ObjectPtr> dependenciesOfCopy(const Step& step);

}  // namespace hsareplay::replay
