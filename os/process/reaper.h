// The reaper: the process that stands between us and a command whose whole tree we may have to end.
//
// It is a subreaper, so the kernel hands it every orphan of the tree, whatever group or session the orphan
// has joined. It signals only its own children, and goes on with those that it inherits from them. A child's
// id cannot be reused until its parent reaps it, so no other process is ever hit.
#pragma once

#include <sys/types.h>

#include <functional>

namespace hsareplay {

// It lacks the command's name, so that `pkill -9 hsareplay` leaves the reaper to do its work.
inline constexpr const char* kReaperName = "hsa-reaper";

// A process with this name completes the trace of another once that one has ended, and then exits. A reaper
// gives it time for that.
inline constexpr const char* kTraceWriterName = "hsareplay-write";

// What the owner asks a reaper to send to its tree. These are real-time signals, which are queued, so the
// owner's cannot merge with one that was sent to the whole process group.
inline constexpr int kKillTreeSignal = 40;
inline constexpr int kTerminateTreeSignal = 41;

// Call it in the child of a fork, with all signals blocked. Writes two ints to the descriptor `report`: the
// result of `start`, which is a process id or a negated errno, and later that process's wait status. Exits
// when the tree is empty, with the number of processes that it has signalled, up to 255. With
// `endsWithOwner`, it also kills the tree when the process `owner` dies.
[[noreturn]] void runReaper(pid_t owner, bool endsWithOwner, int report, const std::function<pid_t()>& start);

}  // namespace hsareplay
