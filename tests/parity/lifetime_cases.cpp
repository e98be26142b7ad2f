// Starting and stopping the runtime, and the switches that it reads when it starts.
#include <thread>

#include "rocm/api/table.h"
#include "rocm/rocr_versions.h"
#include "tests/parity/objects.h"

namespace parity {
namespace {

hsa_status_t probeRuntime() {
  uint16_t major = 0;
  return hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &major);
}

PARITY_CASE_ALONE(lifetime, shut_down_before_init) { NOTE(hsa_shut_down()); }

PARITY_CASE_ALONE(lifetime, every_function_before_init) {
  using namespace hsareplay;
  // In these, ROCr gets to its arguments without asking whether it has started.
  constexpr std::array kUnguarded{"hsa_status_string",
                                  "hsa_amd_memory_async_copy",
                                  "hsa_amd_memory_async_copy_on_engine",
                                  "hsa_amd_memory_async_copy_rect",
                                  "hsa_amd_memory_copy_engine_status",
                                  "hsa_amd_image_create",
                                  "hsa_amd_enable_logging",
                                  "hsa_amd_portable_close_dmabuf",
                                  "hsa_amd_vmem_import_shareable_handle"};
  for (const Function& function : kFunctions) {
    const std::string name(function.name);
    const bool in63Only =
        function.table == Table::Amd && (function.slot == 16 || function.slot == 17 || function.slot > 48);
    if (function.table == Table::Amd && function.slot >= kDefaultRocr.amdTable.slots) continue;
    // The extensions' functions go through a table that does not exist yet.
    if (function.result != Type::Status || function.table > Table::Amd || (in63Only && !isRocr63()) ||
        name == "hsa_init" || std::ranges::count(kUnguarded, name) != 0 || exported(name.c_str()) == nullptr)
      continue;
    const uint64_t any = strayHandle();
    std::memset(reinterpret_cast<void*>(any), 0, kPage);
    note(name, call(name.c_str(), any, any, any, any, any, any, any, any, any, any));
  }
}

PARITY_CASE_ALONE(lifetime, status_string_before_init) {
  const char* text = nullptr;
  NOTE(hsa_status_string(HSA_STATUS_ERROR_NOT_INITIALIZED, &text));
  NOTE(text != nullptr);
}

PARITY_CASE_ALONE(lifetime, inits_are_counted) {
  for (int i = 0; i < 3; ++i) NOTE(hsa_init());
  for (int i = 0; i < 4; ++i) {
    NOTE(hsa_shut_down());
    NOTE(probeRuntime());
  }
}

PARITY_CASE_ALONE(lifetime, inits_from_several_threads_are_counted) {
  // On ROCr 6.3, racing to be the first sometimes fails.
  OK(hsa_init());
  std::array<std::thread, 3> threads;
  for (std::thread& thread : threads) thread = std::thread([] { OK(hsa_init()); });
  for (std::thread& thread : threads) thread.join();
  for (int i = 0; i < 5; ++i) NOTE(hsa_shut_down());
}

PARITY_CASE_ALONE(lifetime, the_device_works_after_a_restart) {
  start();
  NOTE(hsa_shut_down());
  start();
  const Signal done;
  const Queue queue;
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn({}, done.raw()));
  await(done.raw());
  NOTE(hsa_queue_load_write_index_relaxed(queue));
}

PARITY_CASE_ALONE(lifetime, shut_down_with_live_objects) {
  start();
  createSignal(1);
  createQueue();
  allocate(gpuMemory(), kPage);
  NOTE(hsa_shut_down());
  NOTE(probeRuntime());
}

PARITY_CASE_ALONE(lifetime, shut_down_does_not_call_a_waiting_handler) {
  start();
  static std::atomic<int> calls;
  NOTE(hsa_amd_signal_async_handler(
      createSignal(1), HSA_SIGNAL_CONDITION_EQ, 0, [](hsa_signal_value_t, void*) { return ++calls == 0; },
      nullptr));
  NOTE(hsa_shut_down());
  NOTE(calls.load());
}

PARITY_CASE(lifetime, an_inner_shut_down_keeps_objects) {
  const Signal signal(7);
  NOTE(hsa_init());
  NOTE(hsa_shut_down());
  NOTE(signal.value());
}

PARITY_CASE(lifetime, tool_table_has_unexported_functions) {
  for (const char* name : {"hsa_amd_queue_intercept_create", "hsa_amd_queue_intercept_register",
                           "hsa_amd_runtime_queue_create_register", "hsa_amd_memory_async_copy_on_engine",
                           "hsa_amd_vmem_map", "hsa_amd_enable_logging"})
    note(name, fromToolTable(name) != nullptr);
}

PARITY_CASE_ALONE(switches, without_interrupts_every_signal_has_a_value_pointer) {
  ::setenv("HSA_ENABLE_INTERRUPT", "0", 1);
  start();
  volatile hsa_signal_value_t* pointer = nullptr;
  NOTE(hsa_amd_signal_value_pointer(createSignal(3), &pointer));
  NOTE(pointer != nullptr ? *pointer : -1);
}

PARITY_CASE_ALONE(switches, without_interrupts_handlers_still_run) {
  ::setenv("HSA_ENABLE_INTERRUPT", "0", 1);
  start();
  static std::atomic<int> calls;
  const hsa_signal_t signal = createSignal(1);
  NOTE(hsa_amd_signal_async_handler(
      signal, HSA_SIGNAL_CONDITION_EQ, 0, [](hsa_signal_value_t, void*) { return ++calls == 0; }, nullptr));
  hsa_signal_store_screlease(signal, 0);
  awaitCount(calls);
}

PARITY_CASE_ALONE(switches, without_sdma_only_rectangles_fail) {
  ::setenv("HSA_ENABLE_SDMA", "0", 1);
  start();
  const Buffer host(hostMemory());
  const Buffer device(gpuMemory());
  const Signal done;
  writePattern(host.data, kPage);
  NOTE(hsa_amd_memory_async_copy(device.data, gpu, host.data, cpu, kPage, 0, nullptr, done.raw()));
  await(done.raw());
  noteContents("copied", device.data, kPage);
  const hsa_pitched_ptr_t to{device.data, 64, 0};
  const hsa_pitched_ptr_t from{host.data, 64, 0};
  const hsa_dim3_t corner{};
  const hsa_dim3_t range{8, 2, 1};
  NOTE(hsa_amd_memory_async_copy_rect(&to, &corner, &from, &corner, &range, gpu, hsaHostToDevice, 0, nullptr,
                                      done.raw()));
}

}  // namespace
}  // namespace parity
