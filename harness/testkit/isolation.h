// What a test's own process tells the one that runs GoogleTest.
#pragma once

#include "hsareplay/rig.h"

namespace hsareplay::kit {

// Whether this is such a process.
bool isIsolated();
void reportExpectation(Verdict verdict, const std::string& words);

}  // namespace hsareplay::kit
