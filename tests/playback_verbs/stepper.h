// A raw HSA program whose course depends on its results: it launches a kernel and downloads a number, until
// that number is large enough.
#pragma once

#include <vector>

#include "tests/clients/hsa_client.h"

namespace client {

// `wideStep` counts from 1, and gets a grid of 2 in place of 1. Returns the numbers that were downloaded.
inline std::vector<int> stepUntil(int enough, const char* codeObject, std::size_t wideStep = 0) {
  constexpr std::size_t kMostSteps = 10;
  start();
  const Code code = loadCode(codeObject);
  hsa_queue_t* queue = createQueue();
  char* onGpu = allocate(gpuMemory(), sizeof(int));
  char* onHost = allocate(hostMemory(), sizeof(int));
  char* arguments = allocate(hostMemory(), 256);
  std::memset(arguments, 0, 256);
  std::memcpy(arguments, static_cast<const void*>(&onGpu), sizeof onGpu);
  const hsa_signal_t done = createSignal(0);

  std::vector<int> numbers;
  while (numbers.size() < kMostSteps && (numbers.empty() || numbers.back() < enough)) {
    hsa_kernel_dispatch_packet_t dispatch = dispatchOf(code, done, numbers.size() + 1 == wideStep ? 2 : 1);
    dispatch.kernarg_address = arguments;
    hsa_signal_store_relaxed(done, 1);
    submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatch);
    await(done);
    hsa_signal_store_relaxed(done, 1);
    OK(hsa_amd_memory_async_copy(onHost, cpu, onGpu, gpu, sizeof(int), 0, nullptr, done));
    await(done);
    std::memcpy(&numbers.emplace_back(), onHost, sizeof(int));
  }
  return numbers;
}

}  // namespace client
