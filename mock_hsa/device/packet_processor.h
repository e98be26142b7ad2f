// The device's side of one queue.
//
// Real hardware is untidy, and tools break on that, so launching a packet, completing it and advancing the
// read index are separate steps, each taken when the scheduler picks it. Kernels without the barrier bit
// overlap and can finish out of order. A barrier's dependencies are read when the processor gets to run,
// not when they are stored.
#pragma once

#include <list>

#include "mock_hsa/device/submitted_packets.h"

namespace hsareplay::mock {

class PacketProcessor final : private Actor, private SignalWatcher {
 public:
  PacketProcessor(Device& device, Ring& ring, const QueueIdentity& identity);
  ~PacketProcessor() { halt({}); }

  // The highest value counts, so ringing backwards takes nothing back.
  void ring(Word value, const CallSite& site);
  // For the next packet, which an intercept queue has written.
  void ring(const SubmittedPacket& entry);

  // For good. `why` completes "its queue has stopped: ".
  void halt(const std::string& why);
  // By the index that the program knows.
  void hold(const trace::PacketLabel& packet, bool launches) {
    held_[{packet.index, packet.part}] = launches;
  }
  void time(const trace::PacketLabel& packet, Nanoseconds duration) {
    durations_[{packet.index, packet.part}] = duration;
  }
  // For a packet that is held; without one, at once.
  void raise(const std::optional<trace::PacketLabel>& packet, const protocol::GpuFault& gpuFault);
  SubmittedPackets& ledger() { return submitted_; }

  bool hasFailed() const { return failed_; }
  void listUnfinished(std::vector<protocol::HangSnapshot::Work>& all) const;
  // With all but what the loader and the GPU know.
  std::vector<RunningKernel> runningKernels() const;
  protocol::HangSnapshot::Work describe(const SubmittedPacket& entry,
                                        protocol::HangSnapshot::Work::State state) const {
    return submitted_.describe(entry, state);
  }

  // A packet of the runtime's own has completed.
  std::function<void()> onRetry;

 private:
  struct Running final : Actor {
    explicit Running(PacketProcessor& processor) : processor(processor) {}
    void step() override { processor.complete(*this); }

    PacketProcessor& processor;
    SubmittedPacket entry;
    Word position = 0;  // In the ring.
    Word startTime = 0;
    DispatchOutcomes::DispatchOutcome outcome;
    bool hasTrapped = false;
    bool isFinite = false;  // It counts among the context's finite kernels.
    Word awaitedAddress = 0;
    Backoff backoff;
    std::list<Running>::iterator place;
  };
  struct Retirer final : Actor {
    explicit Retirer(PacketProcessor& processor) : processor(processor) {}
    void step() override { processor.retire(); }

    PacketProcessor& processor;
  };

  void step() override;
  void signalChanged() override { scheduler_.wake(*this); }
  bool isStalled();
  // Nothing unless it is held; then whether it is launched first.
  std::optional<bool> holdOn(const SubmittedPacket& entry) const;
  void launch(const SubmittedPacket& entry);
  void startKernel(Running& running);
  void endFiniteTime(Running& running);
  void complete(Running& running);
  Word idOf(const Running& running) const { return identity_.serial << 40 | running.position; }
  bool staysForDebugger(Running& running);
  void tellTest(const Running& running);
  void noteOvertaking(const Running& running);
  void fail(const protocol::GpuFault& gpuFault);
  void retire();
  void lookAgainLater();
  void wakeIfRung();
  Value valueOf(Word signal) const;
  protocol::HangSnapshot::Work describeRunning(const Running& running) const;
  protocol::HangSnapshot::Work describeWaiting(Word position) const;

  Device& device_;
  Context& context_;
  Scheduler& scheduler_;
  Ring& ring_;
  const QueueIdentity identity_;
  SubmittedPackets submitted_;

  Word rung_ = 0;  // One more than the highest doorbell value.
  CallSite rungBy_;
  Word launched_ = 0;
  std::optional<std::string> halted_;
  bool failed_ = false;
  std::optional<Word> stallDecidedFor_;
  Nanoseconds stalledUntil_ = 0;
  std::map<std::pair<Word, std::uint32_t>, bool> held_;  // By index and part.
  std::map<std::pair<Word, std::uint32_t>, protocol::GpuFault> pendingFaults_;
  std::map<std::pair<Word, std::uint32_t>, Nanoseconds> durations_;
  std::list<Running> running_;
  std::list<Running> spare_;
  Retirer retirer_{*this};
  Watch watch_{*this};
  Backoff backoff_;
};

}  // namespace hsareplay::mock
