// The program's requests to stop or resume profiling. Every agent exports the entry points, and a call of any
// of them reaches all agents in the process, which are separate libraries and share no memory.
#pragma once

#include <optional>

namespace hsareplay::agents {

// Calls the listener for each later request, on the thread that makes it. Returns the last request so far, if
// any.
std::optional<bool> listenToSwitch(void (*listener)(bool resumed));

}  // namespace hsareplay::agents
