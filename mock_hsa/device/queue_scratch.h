// A queue's scratch memory, as tools learn of it. No memory stands behind it, since no kernel runs.
//
// A GPU stops at a dispatch that needs more scratch for each work-item than its queue has. ROCr's handler
// thread then allocates enough for every wave that the GPU can hold, and the queue keeps that. If it would be
// more than a limit, the queue gets only what the dispatch needs, and gives it back afterwards.
//
// Unless a tool has filled a slot of the tools table, none of this happens, and so no schedule has its steps.
#pragma once

#include "mock_hsa/device/device.h"
#include "rocm/tools/scratch_events.h"

namespace hsareplay::mock {

class QueueScratch final : public std::enable_shared_from_this<QueueScratch> {
 public:
  // `resume` is called when a dispatch that was refused may be admitted.
  QueueScratch(Device& device, const QueueIdentity& queue, std::function<void()> resume)
      : device_(device), queue_(queue.handle), agent_(queue.agent), resume_(std::move(resume)) {}

  static bool isNeededBy(const AqlPacket& packet, const Device& device);

  // For a dispatch that needs scratch. If it is admitted, finish() must follow when it has completed.
  bool admit(const AqlPacket& dispatch, Word position);
  void finish();
  // The queue has stopped for good.
  void halt();

  bool awaitsHandlerThread() const { return awaitsHandlerThread_; }
  // Whether a running dispatch has scratch that no other may use.
  bool isTaken() const { return isForOneUse_ && users_ > 0; }

  // These two raise their events on the calling thread, which must not be an actor.
  void release(std::uint32_t flags = 0);
  // If the queue holds more than its GPU's limit, waits for the dispatches that use it, and takes it away.
  void reclaimIfOverLimit();

 private:
  Word limit() const;
  Word lanesOf(const AqlPacket& dispatch) const;
  void onHandlerThread(std::function<void()> job);
  void allocate(const AqlPacket& dispatch, Word position);
  void resume();
  void raise(ScratchEvent event) const;

  Device& device_;
  const Word queue_;
  const Word agent_;
  std::function<void()> resume_;  // Empty once the queue has stopped.
  Word bytes_ = 0;
  Word bytesPerWave_ = 0;
  Word users_ = 0;
  bool isForOneUse_ = false;
  bool awaitsHandlerThread_ = false;
};

}  // namespace hsareplay::mock
