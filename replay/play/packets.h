#pragma once

#include "replay/play/stage.h"

namespace hsareplay::replay {

// Waits for room in the ring, and writes the packet into its recorded slot.
void playPacket(Stage& stage, const Step& step);
// The step follows the call that is being made.
void playBurst(Stage& stage, Step& step);

// Before a queue goes: lets the device get as far as the program had seen it get.
void awaitReadIndex(Stage& stage, const Object& queue, Word seen);

// Fills the slots of packets that the recording missed with ones that do nothing.
void playMissedPackets(Stage& stage, const Step& step, const fb::MissedPackets& missed);

}  // namespace hsareplay::replay
