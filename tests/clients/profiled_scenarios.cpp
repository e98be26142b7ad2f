// Programs that test what a profiler does to them.
#include <dlfcn.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <sstream>

#include "scenario.h"

namespace client {
namespace {

void launch(hsa_queue_t* queue, const Code& code, uint32_t grid, hsa_signal_t completion = {}) {
  submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatchOf(code, completion, grid));
}

void launchAndWait(hsa_queue_t* queue, const Code& code, uint32_t grid) {
  const hsa_signal_t done = createSignal(1);
  launch(queue, code, grid, done);
  await(done);
  OK(hsa_signal_destroy(done));
}

// Two threads each run a copy, a kernel, a kernel on a shared queue and a copy back. What depends on the
// first kernel is submitted before it, so a profiler that takes kernels in the order of submission deadlocks.
void pipeline(const Code& code, const std::string& /*argument*/) {
  constexpr size_t kBytes = 4096;
  std::array<hsa_queue_t*, 4> queues{};
  for (hsa_queue_t*& queue : queues) queue = createQueue();
  onThreads(2, [&](unsigned thread) {
    char* host = allocate(hostMemory(), 2 * kBytes);
    char* device = allocate(gpuMemory(), kBytes);
    std::array<hsa_signal_t, 4> steps{};
    for (hsa_signal_t& step : steps) step = createSignal(1);
    for (char round = 1; round <= 2; ++round) {
      for (const hsa_signal_t step : steps) hsa_signal_store_relaxed(step, 1);
      memset(host, round, kBytes);
      submit(queues[2 + thread], HSA_PACKET_TYPE_BARRIER_AND, barrierOn(steps[1], {}));
      launch(queues[2 + thread], code, 200, steps[2]);
      OK(hsa_amd_memory_async_copy(device, gpu, host, cpu, kBytes, 0, nullptr, steps[0]));
      submit(queues[thread], HSA_PACKET_TYPE_BARRIER_OR, barrierOn(steps[0], {}));
      launch(queues[thread], code, 10);
      launch(queues[thread], code, 100, steps[1]);
      OK(hsa_amd_memory_async_copy(host + kBytes, cpu, device, gpu, kBytes, 1, &steps[2], steps[3]));
      await(steps[3]);
      EXPECT(host[2 * kBytes - 1] == round);
    }
    for (const hsa_signal_t step : steps) OK(hsa_signal_destroy(step));
  });
  for (hsa_queue_t* queue : queues) OK(hsa_queue_destroy(queue));
}

// They fit the ring, but what a profiler makes of them does not.
void fillsBehindGate(const Code& code, const std::string& /*argument*/) {
  hsa_queue_t* queue = createQueue(64);
  const hsa_signal_t gate = createSignal(1);
  const hsa_signal_t done = createSignal(62);
  submit(queue, HSA_PACKET_TYPE_BARRIER_AND, barrierOn(gate, {}));
  for (uint32_t grid = 1; grid <= 62; ++grid) launch(queue, code, grid, done);
  hsa_signal_store_screlease(gate, 0);
  await(done);
}

void exitsWithoutWaiting(const Code& code, const std::string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  for (uint32_t grid = 1; grid <= 3; ++grid) launch(queue, code, grid);
  exit(0);
}

// Kernels of 1 to 4 items. Profiling is resumed before the second and the fourth, and stopped before the
// third.
void switches(const Code& code, const std::string& names) {
  const auto call = [&](const char* codeXl, const char* own) {
    void* function = dlsym(RTLD_DEFAULT, names == "codexl" ? codeXl : own);
    EXPECT(function != nullptr);
    reinterpret_cast<void (*)()>(function)();
  };
  hsa_queue_t* queue = createQueue();
  for (uint32_t grid = 1; grid <= 4; ++grid) {
    if (grid == 3) call("amdtCodeXLStopProfiling", "hsareplay_stop_profiling");
    if (grid % 2 == 0) call("amdtCodeXLResumeProfiling", "hsareplay_resume_profiling");
    launchAndWait(queue, code, grid);
  }
}

// A kernel of N items after N hours, for virtual time.
void hourly(const Code& code, const std::string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  for (uint32_t grid = 1; grid <= 5; ++grid) {
    sleep(3600);
    launchAndWait(queue, code, grid);
  }
}

void launchesAndStays(const Code& code, const std::string& /*argument*/) {
  launchAndWait(createQueue(), code, 1);
  announce();
  pause();
}

// One signal counts down for a kernel and a copy, and the program reads the times of both.
void timesItself(const Code& code, const std::string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  OK(hsa_amd_profiling_async_copy_enable(true));
  const hsa_signal_t done = createSignal(7);
  launch(queue, code, 1, done);
  await(done, 6);
  hsa_amd_profiling_dispatch_time_t kernel{};
  OK(hsa_amd_profiling_get_dispatch_time(gpu, done, &kernel));
  hsa_signal_store_relaxed(done, 1);
  OK(hsa_amd_memory_async_copy(allocate(gpuMemory(), 64), gpu, allocate(hostMemory(), 64), cpu, 64, 0,
                               nullptr, done));
  await(done);
  hsa_amd_profiling_async_copy_time_t copy{};
  OK(hsa_amd_profiling_get_async_copy_time(done, &copy));
  printf("kernel %lu %lu\ncopy %lu %lu\n", kernel.start, kernel.end, copy.start, copy.end);
}

// Asks for less than the whole of each table, as a program built with older headers does.
void shortTables(const Code& code, const std::string& withProfile) {
  std::array<void*, 32> table{};
  const auto fetch = [&](uint16_t extension, size_t entries) {
    table.fill(&table);
    OK(hsa_system_get_major_extension_table(extension, 1, entries * sizeof(void*),
                                            static_cast<void*>(table.data())));
    for (size_t i = 0; i < table.size(); ++i) EXPECT((table[i] == &table) == (i >= entries));
  };
  fetch(HSA_EXTENSION_AMD_LOADER, 1);
  const void* host = nullptr;
  OK(reinterpret_cast<decltype(&hsa_ven_amd_loader_query_host_address)>(table[0])(
      reinterpret_cast<void*>(code.kernel), &host));
  if (withProfile.empty()) return;
  fetch(HSA_EXTENSION_AMD_AQLPROFILE, 1);
  EXPECT(reinterpret_cast<uint32_t (*)()>(table[0])() == HSA_AQLPROFILE_VERSION_MAJOR);
}

void forksBetweenKernels(const Code& code, const std::string& /*argument*/) {
  hsa_queue_t* queue = createQueue();
  launchAndWait(queue, code, 1);
  const pid_t child = fork();
  if (child == 0) exit(0);
  EXPECT(waitpid(child, nullptr, 0) == child);
  launchAndWait(queue, code, 2);
}

void restartsBetweenKernels(const Code& code, const std::string& path) {
  launchAndWait(createQueue(), code, 1);
  OK(hsa_shut_down());
  start();
  launchAndWait(createQueue(), loadCode(path.c_str()), 2);
}

// A kernel of ten waves for each word of the argument, with that many bytes of scratch for each work-item.
// The word "limit" takes all scratch away, and "block" occupies the handler thread for good.
void scratch(const Code& code, const std::string& argument) {
  hsa_queue_t* queue = createQueue();
  const hsa_signal_t done = createSignal(1);
  std::istringstream words(argument);
  for (std::string word; words >> word;) {
    if (word == "limit") {
      using SetLimit = hsa_status_t (*)(hsa_agent_t, size_t);
      OK(reinterpret_cast<SetLimit>(dlsym(RTLD_DEFAULT, "hsa_amd_agent_set_async_scratch_limit"))(gpu, 0));
    } else if (word == "block") {
      OK(hsa_amd_async_function([](void*) { await(createSignal(1)); }, nullptr));
    } else {
      hsa_kernel_dispatch_packet_t dispatch = dispatchOf(code, done, 640);
      dispatch.workgroup_size_x = 64;
      dispatch.private_segment_size = static_cast<uint32_t>(std::stoul(word));
      hsa_signal_store_screlease(done, 1);
      submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, dispatch);
      await(done);
    }
    // The handler thread has raised its events by the time it gets to this.
    if (word == "block") continue;
    hsa_signal_store_screlease(done, 1);
    OK(hsa_amd_async_function(
        [](void* signal) { hsa_signal_store_screlease({reinterpret_cast<uint64_t>(signal)}, 0); },
        reinterpret_cast<void*>(done.handle)));
    await(done);
  }
  OK(hsa_queue_destroy(queue));
}

}  // namespace

Scenarios profiledScenarios() {
  return {{"pipeline", pipeline},
          {"exits_without_waiting", exitsWithoutWaiting},
          {"fills_behind_gate", fillsBehindGate},
          {"switches", switches},
          {"scratch", scratch},
          {"hourly", hourly},
          {"launches_and_stays", launchesAndStays},
          {"times_itself", timesItself},
          {"short_tables", shortTables},
          {"forks_between_kernels", forksBetweenKernels},
          {"restarts_between_kernels", restartsBetweenKernels}};
}

}  // namespace client
