#pragma once

#include "replay/play/replay_session.h"

namespace hsareplay::replay {

// Waits for room in the ring, and writes the packet into its recorded slot.
void playPacket(ReplaySession& session, const Step& step);
// The step follows the call that is being made.
void playBurst(ReplaySession& session, Step& step);

// Before a queue goes: lets the device get as far as the program had seen it get.
void awaitReadIndex(ReplaySession& session, const Object& queue, Word seen);

// Fills the slots of packets that the recording missed with ones that do nothing.
void playMissedPackets(ReplaySession& session, const Step& step, const fb::MissedPackets& missed);

}  // namespace hsareplay::replay
