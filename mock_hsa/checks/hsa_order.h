// The order that HSA gives to packets and copies: through barrier bits, barriers, signals and the host's
// waits.
//
// Work is placed when it starts, since only then is it known who has written the signals that it waited for.
// A copy engine takes its copies in turn, but HSA promises no such thing, so that is no order.
#pragma once

#include "mock_hsa/checks/race_check.h"
#include "mock_hsa/runtime/signal.h"

namespace hsareplay::mock {

class HsaOrder {
 public:
  // A queue's handle and a place in its ring, or 0 and a copy's number.
  using WorkId = std::pair<Word, Word>;

  HsaOrder(const Signals& signals, HappensBefore& relation, RaceCheck& races)
      : signals_(signals), relation_(relation), races_(races) {}

  void submit(const WorkId& id, CheckedWork work);
  void start(const WorkId& id, std::span<const Word> dependencies, bool hasBarrierBit);
  void complete(const WorkId& id, Word signal);
  // For a call that returns when its work is done.
  void runOnHost(CheckedWork work);

  void hostReads(Word signal);
  void hostWrites(Word signal, bool replacesValue);
  // A handler can run as soon as the signal changes.
  void hostWatches(Word signal);
  void forgetSignal(Word signal) { signalOrders_.erase(signal); }
  void endQueue(Word queue);

 private:
  struct Pending {
    CheckedWork work;
    WorkOrder order;
    bool hasStarted = false;
  };
  struct QueueOrder {
    WorkOrder started;  // What the latest packet had to wait for.
    WorkOrder completed;
  };
  struct SignalOrder {
    WorkOrder order;
    bool isWatched = false;
  };

  // Whether the signal can be read and written without a call in this process.
  bool isOpen(Word signal) const;

  const Signals& signals_;
  HappensBefore& relation_;
  RaceCheck& races_;
  std::map<WorkId, Pending> pending_;
  std::map<Word, QueueOrder> queues_;
  std::map<Word, SignalOrder> signalOrders_;
};

}  // namespace hsareplay::mock
