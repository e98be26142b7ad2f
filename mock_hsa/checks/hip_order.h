// The order that HIP promises, which follows from the program's calls alone: streams, the null stream, events
// and waits. The packets would show more, because streams share hardware queues, and less, because HIP leaves
// out a wait for work that it sees has ended. Both change from run to run.
//
// Where a call's effect is not certain, it is taken to order more, so that a race may be missed but none is
// made up. For that reason all GPUs count as one.
#pragma once

#include "mock_hsa/checks/race_check.h"
#include "rocm/hip/call_observer.h"

namespace hsareplay::mock {

// A call that a thread is in.
struct OpenHipCall {
  struct Slots {
    Word queue;
    Word first;
    Word end;
  };

  HipCall call{};
  Word thread = 0;
  bool isRccls = false;
  WorkOrder awaited{};
  std::vector<Slots> reserved{};  // And not yet rung for.
  bool hasWork = false;
  bool mustWait = false;        // It copies pageable memory, which HIP does before it returns.
  bool couldHaveWaited = true;  // Its last packet or copy has a completion signal.
  CheckedBuffers::Pointer freed{};

  CallSite site() const { return {.span = call.span}; }
};

class HipOrder {
 public:
  HipOrder(HappensBefore& relation, RaceCheck& races) : relation_(relation), races_(races) {}

  void enter(OpenHipCall& open);
  void submit(const OpenHipCall& open, CheckedWork work);
  void leave(const OpenHipCall& open);

  // Also for HIP's activity in a call that was not seen, and that may have been any kind of wait.
  void waitForAll();

 private:
  struct Stream {
    WorkOrder order;
    bool isBlocking = true;  // It waits for the null stream, which waits for it.
  };
  struct Event {
    WorkOrder order;
    bool isLocal = false;  // No other process can record it, or wait for it.
  };

  // What the call's work would have to wait for.
  WorkOrder& orderOf(const OpenHipCall& open);
  WorkOrder orderOfEvent(Word event) const;
  WorkOrder orderOfAll() const;
  void record(Word event, const WorkOrder& order);
  void addGate(WorkOrder& order);
  void waitFor(WorkOrder order);
  void leaveLaunch(const OpenHipCall& open);

  HappensBefore& relation_;
  RaceCheck& races_;
  std::map<Word, Stream> streams_;  // By handle. A thread's own stream has the thread's.
  std::map<Word, Event> events_;
  // A graph's nodes may record any event, and wait for any.
  WorkOrder graphs_;
  WorkOrder recorded_;
};

}  // namespace hsareplay::mock
