// A fork that runs no handler of pthread_atfork, for a process that has one thread.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "os/process/system_calls.h"

// NOLINTNEXTLINE(readability-identifier-naming): glibc's, and null before 2.34.
extern "C" [[gnu::weak, gnu::visibility("default")]] pid_t _Fork() noexcept;

namespace hsareplay {

// The C library keeps a thread's id in its descriptor, and a mutex takes its owner from there. The kernel
// writes the child's id to that place. A child also starts without the list of robust mutexes.
inline pid_t bareForkByClone() {
  // The same on x86-64 in every glibc that lacks _Fork.
  constexpr long kOffsetOfId = 0x2d0;
  const long id = static_cast<long>(pthread_self()) + kOffsetOfId;
  if (*reinterpret_cast<const pid_t*>(id) != kernel::threadId()) return errno = ENOSYS, -1;
  long robustList = 0;
  long bytes = 0;
  kernel::call(SYS_get_robust_list, 0, reinterpret_cast<long>(&robustList), reinterpret_cast<long>(&bytes));
  const long child = kernel::call(SYS_clone, CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD, 0, 0, id);
  if (child < 0) return errno = static_cast<int>(-child), -1;
  if (child == 0 && robustList != 0) kernel::call(SYS_set_robust_list, robustList, bytes);
  return static_cast<pid_t>(child);
}

inline pid_t bareFork() { return _Fork != nullptr ? _Fork() : bareForkByClone(); }

}  // namespace hsareplay
