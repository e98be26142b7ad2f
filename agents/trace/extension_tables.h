// The loader and aqlprofile extensions are in no table that a tool is given. A program fetches their
// functions itself, so the tracer puts its wrappers into the program's copy.
#pragma once

#include "agents/hsa/hsa_agent.h"

namespace hsareplay::agents {

// Gets each aqlprofile call, with the function to pass it on to.
using ProfileTracer = Word (*)(const Function& function, Entry next, const Args& args);

// Call this after a function that hands out a table has succeeded. Nothing beyond the caller's length is
// touched.
void wrapExtensionTable(const Function& function, const Args& args, const ApiEntries& next,
                        ProfileTracer tracer);

}  // namespace hsareplay::agents
