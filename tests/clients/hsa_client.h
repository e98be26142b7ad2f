// The chores of a program that uses HSA directly.
#pragma once

#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <sched.h>

#include <cstring>

#include "expect.h"

#define OK(call) EXPECT((call) == HSA_STATUS_SUCCESS)

namespace client {

inline hsa_agent_t cpu;
inline hsa_agent_t gpu;

inline void start() {
  OK(hsa_init());
  OK(hsa_iterate_agents(
      [](hsa_agent_t agent, void*) {
        hsa_device_type_t type;
        hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
        (type == HSA_DEVICE_TYPE_GPU ? gpu : cpu) = agent;
        return HSA_STATUS_SUCCESS;
      },
      nullptr));
}

inline hsa_amd_memory_pool_t findPool(hsa_agent_t agent, uint32_t flag) {
  struct Search {
    uint32_t flag;
    hsa_amd_memory_pool_t pool;
  } search{flag, {}};
  hsa_amd_agent_iterate_memory_pools(
      agent,
      [](hsa_amd_memory_pool_t pool, void* data) {
        auto& s = *static_cast<Search*>(data);
        hsa_amd_segment_t segment;
        uint32_t flags = 0;
        hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment);
        hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
        if (segment != HSA_AMD_SEGMENT_GLOBAL || !(flags & s.flag)) return HSA_STATUS_SUCCESS;
        s.pool = pool;
        return HSA_STATUS_INFO_BREAK;
      },
      &search);
  EXPECT(search.pool.handle);
  return search.pool;
}

inline hsa_amd_memory_pool_t hostMemory() {
  return findPool(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
}
inline hsa_amd_memory_pool_t gpuMemory() {
  return findPool(gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
}

inline char* allocate(hsa_amd_memory_pool_t pool, size_t bytes) {
  void* p = nullptr;
  OK(hsa_amd_memory_pool_allocate(pool, bytes, 0, &p));
  OK(hsa_amd_agents_allow_access(1, &gpu, nullptr, p));
  return static_cast<char*>(p);
}

inline hsa_signal_t createSignal(hsa_signal_value_t value) {
  hsa_signal_t signal;
  OK(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

inline void await(hsa_signal_t signal, hsa_signal_value_t value = 0) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, value, UINT64_MAX,
                                   HSA_WAIT_STATE_BLOCKED) != value) {
  }
}

inline hsa_queue_t* createQueue(uint32_t size = 64) {
  hsa_queue_t* queue = nullptr;
  OK(hsa_queue_create(gpu, size, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX, UINT32_MAX, &queue));
  return queue;
}

constexpr uint16_t headerOf(hsa_packet_type_t type, bool barrier = true) {
  return static_cast<uint16_t>(type | (barrier ? 1 << HSA_PACKET_HEADER_BARRIER : 0));
}

// Waits for room, and hands the slot to the device without ringing.
template <class Packet>
void publish(hsa_queue_t* queue, uint64_t index, uint16_t header, const Packet& packet) {
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) sched_yield();
  auto* slot = static_cast<char*>(queue->base_address) + index % queue->size * sizeof packet;
  memcpy(slot + sizeof header, reinterpret_cast<const char*>(&packet) + sizeof header,
         sizeof packet - sizeof header);
  __atomic_store_n(reinterpret_cast<uint16_t*>(slot), header, __ATOMIC_RELEASE);
}

inline void ring(hsa_queue_t* queue, uint64_t index) {
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<hsa_signal_value_t>(index));
}

template <class Packet>
void submit(hsa_queue_t* queue, hsa_packet_type_t type, const Packet& packet, bool barrier = true) {
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  publish(queue, index, headerOf(type, barrier), packet);
  ring(queue, index);
}

inline hsa_barrier_and_packet_t barrierOn(hsa_signal_t dependency, hsa_signal_t completion) {
  hsa_barrier_and_packet_t barrier{};
  barrier.dep_signal[0] = dependency;
  barrier.completion_signal = completion;
  return barrier;
}

struct Code {
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  uint64_t kernel;
};

inline Code loadExecutable(const char* path) {
  Code code{};
  OK(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &code.reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr,
                               &code.executable));
  OK(hsa_executable_load_agent_code_object(code.executable, gpu, code.reader, nullptr, nullptr));
  OK(hsa_executable_freeze(code.executable, nullptr));
  return code;
}

// The code object that kernel.cl compiles to.
inline Code loadCode(const char* path) {
  Code code = loadExecutable(path);
  hsa_executable_symbol_t symbol;
  OK(hsa_executable_get_symbol_by_name(code.executable, "store_one.kd", &gpu, &symbol));
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &code.kernel));
  return code;
}

inline hsa_kernel_dispatch_packet_t dispatchOf(const Code& code, hsa_signal_t completion = {},
                                               uint32_t grid = 1) {
  hsa_kernel_dispatch_packet_t dispatch{};
  dispatch.setup = 1;
  dispatch.workgroup_size_x = dispatch.workgroup_size_y = dispatch.workgroup_size_z = 1;
  dispatch.grid_size_x = grid;
  dispatch.grid_size_y = dispatch.grid_size_z = 1;
  dispatch.kernel_object = code.kernel;
  dispatch.completion_signal = completion;
  return dispatch;
}

}  // namespace client
