#pragma once

#include "replay/play/stage.h"

namespace hsareplay::replay {

// Finds the live counterparts of the agents, pools, doorbells and symbols that a detail introduces.
void playFact(Stage& stage, const Step& step);

}  // namespace hsareplay::replay
