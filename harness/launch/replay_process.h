// The process in which a trace is replayed. Tools can crash it or hang it, so the verb that started it stays
// outside and judges that.
#pragma once

namespace hsareplay::harness {

// The one argument with which the command starts itself as that process. Users never give it.
inline constexpr const char* kReplayProcessVerb = "--as-engine";

// Replays what the run file describes, and returns the exit status. Throws Error.
int runReplayProcess();

}  // namespace hsareplay::harness
