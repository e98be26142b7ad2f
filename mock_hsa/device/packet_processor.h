// The device's side of one queue.
//
// Real hardware is untidy, and tools break on that, so launching a packet, completing it and advancing the
// read index are separate steps, each taken when the scheduler picks it. Kernels without the barrier bit
// overlap and can finish out of order. A barrier's dependencies are read when the processor gets to run,
// not when they are stored.
#pragma once

#include <hsa/amd_hsa_queue.h>

#include <list>
#include <set>

#include "mock_hsa/control.h"
#include "mock_hsa/device/packet_effects.h"
#include "mock_hsa/runtime/signal.h"

namespace hsareplay::mock {

// How long the device takes over things. A run draws its own scale, so that in some the device keeps up
// with the host and in others it falls far behind.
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

class PacketProcessor final : public Doorbell, private Actor, private SignalWatcher {
 public:
  PacketProcessor(Context& context, Signals& signals, DeviceClock& clock, PacketEffects& effects,
                  amd_queue_t& queue, Word serial);
  ~PacketProcessor();

  // The highest value counts, so ringing backwards takes nothing back.
  void ring(Word value) override;
  void halt();
  void hold(Word index, bool launches) { held_[index] = launches; }

  void listPending(std::vector<PendingWork>& pending) const;

 private:
  struct Running final : Actor {
    explicit Running(PacketProcessor& processor) : processor(processor) {}
    void step() override { processor.complete(*this); }

    PacketProcessor& processor;
    trace::AqlPacket packet;
    Word index = 0;
    Word startTime = 0;
    std::list<Running>::iterator place;
  };
  struct Retirer final : Actor {
    explicit Retirer(PacketProcessor& processor) : processor(processor) {}
    void step() override { processor.retire(); }

    PacketProcessor& processor;
  };

  void step() override;
  void signalChanged() override { context_.scheduler().wake(*this); }
  void launch(const trace::AqlPacket& packet);
  void complete(Running& running);
  void retire();
  void lookAgainLater();
  void wakeIfRung();
  Value valueOf(Word signal) const;
  Word* slot(Word index) const;

  Context& context_;
  Signals& signals_;
  DeviceClock& clock_;
  PacketEffects& effects_;
  amd_queue_t& queue_;
  const Word serial_;
  // The program can write to the queue's structure, so these are not read back from it.
  Word* const slots_;
  const Word size_;

  Word rung_ = 0;  // One more than the highest doorbell value.
  Word launched_ = 0;
  Word retired_ = 0;
  bool halted_ = false;
  std::map<Word, bool> held_;  // Whether each is launched first.
  std::list<Running> running_;
  std::list<Running> spare_;
  Retirer retirer_{*this};
  Watch watch_{*this};
  Backoff backoff_;
};

}  // namespace hsareplay::mock
