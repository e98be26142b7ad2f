// rocprofv3 preloads its profiler into every descendant, and so into this command. The profiler is meant for
// the processes that the command starts. Here it would write files of its own, catch our signals, and, on a
// machine without GPUs, abort before main. So the command starts again without it, before any library's
// constructor has run.
#pragma once

namespace hsareplay::cli {

// Puts LD_PRELOAD back, for the processes that the command starts. Call it first in main.
void restorePreloads();

}  // namespace hsareplay::cli
