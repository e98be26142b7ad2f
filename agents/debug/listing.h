// The instructions round a wave's pc, with their source lines.
#pragma once

#include "agents/debug/code_object.h"

namespace hsareplay::agents::debug {

std::string listingAround(Debugger& debugger, Word architecture, CodeObject& code, Word pc);

}  // namespace hsareplay::agents::debug
