// Puts recorded kernel arguments and data where they were, and compares results.
#pragma once

#include "replay/play/replay_session.h"

namespace hsareplay::replay {

void playContent(ReplaySession& session, const Step& step, const fb::Content& content);

}  // namespace hsareplay::replay
