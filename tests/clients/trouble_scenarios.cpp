// Programs for the mock alone: those that misuse the runtime, and those that report what a fault does to
// them.
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>

#include "scenario.h"

namespace client {
namespace {

using Text = const std::string&;

// A queue that takes nothing more until the gate is opened, which it never is.
hsa_queue_t* shutQueue() {
  hsa_queue_t* queue = createQueue();
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(createSignal(1), {}));
  return queue;
}

void useAfterDestroy(const Code& code, Text what) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t doorbell = queue->doorbell_signal;
  const hsa_signal_t signal = createSignal(1);
  char* memory = allocate(hostMemory(), 1 << 20);
  char* other = allocate(hostMemory(), 1 << 20);
  hsa_executable_symbol_t symbol;
  uint64_t value = 0;
  OK(hsa_executable_get_symbol_by_name(code.executable, "store_one.kd", &gpu, &symbol));
  if (what.starts_with("signal")) OK(hsa_signal_destroy(signal));
  if (what.starts_with("queue")) OK(hsa_queue_destroy(queue));
  if (what.starts_with("memory")) OK(hsa_amd_memory_pool_free(memory));
  if (what.starts_with("code")) OK(hsa_executable_destroy(code.executable));

  if (what == "signal_load") hsa_signal_load_relaxed(signal);
  if (what == "signal_twice") hsa_signal_destroy(signal);
  if (what == "signal_in_packet") submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, signal));
  if (what == "queue_index") hsa_queue_add_write_index_relaxed(queue, 1);
  if (what == "queue_doorbell") hsa_signal_store_relaxed(doorbell, 0);
  if (what == "memory_twice") hsa_amd_memory_pool_free(memory);
  if (what == "memory_copy") hsa_amd_memory_async_copy(other, cpu, memory + 8, cpu, 8, 0, nullptr, signal);
  if (what == "code_freeze") hsa_executable_freeze(code.executable, nullptr);
  if (what == "code_symbol")
    hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &value);
}

void destroyInUse(const Code& code, Text as) {
  const hsa_signal_t signal = createSignal(1);
  if (as == "completion") submit(shutQueue(), HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, signal));
  if (as == "dependency") submit(createQueue(), HSA_PACKET_TYPE_BARRIER_AND, barrierOn(signal, {}));
  if (as == "copy") {
    char* memory = allocate(hostMemory(), 64);
    OK(hsa_amd_memory_async_copy(memory, cpu, memory + 8, gpu, 8, 1, &signal, createSignal(1)));
  }
  OK(hsa_signal_destroy(signal));
}

void malformed(const Code& code, Text flaw) {
  hsa_kernel_dispatch_packet_t packet = dispatchOf(code, createSignal(1));
  const hsa_signal_t done = packet.completion_signal;
  if (flaw == "dimensions") packet.setup = 0;
  if (flaw == "group") packet.workgroup_size_x = 0;
  if (flaw == "large_group") packet.workgroup_size_x = 2048;
  if (flaw == "grid") packet.grid_size_x = 0;
  if (flaw == "kernel") packet.kernel_object = 0;
  if (flaw == "signal") packet.completion_signal = {0x1234};
  submit(createQueue(), flaw == "type" ? static_cast<hsa_packet_type_t>(7) : HSA_PACKET_TYPE_KERNEL_DISPATCH,
         packet);
  await(done);
}

// It never looks at the read index.
void overrun(const Code& code, Text how) {
  const hsa_signal_t gate = createSignal(1);
  const hsa_signal_t done = createSignal(1);
  hsa_queue_t* queue = createQueue();
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(gate, {}));
  auto* slots = static_cast<hsa_kernel_dispatch_packet_t*>(queue->base_address);
  hsa_kernel_dispatch_packet_t packet = dispatchOf(code, done);
  packet.header = headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH);
  for (uint32_t i = 0; i < (how == "lap" ? queue->size : 2); ++i) {
    const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    slots[index % queue->size] = packet;
    ring(queue, index);
  }
  slots[1].grid_size_x = 5;
  hsa_signal_store_screlease(gate, 0);
  await(done, -5);
}

void doorbellAhead(const Code& code, Text /*argument*/) {
  hsa_queue_t* queue = createQueue();
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  publish(queue, index, headerOf(HSA_PACKET_TYPE_KERNEL_DISPATCH), dispatchOf(code));
  ring(queue, index + 1);
}

uint64_t kernelNamed(const Code& code, const char* name) {
  hsa_executable_symbol_t symbol;
  uint64_t object = 0;
  OK(hsa_executable_get_symbol_by_name(code.executable, name, &gpu, &symbol));
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &object));
  return object;
}

uint64_t milliseconds() {
  uint64_t now = 0;
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now));
  return now / 1'000'000;
}

// store_one three times, and then reverse: on a queue of its own unless the argument is "one_queue". With
// "handlers" it takes errors and faults itself. It prints how long store_one took.
void twoKernels(const Code& code, Text argument) {
  const auto onError = [](hsa_status_t status, hsa_queue_t* source, void* own) {
    printf("queue error %#x on %s queue\n", status,
           source == *static_cast<hsa_queue_t**>(own) ? "its own" : "another");
    static_cast<void>(fflush(stdout));
    _exit(3);
  };
  const auto onFault = [](const hsa_amd_event_t* event, void*) -> hsa_status_t {
    printf("fault at %#lx on %s\n", event->memory_fault.virtual_address,
           event->memory_fault.agent.handle == gpu.handle ? "the GPU" : "?");
    static_cast<void>(fflush(stdout));
    _exit(4);
  };
  hsa_queue_t* queue = nullptr;
  if (argument == "handlers") OK(hsa_amd_register_system_event_handler(onFault, nullptr));
  OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, argument == "handlers" ? +onError : nullptr,
                      static_cast<void*>(&queue), 0, 0, &queue));
  const hsa_signal_t stored = createSignal(3);
  const hsa_signal_t reversed = createSignal(1);
  hsa_kernel_dispatch_packet_t second = dispatchOf(code, reversed);
  second.kernel_object = kernelNamed(code, "reverse.kd");
  const uint64_t start = milliseconds();
  for (int i = 0; i < 3; ++i) submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, stored));
  submit(argument == "one_queue" ? queue : createQueue(), HSA_PACKET_TYPE_KERNEL_DISPATCH, second);
  await(stored);
  printf("store_one took %lu ms\n", milliseconds() - start);
  await(reversed);
}

// Prints a letter for each of six signals and then six megabytes: whether it got it.
void acquire(const Code& /*code*/, Text /*argument*/) {
  hsa_signal_t signal;
  void* memory = nullptr;
  const auto show = [](hsa_status_t status) {
    static_cast<void>(putchar(status == HSA_STATUS_SUCCESS                  ? 'y'
                              : status == HSA_STATUS_ERROR_OUT_OF_RESOURCES ? 'n'
                                                                            : 'e'));
  };
  for (int i = 0; i < 6; ++i) show(hsa_signal_create(0, 0, nullptr, &signal));
  static_cast<void>(putchar(' '));
  for (int i = 0; i < 6; ++i) show(hsa_amd_memory_pool_allocate(gpuMemory(), 1 << 20, 0, &memory));
  static_cast<void>(putchar('\n'));
}

// A kernel's handler lets the program go on, and the program prints how long that took.
void viaHandler(const Code& code, Text /*argument*/) {
  static const hsa_signal_t kHandled = createSignal(1);
  const hsa_signal_t done = createSignal(1);
  hsa_queue_t* queue = createQueue();
  const auto handler = [](hsa_signal_value_t, void*) {
    return hsa_signal_store_screlease(kHandled, 0), false;
  };
  OK(hsa_amd_signal_async_handler(done, HSA_SIGNAL_CONDITION_EQ, 0, handler, nullptr));
  usleep(1000);
  const uint64_t start = milliseconds();
  submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, done));
  await(kHandled);
  printf("the handler took %lu ms\n", milliseconds() - start);
}

// Fails only if a thread is switched out between its last load and store.
void lostUpdate(const Code& /*code*/, const std::string& /*argument*/) {
  const hsa_signal_t count = createSignal(0);
  const hsa_signal_t other = createSignal(0);
  onThreads(2, [&](unsigned thread) {
    for (unsigned i = 0; i < 12 * thread; ++i) hsa_signal_store_relaxed(other, i);
    hsa_signal_store_relaxed(count, hsa_signal_load_relaxed(count) + 1);
  });
  EXPECT(hsa_signal_load_relaxed(count) == 2);
}

}  // namespace

Scenarios troubleScenarios() {
  return {{"lost_update", lostUpdate},
          {"use_after_destroy", useAfterDestroy},
          {"destroy_in_use", destroyInUse},
          {"malformed", malformed},
          {"overrun", overrun},
          {"doorbell_ahead", doorbellAhead},
          {"two_kernels", twoKernels},
          {"acquire", acquire},
          {"via_handler", viaHandler}};
}

}  // namespace client
