// What the GPUs' queues and copy engines share.
#pragma once

#include "mock_hsa/device/counter_banks.h"
#include "mock_hsa/device/device_errors.h"
#include "mock_hsa/device/dispatch_outcomes.h"
#include "mock_hsa/device/packet_effects.h"

namespace hsareplay::mock {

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

struct Device {
  Device(Context& context, Signals& signals, HandlerThread& handlers, const Topology& topology,
         const Loader& loader, const Memory& memory, const VirtualMemory& virtualMemory)
      : context(context),
        signals(signals),
        handlers(handlers),
        loader(loader),
        clock(context.scheduler()),
        effects(loader, memory, virtualMemory,
                [&signals](Word handle) { return signals.memoryOf(handle) != nullptr; }),
        counters(loader, {loader, memory, virtualMemory}),
        outcomes(context),
        errors(handlers, topology) {}

  Context& context;
  Signals& signals;
  HandlerThread& handlers;
  const Loader& loader;
  DeviceClock clock;
  PacketEffects effects;
  CounterBanks counters;
  DispatchOutcomes outcomes;
  DeviceErrors errors;
};

}  // namespace hsareplay::mock
