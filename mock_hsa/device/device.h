// What the GPUs' queues and copy engines share.
#pragma once

#include "mock_hsa/device/counter_banks.h"
#include "mock_hsa/device/dispatch_outcomes.h"
#include "mock_hsa/device/packet_effects.h"
#include "mock_hsa/host_kernels/host_kernels.h"
#include "mock_hsa/runtime/handler_thread.h"
#include "protocol/launch_counter.h"
#include "rocm/api/entries.h"

namespace hsareplay::mock {

class Checks;

// How long kernels and copies take. Each run draws its own scale, so that in some the device keeps up with
// the host and in others it falls far behind.
class DeviceClock {
 public:
  explicit DeviceClock(Scheduler& scheduler)
      : scheduler_(scheduler), scale_(Nanoseconds{200} << scheduler.choose(6)) {}

  Nanoseconds kernelTime() { return scale_ + scheduler_.choose(scale_); }
  // At about PCIe 4's 25 GB/s.
  Nanoseconds copyTime(Word bytes) { return kernelTime() + bytes / 25; }

 private:
  Scheduler& scheduler_;
  Nanoseconds scale_;
};

struct ErrorCallback {
  using Function = void (*)(hsa_status_t status, hsa_queue_t* queue, void* data);

  Function function = nullptr;
  void* data = nullptr;
  CallSite registration;
};

// A queue as the program knows it. For an intercept queue, this is the proxy and not the ring that the device
// reads.
struct QueueIdentity {
  Word handle = 0;
  Word agent = 0;
  Word serial = 0;
  ErrorCallback onError;
};

// The stop reasons that dbgapi reports. 0 for an error of the packet processor, which stops no wave.
Word stopReasonsOf(const protocol::GpuFault& gpuFault);

struct Device {
  // Tells the program of a queue's error or a memory fault as ROCr does: on the handler thread, and by ending
  // the process if nobody takes it. Returns what happened, in words.
  std::string raise(const QueueIdentity& queue, const protocol::GpuFault& gpuFault);
  // Notes what each packet of the snapshot would write, if anything there waits for a value in memory.
  void describeWrites(protocol::HangSnapshot& snapshot);

  Context& context;
  Signals& signals;
  HandlerThread& handlers;
  const Loader& loader;
  const Memory& memory;
  const VirtualMemory& virtualMemory;
  const Images& images;
  DeviceClock clock{context.scheduler()};
  PacketEffects effects{loader, memory, virtualMemory, std::bind_front(&Signals::memoryOf, &signals),
                        &images};
  CounterBanks counters{loader, ReachableMemory(loader, memory, virtualMemory)};
  DispatchOutcomes outcomes{context};
  HostKernels hostKernels{
      context, loader, memory,
      ReachableMemory(loader, memory, virtualMemory, std::bind_front(&Signals::memoryOf, &signals))};
  protocol::LaunchCounter launches{};
  std::vector<std::pair<hsa_amd_system_event_callback_t, void*>> systemHandlers{};
  std::span<const Entry> toolEvents{};   // The slots of the tools table.
  std::map<Word, Word> scratchLimits{};  // By agent, once the program has set one.
  std::shared_ptr<Checks> checks{};      // Only for --check and the test kit.
};

}  // namespace hsareplay::mock
