#pragma once

#include "replay/play/replay_session.h"

namespace hsareplay::replay {

// Finds the live counterparts of the agents, pools, doorbells and symbols that a detail introduces, and
// repeats the contents, missed packets and device errors that it records.
void playFact(ReplaySession& session, const Step& step);

}  // namespace hsareplay::replay
