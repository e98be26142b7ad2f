// The fixed text of an exported program.
#pragma once

#include <array>
#include <string_view>

namespace hsareplay::replay {

inline constexpr std::string_view kPrelude = R"text(
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

// ---- Helpers

using Address = void*;
using Queue = hsa_queue_t*;

[[noreturn]] inline void fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  _exit(1);
}

inline void check(hsa_status_t status, const char* call, int line) {
  if (status == HSA_STATUS_SUCCESS) return;
  const char* text = "unknown status";
  hsa_status_string(status, &text);
  fail("line " + std::to_string(line) + ": " + call + ": " + text);
}
#define CHECK(...) check(__VA_ARGS__, #__VA_ARGS__, __LINE__)
)text";

// A helper comes after those that it uses.
struct Helper {
  std::array<std::string_view, 2> usedAs;
  std::string_view text;
};

inline constexpr Helper kHelpers[] = {
    {{"Many<"}, R"text(
// An array, or a structure given field by field.
template <class T>
struct Many {
  std::vector<T> items;
  Many(std::initializer_list<T> list) : items(list) {}
  template <class Pointee>
  operator Pointee*() { return reinterpret_cast<Pointee*>(items.data()); }
};
)text"},
    {{"Unused{"}, R"text(
// Room for an output that nothing looks at.
struct Unused {
  uint64_t room[128] = {};
  template <class Pointee>
  operator Pointee*() { return reinterpret_cast<Pointee*>(room); }
};
)text"},
    {{"Ignore{"}, R"text(
// A callback that does nothing.
struct Ignore {
  template <class Result, class... Params>
  using Callback = Result (*)(Params...);
  template <class Result, class... Params>
  operator Callback<Result, Params...>() { return [](Params...) { return Result(); }; }
};
)text"},
    {{"Word(", "NEWER("}, R"text(
// A number, a handle or a pointer, as the register that holds it.
struct Word {
  uint64_t bits = 0;
  Word() = default;
  template <class T>
  Word(const T& value) {
    if constexpr (std::is_convertible_v<T&, const void*>) {
      bits = reinterpret_cast<uint64_t>(static_cast<const void*>(const_cast<T&>(value)));
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      bits = static_cast<uint64_t>(value);
    } else {
      bits = value.handle;
    }
  }
  operator uint64_t() const { return bits; }
};
)text"},
    {{"NEWER("}, R"text(
// A function that the headers of ROCr 5.2 lack.
#define NEWER(name) (newer_##name != nullptr ? newer_##name : (fail("this runtime lacks " #name), nullptr))
)text"},
    {{"findAgent("}, R"text(
inline hsa_agent_t findAgent(hsa_device_type_t kind, size_t nth) {
  std::vector<hsa_agent_t> agents;
  CHECK(hsa_iterate_agents([](hsa_agent_t agent, void* all) {
    static_cast<std::vector<hsa_agent_t>*>(all)->push_back(agent);
    return HSA_STATUS_SUCCESS;
  }, &agents));
  size_t seen = 0;
  for (hsa_agent_t agent : agents) {
    hsa_device_type_t device;
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &device));
    if (device == kind && seen++ == nth) return agent;
  }
  const char* name = kind == HSA_DEVICE_TYPE_GPU ? " GPU" : kind == HSA_DEVICE_TYPE_CPU ? " CPU" : " NPU";
  fail("this program needs " + std::to_string(nth + 1) + name +
       " agents, and the machine has " + std::to_string(seen));
}
)text"},
    {{"findPool("}, R"text(
// The pool whose flags are nearest to those: 1 is for kernel arguments, 2 fine-grained and 4 coarse-grained.
inline hsa_amd_memory_pool_t findPool(hsa_agent_t agent, hsa_amd_segment_t segment, uint32_t flags) {
  std::vector<hsa_amd_memory_pool_t> pools;
  CHECK(hsa_amd_agent_iterate_memory_pools(agent, [](hsa_amd_memory_pool_t pool, void* all) {
    static_cast<std::vector<hsa_amd_memory_pool_t>*>(all)->push_back(pool);
    return HSA_STATUS_SUCCESS;
  }, &pools));
  hsa_amd_memory_pool_t best{};
  int fewest = 33;
  for (hsa_amd_memory_pool_t pool : pools) {
    hsa_amd_segment_t itsSegment;
    uint32_t itsFlags = 0;
    CHECK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &itsSegment));
    hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &itsFlags);
    const int differences = __builtin_popcount(itsFlags ^ flags);
    if (itsSegment != segment || differences >= fewest) continue;
    best = pool;
    fewest = differences;
  }
  if (best.handle == 0) fail("an agent has no memory pool in segment " + std::to_string(segment));
  return best;
}
)text"},
    {{"hostMemory(", "heap("}, R"text(
inline Address hostMemory(size_t bytes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  Address memory = mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (memory == MAP_FAILED) fail("cannot reserve " + std::to_string(bytes) + " bytes");
  return memory;
}
)text"},
    {{"imageData("}, R"text(
// A tiled image may need more room or more alignment here than its recorded place has. It then gets host memory.
inline Address imageData(hsa_agent_t agent, const hsa_ext_image_descriptor_t* image, Address place, size_t room) {
  hsa_ext_image_data_info_t info;
  CHECK(hsa_ext_image_data_get_info(agent, image, HSA_ACCESS_PERMISSION_RW, &info));
  if (reinterpret_cast<uintptr_t>(place) % info.alignment == 0 && info.size <= room) return place;
  thread_local size_t size = 0;
  thread_local Address shared = nullptr;
  if (info.size + info.alignment > size) {
    size = 2 * (info.size + info.alignment);
    CHECK(hsa_amd_memory_lock(new char[size], size, nullptr, 0, &shared));
  }
  return static_cast<char*>(shared) + -reinterpret_cast<uintptr_t>(shared) % info.alignment;
}
)text"},
    {{"heap("}, R"text(
// Stands for any memory that the runtime did not allocate.
inline Address heap(size_t bytes) {
  thread_local size_t size = 0;
  thread_local Address memory = nullptr;
  if (bytes >= size) memory = hostMemory(size = 2 * bytes + 4096);
  return memory;
}
)text"},
    {{" at(", "(at("}, R"text(
inline Address at(Address memory, size_t offset) { return static_cast<char*>(memory) + offset; }
)text"},
    {{"const Image "}, R"text(
// A code object with the recorded kernels' names and descriptors, whose kernels end at once.
struct Image : std::vector<unsigned char> {
  Image(size_t size, std::initializer_list<std::pair<size_t, const char*>> rows) : vector(size) {
    for (auto [offset, hex] : rows) {
      for (; *hex != 0; hex += 2) std::sscanf(hex, "%2hhx", data() + offset++);
    }
  }
  unsigned char* data() const { return const_cast<unsigned char*>(vector::data()); }
};
)text"},
    {{"addressOf("}, R"text(
inline Address addressOf(hsa_executable_t executable, const hsa_agent_t* agent, const char* name) {
  hsa_executable_symbol_t symbol;
  Address address = nullptr;
  CHECK(hsa_executable_get_symbol_by_name(executable, name, agent, &symbol));
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &address));
  return address;
}
)text"},
    {{"holds(", "waitFor("}, R"text(
inline bool holds(int64_t value, hsa_signal_condition_t condition, int64_t operand) {
  return condition == HSA_SIGNAL_CONDITION_EQ   ? value == operand
         : condition == HSA_SIGNAL_CONDITION_NE ? value != operand
         : condition == HSA_SIGNAL_CONDITION_LT ? value < operand
                                                : value >= operand;
}
)text"},
    {{"waitFor("}, R"text(
inline void waitFor(hsa_signal_t signal, hsa_signal_condition_t condition, int64_t operand,
                    hsa_wait_state_t state = HSA_WAIT_STATE_BLOCKED,
                    decltype(hsa_signal_wait_scacquire)* wait = hsa_signal_wait_scacquire) {
  while (!holds(wait(signal, condition, operand, UINT64_MAX, state), condition, operand)) {}
}
)text"},
    {{"one_hsa_amd_queue_create("}, R"text(
// One descriptor of hsa_amd_queue_create. Its ring is in host memory here, whatever the flags say.
inline hsa_status_t one_hsa_amd_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                             void (*onError)(hsa_status_t, Queue, void*), void* data,
                                             uint32_t privateBytes, const uint32_t* flagsAndPriority,
                                             uint32_t maskBits, const uint32_t* mask, Queue* queue) {
  hsa_status_t status = hsa_queue_create(agent, size, type, onError, data, privateBytes, UINT32_MAX, queue);
  const auto priority = static_cast<hsa_amd_queue_priority_t>(flagsAndPriority[1]);
  if (status == HSA_STATUS_SUCCESS && priority != HSA_AMD_QUEUE_PRIORITY_NORMAL)
    status = hsa_amd_queue_set_priority(*queue, priority);
  return status == HSA_STATUS_SUCCESS && maskBits > 0 ? hsa_amd_queue_cu_set_mask(*queue, maskBits, mask) : status;
}
)text"},
    {{"one_hsa_amd_signal_create_v2("}, R"text(
// One descriptor of hsa_amd_signal_create_v2. The signal is in host memory here, whatever the flags say.
inline hsa_status_t one_hsa_amd_signal_create_v2(int64_t value, uint32_t count, const hsa_agent_t* consumers,
                                                 uint64_t attributes, uint32_t, hsa_signal_t* signal) {
  return hsa_amd_signal_create(value, count, consumers, attributes, signal);
}
)text"},
    {{"one_hsa_amd_memory_async_batch_copy("}, R"text(
// One descriptor of hsa_amd_memory_async_batch_copy, as a chain of copies. A swap goes one way only.
inline hsa_status_t one_hsa_amd_memory_async_batch_copy(uint32_t, Address* to, const hsa_agent_t* toAgents,
                                                        Address* from, hsa_agent_t fromAgent, const uint64_t* sizes,
                                                        uint32_t count, uint32_t dependencyCount,
                                                        const hsa_signal_t* dependencies, hsa_signal_t completion) {
  hsa_signal_t previous{};
  for (uint32_t i = 0; i < count; ++i) {
    hsa_signal_t done = completion;
    if (i + 1 < count || done.handle == 0) CHECK(hsa_signal_create(1, 0, nullptr, &done));
    const hsa_status_t status = hsa_amd_memory_async_copy(to[i], toAgents[i], from[i], fromAgent, sizes[i],
                                                          i == 0 ? dependencyCount : 1,
                                                          i == 0 ? dependencies : &previous, done);
    if (status != HSA_STATUS_SUCCESS) return status;
    previous = done;
  }
  return HSA_STATUS_SUCCESS;
}
)text"},
    {{"never()"}, R"text(
inline hsa_signal_t never() {
  hsa_signal_t signal;
  CHECK(hsa_signal_create(1, 0, nullptr, &signal));
  return signal;
}
)text"},
    {{"onQueueError"}, R"text(
inline void onQueueError(hsa_status_t status, Queue, void*) { check(status, "a queue's error", __LINE__); }
)text"},
    {{"publish(", "fillWithBarriers("}, R"text(
using Packet = std::array<uint64_t, 8>;

// Waits for room, and writes the header last.
inline void publish(Queue queue, uint64_t index, const Packet& packet) {
  while (index >= queue->size && index >= hsa_queue_load_read_index_scacquire(queue) + queue->size) usleep(10);
  uint64_t* slot = static_cast<uint64_t*>(queue->base_address) + index % queue->size * packet.size();
  std::memcpy(slot + 1, &packet[1], sizeof packet - sizeof *slot);
  __atomic_store_n(slot, packet[0], __ATOMIC_RELEASE);
}
)text"},
    {{"dispatch("}, R"text(
inline Packet dispatch(uint64_t header, uint64_t dimensions, std::array<uint64_t, 3> group,
                       std::array<uint64_t, 3> grid, uint64_t privateBytes, uint64_t groupBytes, Address kernel,
                       Address arguments, hsa_signal_t completion) {
  return {header | dimensions << 16 | group[0] << 32 | group[1] << 48, group[2] | grid[0] << 32,
          grid[1] | grid[2] << 32, privateBytes | groupBytes << 32, reinterpret_cast<uint64_t>(kernel),
          reinterpret_cast<uint64_t>(arguments), 0, completion.handle};
}
)text"},
    {{"barrier("}, R"text(
inline Packet barrier(uint64_t header, std::initializer_list<hsa_signal_t> dependencies, hsa_signal_t completion) {
  Packet packet{header, 0, 0, 0, 0, 0, 0, completion.handle};
  size_t word = 1;
  for (hsa_signal_t signal : dependencies) packet[word++] = signal.handle;
  return packet;
}
)text"},
    {{"barrierValue("}, R"text(
// AMD's barrier, which opens when (signal & mask) condition operand.
inline Packet barrierValue(uint64_t header, hsa_signal_t signal, int64_t mask, hsa_signal_condition_t condition,
                           int64_t operand, hsa_signal_t completion) {
  return {header | 2 << 16, signal.handle, uint64_t(operand), uint64_t(mask), uint64_t(condition), 0, 0,
          completion.handle};
}
)text"},
    {{"fillWithBarriers("}, R"text(
inline void fillWithBarriers(Queue queue, uint64_t first, uint64_t count) {
  for (uint64_t index = first; index < first + count; ++index) {
    publish(queue, index, {HSA_PACKET_TYPE_BARRIER_AND});
    hsa_signal_store_screlease(queue->doorbell_signal, int64_t(index));
  }
}
)text"},
    {{"awaitReadIndex("}, R"text(
// The recorded program saw the device get this far. This one gives up after two seconds without progress.
inline void awaitReadIndex(Queue queue, uint64_t index) {
  uint64_t last = 0;
  for (int unchanged = 0; last < index && unchanged < 2000; usleep(1000)) {
    const uint64_t now = hsa_queue_load_read_index_scacquire(queue);
    unchanged = now == last ? unchanged + 1 : 0;
    last = now;
  }
}
)text"},
    {{"watchValue("}, R"text(
// The recorded program may have seen the value come down in memory. This one gives up after two seconds.
inline void watchValue(hsa_signal_t signal, int64_t value) {
  const volatile int64_t* memory = reinterpret_cast<int64_t*>(signal.handle) + 1;
  for (int pauses = 0; *memory > value && pauses < 2000; ++pauses) usleep(1000);
}
)text"},
    {{"done(", "Handler "}, R"text(
// What threads tell each other. It is never destroyed, as the runtime's threads may outlive main.
struct Board {
  std::mutex mutex;
  std::condition_variable changed;
  std::set<uint64_t> done;
};
inline Board& board = *new Board;

// An order that was inferred, and not recorded, gives way after so many seconds.
inline constexpr int kPatience = 2;

template <class Predicate>
void awaitBoard(int seconds, Predicate isMet) {
  std::unique_lock<std::mutex> lock(board.mutex);
  if (seconds == 0) return board.changed.wait(lock, isMet);
  board.changed.wait_for(lock, std::chrono::seconds(seconds), isMet);
}
)text"},
    {{"done("}, R"text(
// These keep the recorded order between threads. The numbers are those of the trace's events.
inline void done(uint64_t event) {
  const std::lock_guard<std::mutex> lock(board.mutex);
  board.done.insert(event);
  board.changed.notify_all();
}
inline void after(uint64_t event, int seconds = 0) {
  awaitBoard(seconds, [=] { return board.done.count(event) > 0; });
}
)text"},
    {{"Handler "}, R"text(
// A handler only counts its firing. What it did follows awaitFiring, on a thread of this program's.
struct Handler {
  uint64_t firings;
};
inline void onFunction(void* handler) {
  const std::lock_guard<std::mutex> lock(board.mutex);
  ++static_cast<Handler*>(handler)->firings;
  board.changed.notify_all();
}
inline bool onSignal(hsa_signal_value_t, void* handler) {
  onFunction(handler);
  return false;
}
inline void awaitFiring(const Handler& handler, uint64_t nth, int seconds = 0) {
  awaitBoard(seconds, [&] { return handler.firings >= nth; });
}
)text"},
    {{"occupyHandlerThread"}, R"text(
inline void occupyHandlerThread(void*) {
  awaitBoard(0, [] { return false; });
}
)text"},
};

}  // namespace hsareplay::replay
