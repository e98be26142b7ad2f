// What a test's own process tells the one that runs GoogleTest.
#pragma once

#include "hsareplay/rig.h"

namespace hsareplay::kit {

// Whether this process is a test's own.
bool isIsolated();
void reportExpectation(Verdict verdict, const std::string& words);

}  // namespace hsareplay::kit
