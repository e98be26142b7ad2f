// What the agents that ROCr loads have in common: they make each GPU queue an intercept queue, know the
// kernels by name, and time them.
//
// An agent reaches the runtime only through the table as it found it, so another tool may lie above or
// beneath.
//
// A POSIX signal handler may have interrupted the agent, the allocator or the runtime's doorbell, so its
// calls take no lock and allocate nothing. They are passed on, and a doorbell is left to the watcher's
// thread.
#pragma once

#include <deque>

#include "agents/base/agent.h"
#include "agents/hsa/dispatch_timer.h"
#include "agents/hsa/kernels.h"
#include "agents/hsa/ring_guard.h"
#include "rocm/api/batches.h"
#include "rocm/api/table_layout.h"
#include "rocm/tools/handler_indices.h"

namespace hsareplay::agents {

// The call that handed work to the device.
struct Launch {
  Word thread = 0;
  Word correlation = 0;
  Nanoseconds time = 0;  // 0 unless the call is in the output.
};

struct Queue {
  Word handle = 0;
  Word number = 0;  // From 1, in the order of creation.
  Device device;
  Word doorbell = 0;
  // By the value that was rung. A packet may be handled long after its doorbell, and on another thread.
  std::map<Word, Launch> rings{};
  Launch lastRing{};
};

struct Packet {
  const Queue* queue = nullptr;
  Word index = 0;
  AqlPacket aql;  // As the program wrote it.
  Launch launch;
  // The rest are set for dispatches only.
  Word dispatch = 0;  // From 1, over all queues.
  std::shared_ptr<const Kernel> kernel{};
  std::shared_ptr<Timing> timing{};
};

class HsaAgent : public Agent {
 public:
  // Called from the first hsa_init and from the last hsa_shut_down. A program may start the runtime again.
  void load(const RootTable& table);
  void unload();
  bool isLoaded() const { return isLoaded_; }

  virtual bool wraps(const Function& function) const;
  virtual Word call(const Function& function, const Args& args) { return forward(function, args, nullptr); }

  // Takes the place of call() for the functions that are safe in a signal handler.
  Word callInSignalHandler(const Function& function, const Args& args);

  // For a batch that could not be split. The arguments are those of the C function.
  virtual Word passOnBatch(const Function& function, const Args& arguments, Unsplit /*why*/) {
    return callUnsplit(next_[function.id], arguments);
  }

 protected:
  explicit HsaAgent(bool keepsCodeObjects) : kernels_(next_, settings_, keepsCodeObjects) {}
  ~HsaAgent() = default;

  // All of these except onLoad() are called with the lock held. Only onUnload() is called after the agent has
  // stepped aside, and it alone must not throw.

  virtual void onLoad() {}
  virtual void onUnload(Lock& /*lock*/) {}
  // Adds what is to go to the device in the packet's place. If it throws, the packet goes on unchanged.
  virtual void onPacket(Packet packet, Packets& out) = 0;
  // As collect(), for one queue.
  virtual std::size_t collectFrom(const Queue& /*queue*/) { return 0; }
  virtual void onDestroyed(const Queue& /*queue*/) {}

  // Called in a signal handler, without the lock, for a call that goes round call().
  virtual void onCallInSignalHandler(const Function& /*function*/) {}

  // Does this class's bookkeeping for a call, and passes the call on.
  Word forward(const Function& function, const Args& args, const Launch* launch);

  bool hasQueues() const { return !byHandle_.empty(); }
  Nanoseconds fromTicks(Word ticks) const;

  // NOLINTBEGIN(readability-identifier-naming): they are the derived agents' own members.
  ApiEntries next_;
  std::vector<Device> devices_;
  DispatchTimer timer_{next_};
  // NOLINTEND(readability-identifier-naming)

 private:
  struct Interception {
    Interception(HsaAgent& owner, const hsa_queue_t& created, Word number, const Device& gpu);

    HsaAgent& agent;
    Queue queue;
    HandlerIndices indices;
    RingGuard guard;

    // For signal handlers.
    Interception* const older;
    std::atomic<bool> isFollowed{false};
    std::atomic<Word> leftToRing{0};  // One more than the highest value that the watcher is yet to ring.
    std::atomic<Word> pollsSinceRing{0};
    // By all handlers since the watcher's last step. If each could take long, a timer would starve its
    // thread.
    std::atomic<Nanoseconds> waitedForWatcher{0};
  };

  static void handlePackets(const AqlPacket* packets, Word count, Word index, Interception* interception,
                            void (*write)(const void*, Word));
  void setClock();
  Word createQueue(const Function& function, const Args& args);
  bool createFromDescriptor(const Function& function, const Args& args);
  bool follow(const hsa_queue_t& created, const Device& gpu);
  Word destroyQueue(Word handle);
  Word store(const Function& function, const Args& args, const Launch* launch);
  void ring(Lock& lock, Interception& interception, const Function& store, Word value, const Launch* launch);
  void ringBeforePoll(Interception& interception, const Function& poll);
  Word accessWriteIndex(const Function& function, const Args& args);
  Word enableProfiling(const Function& function, const Args& args);
  bool rewrite(Interception& interception, std::span<const AqlPacket> packets, Word first, Packets& out);
  Watcher::Sleep resumeQueues(Lock& lock);
  Launch launchOf(Queue& queue, Word index);

  std::atomic<bool> isLoaded_{false};
  Word ticksPerSecond_ = 1;
  Kernels kernels_;
  std::deque<Interception> interceptions_;  // Kept, as a handler may be running when its queue is destroyed.
  std::atomic<Interception*> newest_{nullptr};
  std::map<Word, Interception*> byHandle_;
  std::map<Word, Interception*> byDoorbell_;
  Watcher ringWatcher_{next_, mutex_, [this](Lock& lock) { return resumeQueues(lock); }};
  Word dispatches_ = 0;
};

// For each function, one that leads to HsaAgent::call.
const ApiEntries& hsaWrappers();

// Each agent's library defines this.
HsaAgent* launchHsaAgent();

}  // namespace hsareplay::agents
