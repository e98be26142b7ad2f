// Uses HSA as the clients of ROCm 7 and later do. Usage: newer_client CODE_OBJECT SCENARIO [FUTURE_RUNTIME]
//
// The installed headers lack the newer structures, so they are written here byte by byte, by AMD's offsets.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "tests/clients/scenario.h"
#include "tests/newer/future_runtime.h"

namespace client {
namespace {

template <size_t Size>
struct alignas(8) Structure {
  template <class T>
  Structure& set(size_t offset, T value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer is stored as itself.
    std::memcpy(&bytes.at(offset), static_cast<const void*>(&value), sizeof value);
    return *this;
  }
  template <class T>
  T get(size_t offset) const {
    return *reinterpret_cast<const T*>(&bytes.at(offset));
  }

  std::array<char, Size> bytes{};
};

template <class... Arguments>
uint32_t newer(const char* name, Arguments... arguments) {
  void* function = dlsym(RTLD_DEFAULT, name);
  EXPECT(function != nullptr);
  return reinterpret_cast<uint32_t (*)(Arguments...)>(function)(arguments...);
}

Structure<96> queueDescriptor(uint16_t flags = 0) {
  return Structure<96>().set(0, uint16_t{1}).set(2, flags).set(8, 64 * 64).set(12, 1).set(52, UINT32_MAX);
}

hsa_queue_t* descriptorQueue(uint16_t flags = 0) {
  Structure<96> descriptor = queueDescriptor(flags);
  OK(newer("hsa_amd_queue_create", gpu, &descriptor, 1));
  return descriptor.get<hsa_queue_t*>(32);
}

// 5 clusters of 2 work-groups of 64 items.
Structure<64> extendedDispatch(const Code& code, hsa_signal_t dependency, hsa_signal_t completion) {
  Structure<64> packet;
  packet.set(2, uint8_t{3}).set(3, uint8_t{1}).set(4, std::array<uint16_t, 3>{64, 1, 1});
  packet.set(12, 5).set(16, std::array<uint16_t, 2>{1, 1}).set(20, std::array<uint8_t, 3>{2, 1, 1});
  return packet.set(32, code.kernel).set(48, dependency).set(56, completion);
}

void launchAndWait(hsa_queue_t* queue, const Code& code, void* arguments = nullptr) {
  const hsa_signal_t done = createSignal(1);
  hsa_kernel_dispatch_packet_t dispatch = dispatchOf(code, done);
  dispatch.kernarg_address = arguments;
  submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatch);
  await(done);
  OK(hsa_signal_destroy(done));
}

// The second of three queues is refused, and the other two work.
void descriptors(const Code& code, const std::string& /*argument*/) {
  const uint32_t mask = 0xf0;
  std::array queues{queueDescriptor(), queueDescriptor().set(8, 3 * 64),
                    queueDescriptor().set(12, 2).set(40, &mask).set(56, 32)};
  EXPECT(newer("hsa_amd_queue_create", gpu, queues.data(), 3) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT(queues[1].get<hsa_queue_t*>(32) == nullptr);
  auto* first = queues[0].get<hsa_queue_t*>(32);
  auto* masked = queues[2].get<hsa_queue_t*>(32);
  uint32_t inEffect = 0;
  OK(hsa_amd_queue_cu_get_mask(masked, 32, &inEffect));
  EXPECT(first->size == 64 && inEffect == mask);

  std::array<Structure<64>, 2> signals;
  for (Structure<64>& signal : signals) signal.set(0, uint16_t{1}).set(8, int64_t{1});
  OK(newer("hsa_amd_signal_create_v2", signals.data(), 2));
  const auto gate = signals[0].get<hsa_signal_t>(40);
  const auto done = signals[1].get<hsa_signal_t>(40);
  submit(masked, HSA_PACKET_TYPE_VENDOR_SPECIFIC, extendedDispatch(code, gate, done));
  launchAndWait(first, code);
  EXPECT(hsa_signal_load_scacquire(done) == 1);
  hsa_signal_store_screlease(gate, 0);
  await(done);
  OK(hsa_queue_destroy(first));
  OK(hsa_queue_destroy(masked));
}

Structure<128> copyDescriptor(uint16_t type, uint16_t entries, hsa_signal_t completion) {
  return Structure<128>().set(0, uint16_t{1}).set(2, type).set(4, entries).set(8, completion);
}

// "abcd" goes to the GPU in two pieces, is broadcast there, and has its halves swapped on the way back.
void batchCopies(const Code& /*code*/, const std::string& /*argument*/) {
  char* host = allocate(hostMemory(), 4096);
  char* device = allocate(gpuMemory(), 4096);
  std::memcpy(host, "abcd", 4);
  const hsa_signal_t gate = createSignal(1);
  const std::array done{createSignal(1), createSignal(1), createSignal(1), createSignal(1)};
  const std::array gpus{gpu, gpu};
  const std::array from{host, host + 2};
  const std::array to{device, device + 2};
  const std::array<size_t, 2> sizes{2, 2};
  const std::array everywhere{device + 16, device + 32};
  const std::array copies{
      copyDescriptor(0, 2, done[0]).set(16, &from).set(24, cpu).set(32, &gpus).set(40, &to).set(48, &sizes),
      copyDescriptor(1, 2, done[1])
          .set(16, device)
          .set(24, gpu)
          .set(32, &gpus)
          .set(40, &everywhere)
          .set(48, 4L),
      copyDescriptor(2, 0, done[2])
          .set(16, device + 32)
          .set(24, gpu)
          .set(32, gpu)
          .set(40, device + 34)
          .set(48, 2L)
          .set(56, 2L),
      copyDescriptor(0, 0, done[3])
          .set(16, device + 16)
          .set(24, gpu)
          .set(32, cpu)
          .set(40, host + 16)
          .set(48, 20L)};
  OK(newer("hsa_amd_memory_async_batch_copy", copies.data(), 1, 1, &gate));
  OK(newer("hsa_amd_memory_async_batch_copy", &copies[1], 2, 1, done.data()));
  OK(newer("hsa_amd_memory_async_batch_copy", &copies[3], 1, 2, &done[1]));
  EXPECT(hsa_signal_load_scacquire(done[0]) == 1);
  hsa_signal_store_screlease(gate, 0);
  await(done[3]);
  EXPECT(std::memcmp(host + 16, "abcd", 4) == 0 && std::memcmp(host + 32, "cdab", 4) == 0);
  EXPECT(hsa_signal_load_scacquire(done[0]) == 0);
}

void stuckExtendedDispatch(const Code& code, const std::string& /*argument*/) {
  const hsa_signal_t done = createSignal(1);
  submit(descriptorQueue(), HSA_PACKET_TYPE_VENDOR_SPECIFIC, extendedDispatch(code, createSignal(1), done));
  const hsa_signal_condition_t condition = HSA_SIGNAL_CONDITION_EQ;
  const hsa_signal_value_t zero = 0;
  newer("hsa_amd_signal_wait_all", 1, &done, &condition, &zero, UINT64_MAX, HSA_WAIT_STATE_BLOCKED, nullptr);
}

// A wait for 20 signals. The first is 0 for a while during it, and the last never is.
void stuckWaitForAll(const Code& /*code*/, const std::string& /*argument*/) {
  constexpr size_t kCount = 20;
  std::array<hsa_signal_t, kCount> signals{};
  for (size_t i = 0; i < kCount; ++i) signals.at(i) = createSignal(i == 0 || i == kCount - 1 ? 1 : 0);
  const std::array<hsa_signal_condition_t, kCount> conditions{};
  const std::array<hsa_signal_value_t, kCount> zeros{};
  std::array<hsa_signal_value_t, kCount> seen{-1};
  const auto waitForAll = [&](uint64_t timeout) {
    return newer("hsa_amd_signal_wait_all", kCount, signals.data(), conditions.data(), zeros.data(), timeout,
                 HSA_WAIT_STATE_ACTIVE, seen.data());
  };
  EXPECT(waitForAll(0) == UINT32_MAX && seen == zeros);
  const std::jthread pulse([&] {
    for (const hsa_signal_value_t value : {0, 5, 0, 5, 0, 5}) {
      usleep(100'000);
      hsa_signal_store_screlease(signals[0], value);
    }
  });
  waitForAll(UINT64_MAX);
}

// Four packets, and one doorbell with the first one's index.
void firstIndex(const Code& code, const std::string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(1);
  const uint64_t first = hsa_queue_add_write_index_screlease(queue, 4);
  for (int i = 3; i >= 0; --i)
    publish(queue, first + i, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH),
            dispatchOf(code, i == 3 ? done : hsa_signal_t{}));
  ring(queue, first);
  await(done);
}

// Four kernels under one doorbell, of which the third waits behind a barrier that never opens.
void stuckBatch(const Code& code, const std::string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(1);
  const uint64_t first = hsa_queue_add_write_index_screlease(queue, 4);
  publish(queue, first + 3, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH), dispatchOf(code, done));
  publish(queue, first + 2, headerOf(HSA_PACKET_TYPE_BARRIER_AND), barrierOn(createSignal(1), {}));
  for (const int i : {1, 0})
    publish(queue, first + i, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH), dispatchOf(code));
  ring(queue, first + 3);
  await(done);
}

// A copy on another thread, and then one that waits for a gate.
void copiesInTurn(const Code& /*code*/, const std::string& /*argument*/) {
  char* host = allocate(hostMemory(), 4096);
  char* device = allocate(gpuMemory(), 4096);
  const std::array signals{createSignal(1), createSignal(1), createSignal(1)};
  std::thread([&] {
    OK(hsa_amd_memory_async_copy(device, gpu, host, cpu, 64, 0, nullptr, signals[1]));
    await(signals[1]);
  }).join();
  OK(hsa_amd_memory_async_copy(device, gpu, host, cpu, 64, 1, signals.data(), signals[2]));
  hsa_signal_store_screlease(signals[0], 0);
  await(signals[2]);
}

void readBack(const Code& code, const std::string& /*argument*/) {
  hsa_queue_t* queue = descriptorQueue();
  const hsa_signal_t gate = createSignal(1);
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(gate, {}));
  submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code));
  EXPECT(static_cast<hsa_kernel_dispatch_packet_t*>(queue->base_address)[1].completion_signal.handle == 0);
  hsa_signal_store_screlease(gate, 0);
  launchAndWait(queue, code);
}

// The device must see the write index at once, as it would if the program rang the hardware's doorbell
// itself.
void indexIsNotHeldBack(const Code& code, const std::string& argument) {
  constexpr size_t kWriteIndexOffset = 56;
  hsa_queue_t* queue = descriptorQueue(argument == "vram" ? 1 : 0);
  const uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
  EXPECT(reinterpret_cast<const Structure<64>*>(queue)->get<uint64_t>(kWriteIndexOffset) == 1);
  publish(queue, index, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH), dispatchOf(code));
  ring(queue, index);
  launchAndWait(queue, code);
}

void argumentsInVram(const Code& code, const std::string& /*argument*/) {
  launchAndWait(createQueue(), code, allocate(gpuMemory(), 4096));
}

void pointerToReservedRange(const Code& code, const std::string& /*argument*/) {
  char* arguments = allocate(hostMemory(), 4096);
  OK(newer("hsa_amd_vmem_address_reserve", arguments, size_t{1} << 30, 0L, 0L));
  launchAndWait(createQueue(), code, arguments);
}

void sdmaQueue(const Code& /*code*/, const std::string& /*argument*/) {
  Structure<96> descriptor = queueDescriptor().set(4, uint8_t{1});
  EXPECT(newer("hsa_amd_queue_create", gpu, &descriptor, 1) == HSA_STATUS_ERROR);
}

const FutureRuntime& future(const std::string& library) {
  void* found = dlsym(dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD), "future_runtime");
  EXPECT(found != nullptr);
  return *static_cast<const FutureRuntime*>(found);
}

const FutureSlots& futureSlots(const std::string& library) {
  return future(library).slots != nullptr ? *future(library).slots : future(library).direct;
}

void unknownFunction(const Code& /*code*/, const std::string& library) {
  for (int i = 0; i < 3; ++i) EXPECT(futureSlots(library).weigh(1, 2, 3, 4, 5, 6, 7, 8, 9.0, 10) == 385);
}

// The second queue may get the first one's address. The pause lets capture's sampler run after the first has
// gone.
void unknownQueues(const Code& code, const std::string& library) {
  for (int round = 0; round < 2; ++round) {
    hsa_queue_t* queue = nullptr;
    OK(futureSlots(library).makeQueue(gpu, &queue));
    for (int i = 0; i < 5; ++i) {
      launchAndWait(queue, code);
      futureSlots(library).weigh(0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    }
    OK(futureSlots(library).dropQueueOrWait(queue, {}));
    usleep(150'000);
  }
}

void unknownWait(const Code& /*code*/, const std::string& library) {
  futureSlots(library).dropQueueOrWait(nullptr, createSignal(1));
}

void gpuReset(const Code& /*code*/, const std::string& library) {
  constexpr uint32_t kEccError = 2;
  const Structure<32> event = Structure<32>().set(0, 1).set(8, gpu).set(16, 1).set(20, kEccError);
  future(library).raise(reinterpret_cast<const hsa_amd_event_t*>(&event));
}

// Fails the queue, and expects to live on.
void queueError(const Code& code, const std::string& /*argument*/) {
  hsa_kernel_dispatch_packet_t dispatch = dispatchOf(code);
  dispatch.setup = 0;
  submit(createQueue(), HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatch);
  usleep(300'000);
}

}  // namespace
}  // namespace client

int main(int argc, char** argv) {
  using namespace client;
  const Scenarios all{{"descriptors", descriptors},
                      {"batch_copies", batchCopies},
                      {"stuck_extended_dispatch", stuckExtendedDispatch},
                      {"stuck_wait_for_all", stuckWaitForAll},
                      {"first_index", firstIndex},
                      {"stuck_batch", stuckBatch},
                      {"copies_in_turn", copiesInTurn},
                      {"read_back", readBack},
                      {"index_is_not_held_back", indexIsNotHeldBack},
                      {"arguments_in_vram", argumentsInVram},
                      {"pointer_to_reserved_range", pointerToReservedRange},
                      {"sdma_queue", sdmaQueue},
                      {"unknown_function", unknownFunction},
                      {"unknown_queues", unknownQueues},
                      {"unknown_wait", unknownWait},
                      {"gpu_reset", gpuReset},
                      {"queue_error", queueError}};
  EXPECT(argc >= 3 && all.contains(argv[2]));
  start();
  all.at(argv[2])(loadCode(argv[1]), argc > 3 ? argv[3] : "");
  OK(hsa_shut_down());
  puts("PASS");
}
