// The waits inside glibc whose system call alone does not say what is waited for.
#pragma once

#include <vector>

#include "os/process/host_thread.h"

namespace hsareplay::mock {

// The function that was called, directly or through the linkage table. 0 for a call through a register.
Word functionCalledBefore(Word returnAddress);

// Among this process's threads, recognises those that sleep in pthread_once or pthread_cond_destroy, and
// gives each the thread that runs the once function, or that still waits on the condition. Adds
// "on a pipe" or "on a socket" to a read or a write.
void explainLibraryWaits(std::vector<HostThread>& threads);

// A timed wait on a condition keeps its serial number on the stack. If the thread is in one, returns where
// the part of the stack begins that is the caller's, with the saved registers. Otherwise returns its
// argument.
Word stackAboveConditionWait(Word stackPointer);

}  // namespace hsareplay::mock
