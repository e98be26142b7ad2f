// What the two taps and the sampler share in a recorded process.
#pragma once

#include "capture/handshake.h"
#include "capture/tap/calls/origins.h"
#include "capture/tap/contents/content_tap.h"
#include "capture/tap/queues/fault_watch.h"
#include "capture/tap/queues/live_queues.h"
#include "capture/tap/queues/live_signals.h"
#include "capture/tap/queues/queue_adoption.h"
#include "capture/tap/writer_link.h"

namespace hsareplay::capture {

struct TapContext {
  // Starts the recording. Throws Error.
  explicit TapContext(const RootTable& table)
      : origins(&table),
        header(describeProcess(table, origins.runtime().name)),
        logs(requestRingFile(connectToWriter(), header)) {}

  void sampleDevice(ThreadLog& log, std::span<const Word> awaited) {
    signals.sample(log, runtime, awaited);
    upperQueues.sample(log, runtime);
    lowerQueues.sample(log, runtime);
  }

  ApiEntries runtime;  // Beneath every tool that we know of.
  ApiEntries next;     // Beneath the upper tap.
  Origins origins;
  const fb::HeaderT header;
  ThreadLogs logs;
  LiveSignals signals;
  ContentTap contents{runtime, header.contents};
  FaultWatch faults{logs, runtime, [this](ThreadLog& log) { sampleDevice(log, {}); }};
  LiveQueues lowerQueues{runtime, trace::Tap::Lower, header.packet_mode, nullptr};
  LiveQueues upperQueues{next, trace::Tap::Upper, header.packet_mode,
                         contents.followsWork() ? &contents : nullptr};
  QueueAdoption adoption{runtime, upperQueues};
};

}  // namespace hsareplay::capture
