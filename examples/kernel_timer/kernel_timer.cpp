// Each dispatch is given a signal from a pool. When that drops, a handler reads the kernel's times, and then
// counts the program's own signal down.
#include "kernel_timer.h"

#include <hsa/hsa_api_trace.h>

#include <cstdio>
#include <map>
#include <memory>
#include <mutex>

namespace kernel_timer {
namespace {

CoreApiTable core;
AmdExtTable amd;

struct State {
  std::mutex mutex;
  std::map<std::uint64_t, std::string> names;
  std::vector<hsa_signal_t> pool;
  std::vector<Record> records;
};
// Never destroyed, as the handler thread may outlast this library's destructors.
State& state = *new State;

struct Dispatch {
  hsa_agent_t agent;
  std::uint64_t kernel;
  hsa_signal_t ours;
  hsa_signal_t theirs;
};

// A null signal if there is none to be had.
hsa_signal_t takeSignal() {
  const std::lock_guard lock(state.mutex);
  hsa_signal_t signal{};
  if (state.pool.empty()) return core.hsa_signal_create_fn(1, 0, nullptr, &signal), signal;
  signal = state.pool.back();
  core.hsa_signal_store_relaxed_fn(signal, 1);
  state.pool.pop_back();
  return signal;
}

void keep(const Dispatch& dispatch) {
  hsa_amd_profiling_dispatch_time_t time{};
  amd.hsa_amd_profiling_get_dispatch_time_fn(dispatch.agent, dispatch.ours, &time);
  const std::lock_guard lock(state.mutex);
  state.records.push_back({state.names[dispatch.kernel], time.start, time.end});
  state.pool.push_back(dispatch.ours);
}

void passOn(const Dispatch& dispatch) {
  if (dispatch.theirs.handle != 0) core.hsa_signal_subtract_screlease_fn(dispatch.theirs, 1);
}

bool onCompletion(hsa_signal_value_t /*value*/, void* data) {
  const std::unique_ptr<Dispatch> dispatch(static_cast<Dispatch*>(data));
  keep(*dispatch);
  passOn(*dispatch);
  return false;
}

void onPackets(const void* packets, std::uint64_t count, std::uint64_t /*index*/, void* agent,
               hsa_amd_queue_intercept_packet_writer write) {
  for (std::uint64_t i = 0; i < count; ++i) {
    hsa_kernel_dispatch_packet_t packet = static_cast<const hsa_kernel_dispatch_packet_t*>(packets)[i];
    const hsa_signal_t ours =
        (packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH ? takeSignal() : hsa_signal_t{};
    if (ours.handle != 0) {
      auto* dispatch = new Dispatch{
          {reinterpret_cast<std::uint64_t>(agent)}, packet.kernel_object, ours, packet.completion_signal};
      packet.completion_signal = ours;
      amd.hsa_amd_signal_async_handler_fn(ours, HSA_SIGNAL_CONDITION_LT, 1, onCompletion, dispatch);
    }
    write(&packet, 1);
  }
}

hsa_status_t createQueue(hsa_agent_t agent, std::uint32_t size, hsa_queue_type32_t type,
                         void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data,
                         std::uint32_t privateSize, std::uint32_t groupSize, hsa_queue_t** queue) {
  const hsa_status_t status =
      amd.hsa_amd_queue_intercept_create_fn(agent, size, type, callback, data, privateSize, groupSize, queue);
  if (status != HSA_STATUS_SUCCESS) return status;
  amd.hsa_amd_profiling_set_profiler_enabled_fn(*queue, 1);
  return amd.hsa_amd_queue_intercept_register_fn(*queue, onPackets, reinterpret_cast<void*>(agent.handle));
}

hsa_status_t noteSymbol(hsa_executable_t /*executable*/, hsa_executable_symbol_t symbol, void* /*data*/) {
  std::uint64_t kernel = 0;
  std::uint32_t length = 0;
  core.hsa_executable_symbol_get_info_fn(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel);
  core.hsa_executable_symbol_get_info_fn(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length);
  std::string name(length, 0);
  core.hsa_executable_symbol_get_info_fn(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.data());
  const std::lock_guard lock(state.mutex);
  state.names[kernel] = name.substr(0, name.rfind(".kd"));
  return HSA_STATUS_SUCCESS;
}

hsa_status_t freeze(hsa_executable_t executable, const char* options) {
  const hsa_status_t status = core.hsa_executable_freeze_fn(executable, options);
  if (status == HSA_STATUS_SUCCESS) core.hsa_executable_iterate_symbols_fn(executable, noteSymbol, nullptr);
  return status;
}

}  // namespace

std::vector<Record> records() {
  const std::lock_guard lock(state.mutex);
  return state.records;
}

}  // namespace kernel_timer

// The tables are read in the layout of the headers, so the tool is for the ROCr that those came with.
// NOLINTNEXTLINE(readability-identifier-naming): ROCr looks this name up.
extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* table, std::uint64_t /*version*/,
                                                      std::uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  kernel_timer::core = *table->core_;
  kernel_timer::amd = *table->amd_ext_;
  table->core_->hsa_queue_create_fn = kernel_timer::createQueue;
  table->core_->hsa_executable_freeze_fn = kernel_timer::freeze;
  return true;
}

// NOLINTNEXTLINE(readability-identifier-naming): likewise.
extern "C" [[gnu::visibility("default")]] void OnUnload() {
  std::map<std::string, int> counts;
  for (const kernel_timer::Record& record : kernel_timer::records()) ++counts[record.name];
  const char* path = std::getenv("KERNEL_TIMER_OUTPUT");
  std::FILE* file = path != nullptr ? std::fopen(path, "w") : nullptr;
  if (file == nullptr) return;
  for (const auto& [name, count] : counts)
    static_cast<void>(std::fprintf(file, "%d %s\n", count, name.c_str()));
  static_cast<void>(std::fclose(file));
}
