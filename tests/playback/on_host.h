// What kernels.h needs, for the functions that stand in for its kernels. on_gpu.h has the same for the GPU.
#pragma once

#include <hsareplay/host_kernels.h>

#define KERNEL inline
#define VARIABLE(name) \
  (*static_cast<decltype(name)*>(hsareplay_variable(running, "playback::" #name, nullptr)))

namespace playback {

inline thread_local hsareplay_launch* running = nullptr;

// Only their types are used.
extern Mailbox* currentMailbox;
extern Word table[kTableWords];
extern Word ticketsTaken;

inline bool isFirstWorkItem() { return true; }

template <class T>
T* at(T* address) {
  return static_cast<T*>(hsareplay_host_pointer(running, static_cast<const void*>(address), nullptr));
}

inline void publish(Word* flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }

// If the flag is not set, the kernel must return, and is later run again from its start.
inline bool awaitFlag(const Word* flag) {
  if (__atomic_load_n(flag, __ATOMIC_ACQUIRE) != 0) return true;
  hsareplay_call_again(running);
  return false;
}

inline void neverFinish() { hsareplay_never_finish(running); }

inline void faultAt(Word* address) { hsareplay_fault(running, address); }

}  // namespace playback
