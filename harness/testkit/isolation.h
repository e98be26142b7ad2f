// What a test's own process tells the one that runs GoogleTest.
#pragma once

#include "hsareplay/rig.h"
#include "protocol/launch.h"

namespace hsareplay::kit {

// Whether this process is a test's own.
bool isIsolated();
// A program that the test executes from now on gets this machine, ABI and tools, but not the script.
void passOnToChildren(protocol::Launch launch);
void reportExpectation(Verdict verdict, const std::string& words);

}  // namespace hsareplay::kit
