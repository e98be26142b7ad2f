// Writes memory faults, GPU resets and queue errors into the trace, whether or not the program listens for
// them, and before any tool or the program can end the process over them.
#pragma once

#include <hsa/hsa_ext_amd.h>

#include <functional>
#include <mutex>
#include <set>
#include <utility>

#include "capture/tap/thread_log.h"
#include "rocm/api/entries.h"

namespace hsareplay::capture {

class FaultWatch {
 public:
  // `sample` logs how far the device has got.
  FaultWatch(ThreadLogs& logs, const ApiEntries& runtime, std::function<void(ThreadLog&)> sample)
      : logs_(logs), runtime_(runtime), sample_(std::move(sample)) {}

  // Each time that the runtime starts.
  void start();

  // Passes a call that creates a GPU queue to the runtime, with an error callback of this class's.
  Word createQueue(ThreadLog& log, const Function& function, Args args);

 private:
  struct QueueCallback {
    FaultWatch* watch;
    Word function;
    Word data;

    auto operator<=>(const QueueCallback&) const = default;
  };

  static hsa_status_t onSystemEvent(const hsa_amd_event_t* event, FaultWatch* self);
  static void onQueueError(hsa_status_t status, Word queue, const QueueCallback* original);
  template <class Fact>
  void write(const Fact& error);

  ThreadLogs& logs_;
  const ApiEntries& runtime_;
  const std::function<void(ThreadLog&)> sample_;
  std::mutex mutex_;
  // Kept, as the runtime may call one while its queue is being destroyed.
  std::set<QueueCallback> callbacks_;
};

}  // namespace hsareplay::capture
