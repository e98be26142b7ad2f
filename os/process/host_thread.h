// A thread of some process, and what it waits for on the host.
#pragma once

#include <optional>
#include <string>

#include "os/types.h"

namespace hsareplay {

// What holds a thread up, other than a call of the runtime.
enum class HostWait : std::uint8_t {
  None,
  Mutex,
  ReadWriteLock,
  Once,
  Condition,
  Semaphore,
  Barrier,
  Futex,
  Join,
  Sleep,
  Yield,
  Spin,
  Kernel,        // In a system call that the scheduler does not control.
  Unseen,        // A trace shows only that the thread makes no call.
  OnlyInParent,  // The process is the child of a fork, which did not copy the thread.
};

struct HostThread {
  // It stands for a system call.
  static constexpr const char* kDestroysCondition = "pthread_cond_destroy";

  std::uint32_t number = 0;
  std::int32_t tid = 0;
  HostWait wait = HostWait::None;
  bool timed = false;  // The wait ends by itself.
  Word object = 0;
  Word caller = 0;  // Where the wait was called from.
  Word start = 0;   // The thread's function, or its creator's call.
  // The holder of the lock, the thread that is being joined, or the last one to post.
  std::optional<std::uint32_t> other{};
  std::string systemCall{};
  bool hidesHolder = false;  // Otherwise, a lock without `other` is one whose holder has ended.
};

}  // namespace hsareplay
