#pragma once

#include "replay/plan/step.h"
#include "replay/play/stand_in_memory.h"
#include "rocm/api/entries.h"

namespace hsareplay::replay {

// A tiled image may need more room on this GPU than on the recorded one, and more alignment than its
// allocation happens to have in this run. If so, this gives the live call of hsa_ext_image_create scratch
// memory instead.
void placeTiledImage(const ApiEntries& api, const Step& step, Args& args, StandInMemory& memory);

}  // namespace hsareplay::replay
