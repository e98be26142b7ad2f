// The device's side of one queue.
//
// Real hardware is untidy, and tools break on that, so launching a packet, completing it and advancing the
// read index are separate steps, each taken when the scheduler picks it. Kernels without the barrier bit
// overlap and can finish out of order. A barrier's dependencies are read when the processor gets to run,
// not when they are stored.
//
// As on AMD's GPUs, the read index stays at the oldest kernel that is running, whose header stays valid. The
// HSA specification also lets the index pass a kernel at its launch, which a scenario can ask for.
#pragma once

#include <list>

#include "mock_hsa/device/queue_scratch.h"
#include "mock_hsa/device/submitted_packets.h"

namespace hsareplay::mock {

class PacketProcessor final : private Actor, private SignalWatcher {
 public:
  PacketProcessor(Device& device, Ring& ring, const QueueIdentity& identity);
  ~PacketProcessor() { halt({}); }

  // The highest value so far counts, so a lower one withdraws no packet.
  void ring(Word value, const CallSite& site);
  // Adds a packet that an intercept queue has written, and rings for it.
  void ring(const SubmittedPacket& entry);

  // Stops the queue permanently. `why` completes "its queue has stopped: ".
  void halt(const std::string& why);
  // These three name a packet by the index that the program knows. A held packet never completes.
  void hold(const trace::PacketLabel& packet, bool isTaken) { held_[keyOf(packet)] = isTaken; }
  void markRival(const trace::PacketLabel& packet) { rival_ = keyOf(packet); }
  void time(const trace::PacketLabel& packet, Nanoseconds duration) { durations_[keyOf(packet)] = duration; }
  // Raises the fault when that held packet runs, or at once if there is no packet.
  void raise(const std::optional<trace::PacketLabel>& packet, const protocol::GpuFault& gpuFault);
  SubmittedPackets& submitted() { return submitted_; }
  const SubmittedPackets& submitted() const { return submitted_; }
  const std::shared_ptr<QueueScratch>& scratch() const { return scratch_; }

  bool hasFailed() const { return failed_; }
  void listUnfinished(std::vector<protocol::HangSnapshot::Work>& all) const;
  // The caller adds the code and the GPU's properties.
  std::vector<RunningKernel> runningKernels() const;

  // Called when an intercept queue's retry barrier has completed.
  std::function<void()> onRetry;

 private:
  using PacketKey = std::pair<Word, std::uint32_t>;
  static PacketKey keyOf(const trace::PacketLabel& label) { return {label.index, label.part}; }

  struct Running final : Actor {
    explicit Running(PacketProcessor& processor) : processor(processor) {}
    void step() override { processor.complete(*this); }

    PacketProcessor& processor;
    SubmittedPacket entry;
    Word position = 0;  // In the ring.
    Word startTime = 0;
    DispatchOutcome outcome;
    std::unique_ptr<HostKernels::Launch> hostKernel;  // Null unless a function stands in for the kernel.
    bool hasTrapped = false;
    bool usesScratch = false;
    bool isFinite = false;  // Whether it is counted in Context::finiteKernels.
    Word awaitedAddress = 0;
    Word playbackTicket = 0;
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
  // Nothing if the packet is not held. Otherwise, whether the recorded device had taken it.
  std::optional<bool> holdOn(const SubmittedPacket& entry) const;
  bool keepsReadIndex(const Running& running) const;
  void launch(const SubmittedPacket& entry);
  void startKernel(Running& running);
  void endFiniteTime(Running& running);
  void complete(Running& running);
  bool staysInHostKernel(Running& running);
  Word idOf(const Running& running) const { return identity_.serial << 40 | running.position; }
  bool staysForDebugger(Running& running);
  void reportToTest(const Running& running);
  void noteOvertaking(const Running& running);
  void fail(const protocol::GpuFault& gpuFault);
  void retire();
  void advanceReadIndex();
  void pollLater();
  void wakeIfRung();
  Value valueOf(Word signal) const;
  protocol::HangSnapshot::Work describeRunning(const Running& running) const;
  protocol::HangSnapshot::Work describeWaiting(Word position) const;
  void addRival(std::vector<protocol::HangSnapshot::Work>& all, std::size_t first) const;

  Device& device_;
  Context& context_ = device_.context;
  Scheduler& scheduler_ = context_.scheduler();
  Ring& ring_;
  const QueueIdentity identity_;
  SubmittedPackets submitted_;
  // The handler thread's jobs may outlive the queue.
  const std::shared_ptr<QueueScratch> scratch_ =
      std::make_shared<QueueScratch>(device_, identity_, [this] { wakeIfRung(); });

  Word rung_ = 0;  // One more than the highest doorbell value.
  CallSite rungBy_;
  Word launched_ = 0;
  Word retirable_ = 0;  // What had been launched at the retirer's last step.
  std::optional<std::string> halted_;
  bool failed_ = false;
  std::optional<Word> stallDecidedFor_;
  Nanoseconds stalledUntil_ = 0;
  std::map<PacketKey, bool> held_;
  std::optional<PacketKey> rival_;
  std::optional<SubmittedPacket> finishedRival_;
  std::map<PacketKey, protocol::GpuFault> pendingFaults_;
  std::map<PacketKey, Nanoseconds> durations_;
  std::list<Running> running_;
  std::list<Running> spare_;
  Retirer retirer_{*this};
  Watch watch_{*this};
  Backoff backoff_;
};

}  // namespace hsareplay::mock
