// Keeps an intercept queue's hardware ring from overflowing, for ROCr before version 6.
//
// A program's read index moves when a packet is handed to the tools, so nothing holds the program back. Those
// versions park one packet that does not fit; a second in the same go aborts them, or overtakes the first. No
// tool can read the hardware's index, so a barrier now and then counts down a signal in its place.
#pragma once

#include <deque>
#include <vector>

#include "agents/hsa/signal_pool.h"
#include "rocm/aql.h"

namespace hsareplay::agents {

// Used by the queue's intercept handler, which the runtime calls on one thread at a time.
class RingGuard {
 public:
  RingGuard(const ApiEntries& api, const hsa_queue_t& queue) : api_(api), queue_(queue) {}

  static bool isNeeded(const ApiEntries& api) {
    return api[FunctionId::hsa_amd_vmem_address_reserve] == nullptr;
  }

  // Blocks until the ring has room for the packets. `index` is that of the program's packet.
  void admit(std::vector<AqlPacket>& packets, Word index);
  // Call this after the queue is destroyed.
  void release();

 private:
  bool hasRoom();

  const ApiEntries& api_;
  const hsa_queue_t& queue_;
  SignalPool pool_{api_, SignalPool::Use::Polled};
  Word signal_ = 0;
  Word written_ = 0;
  Word consumed_ = 0;             // A lower bound.
  std::deque<Word> checkpoints_;  // The places of the barriers that have not been seen to complete.
  std::int64_t valueSeen_ = std::int64_t{1} << 40;
  bool isStalled_ = false;
};

}  // namespace hsareplay::agents
