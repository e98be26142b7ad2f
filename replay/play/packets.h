#pragma once

#include "replay/play/stage.h"

namespace hsareplay::replay {

// Waits for room in the ring, and writes the packet into its recorded slot.
void playPacket(Stage& stage, const Step& step);

// Fills the slots of packets that the recording missed with ones that do nothing.
void playMissedPackets(Stage& stage, const Step& step, const fb::MissedPackets& missed);

}  // namespace hsareplay::replay
