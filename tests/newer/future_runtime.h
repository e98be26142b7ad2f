// What future_runtime.cpp offers to a program, in the place of the exports that a future ROCr would have.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

// The three slots that it appends to the mock's AMD table.
struct FutureSlots {
  // Returns the sum of its arguments, each times its position.
  uint32_t (*weigh)(int, int, int, int, int, int, int, int, double, int);
  hsa_status_t (*makeQueue)(hsa_agent_t, hsa_queue_t**);
  hsa_status_t (*dropQueueOrWait)(hsa_queue_t*, hsa_signal_t);
};

struct FutureRuntime {
  const FutureSlots* slots = nullptr;  // Null on a real ROCr, whose table has no room for more.
  FutureSlots direct{};
  // Gives an event to the handler that a later tool has registered.
  void (*raise)(const hsa_amd_event_t*) = nullptr;
};
