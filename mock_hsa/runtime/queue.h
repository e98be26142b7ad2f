// A queue as the program sees it: ROCr's structure, a ring and a doorbell.
#pragma once

#include "mock_hsa/device/packet_processor.h"
#include "mock_hsa/runtime/topology.h"

namespace hsareplay::mock {

class Queue {
 public:
  // A queue that a GPU serves.
  Queue(Context& context, Signals& signals, DeviceClock& clock, PacketEffects& effects, const Part& agent,
        std::uint32_t size, std::uint32_t type, Word id);
  // A soft queue, which the program serves itself.
  Queue(Signals& signals, std::uint32_t size, std::uint32_t type, std::uint32_t features, Word doorbell,
        Word id);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  Word handle() const { return toWord(&abi_); }
  amd_queue_t& abi() { return abi_; }
  // Both are null for a soft queue.
  const Part* agent() const { return agent_; }
  PacketProcessor* processor() { return processor_.get(); }

  unsigned users = 1;
  std::vector<std::uint32_t> cuMask;  // Empty for all of them.

 private:
  amd_queue_t abi_{};
  Signals& signals_;
  trace::Mapping ring_;
  const Part* agent_ = nullptr;
  Signal* doorbell_ = nullptr;
  std::unique_ptr<PacketProcessor> processor_;
};

}  // namespace hsareplay::mock
