// A queue as the program sees it: ROCr's structure, a ring and a doorbell.
#pragma once

#include "mock_hsa/runtime/intercept_queue.h"
#include "mock_hsa/runtime/topology.h"

namespace hsareplay::mock {

class Queue {
 public:
  // A queue that a GPU serves. `interceptor` is null, or makes it an intercept queue like that version's.
  Queue(Device& device, const Part& agent, std::uint32_t size, std::uint32_t type, Word id,
        const ErrorCallback& callback, const RocrVersion* interceptor);
  // A soft queue, which the program serves itself.
  Queue(Device& device, std::uint32_t size, std::uint32_t type, std::uint32_t features, Word doorbell,
        Word id);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  Word handle() const { return toWord(&ring_->abi); }
  amd_queue_t& abi() { return ring_->abi; }
  std::string name() const { return ring_->name(); }
  // The agent and the processor are null for a soft queue.
  const Part* agent() const { return agent_; }
  PacketProcessor* processor() const { return processor_; }
  InterceptQueue* intercept() { return intercept_.get(); }

  void ring(Word value);
  void renumber(Word ordinal);
  void inactivate();
  void listUnfinished(std::vector<protocol::HangSnapshot::Work>& work) const;
  protocol::HangSnapshot::Queue describe() const;

  unsigned users = 1;
  Word agentsId = 0;                  // The Queue_Id that the agents would give a live program's queue.
  std::vector<std::uint32_t> cuMask;  // Empty for all of them.

 private:
  void checkDoorbell(Word value) const;

  Device& device_;
  // A thread may still be in a tool's handler when the queue is destroyed.
  std::shared_ptr<Ring> ring_;
  const Part* agent_ = nullptr;
  Signal* doorbell_ = nullptr;
  std::unique_ptr<PacketProcessor> plain_;
  std::shared_ptr<InterceptQueue> intercept_;
  PacketProcessor* processor_ = nullptr;
};

}  // namespace hsareplay::mock
