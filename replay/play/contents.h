// Puts recorded kernel arguments and data where they were, and compares results.
#pragma once

#include "replay/play/stage.h"

namespace hsareplay::replay {

void playContent(Stage& stage, const Step& step, const fb::Content& content);

}  // namespace hsareplay::replay
