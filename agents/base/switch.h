// The program's wish to stop or resume profiling. Every agent exports the entry points, and a call of any of
// them reaches all agents in the process, which are separate libraries and share no memory.
#pragma once

#include <optional>

namespace hsareplay::agents {

// Tells the listener of later wishes, on the thread that makes them. Returns the last one so far, if any.
std::optional<bool> listenToSwitch(void (*listener)(bool resumed));

}  // namespace hsareplay::agents
