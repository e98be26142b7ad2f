// What kernels.h needs, for the GPU. on_host.h has the same for the stand-ins.
#pragma once

#include <hip/hip_runtime.h>

#define KERNEL __global__
#define VARIABLE(name) name

namespace playback {

// NOLINTBEGIN(misc-definitions-in-headers): a program includes this in one file.
__device__ Mailbox* currentMailbox;
__device__ Word table[kTableWords];
__device__ Word ticketsTaken;
// NOLINTEND(misc-definitions-in-headers)

__device__ inline bool isFirstWorkItem() { return blockIdx.x == 0 && threadIdx.x == 0; }

template <class T>
__device__ T* at(T* address) {
  return address;
}

__device__ inline void publish(Word* flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }

__device__ inline bool awaitFlag(const Word* flag) {
  while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0) {
  }
  return true;
}

__device__ inline void neverFinish() {
  for (;;) __builtin_amdgcn_s_sleep(1);
}

__device__ inline void faultAt(Word* address) { publish(address); }

}  // namespace playback
