// Look-ups in a snapshot. A lane is a queue or a copy engine, whose work runs in order. A gate is a tool's
// barrier that only the host can open.
#pragma once

#include <set>
#include <unordered_map>

#include "protocol/hang_snapshot.h"

namespace hsareplay::diagnosis {

class SnapshotIndex {
 public:
  using HangSnapshot = protocol::HangSnapshot;

  explicit SnapshotIndex(const HangSnapshot& snapshot);

  bool isForked() const;

  // Each returns null if the snapshot has no such object.
  const HangSnapshot::Thread* thread(std::uint32_t number) const;
  const HangSnapshot::Thread* handlerThread() const;
  const HangSnapshot::Signal* signal(Word handle) const;
  const HangSnapshot::Queue* queue(Word handle) const;

  // The first work in each lane that would decrement the signal.
  std::vector<const HangSnapshot::Work*> producersOf(Word signal) const { return listed(producers_, signal); }
  // The first packet in each queue in which a tool has replaced the signal with its own.
  std::vector<const HangSnapshot::Work*> rewritesOf(Word signal) const { return listed(rewrites_, signal); }
  bool hasWork(Word signal) const { return producers_.contains(signal) || rewrites_.contains(signal); }
  // The work that holds up the lane, or null if the lane is idle.
  const HangSnapshot::Work* headOf(Word queue, Word engine = 0) const;
  std::size_t parkedIn(Word queue) const;

  bool holds(const HangSnapshot::Awaited& awaited) const;
  bool isDue(const HangSnapshot::Handler& handler) const {
    return handler.awaited.signal == 0 || holds(handler.awaited);
  }

  // The signal, and those that cannot change before it does, by the packets and copies alone.
  std::set<Word> signalsAfter(Word signal) const;
  // Whether a gate holds the work that would change the signal.
  bool isBehindToolsGate(Word signal) const;
  // The kernel that completes the signal, or the last before the packet that does; or null.
  const HangSnapshot::Work* kernelBefore(Word signal) const;
  // The first kernel after a tool's barrier that the signal blocks; or null.
  const HangSnapshot::Work* kernelHeldBy(Word signal) const;
  // The kernels at a tool's shut gates, if that tool has a handler for the end of `running`.
  std::vector<const HangSnapshot::Work*> kernelsHeldUntilEndOf(const HangSnapshot::Work& running) const;

 private:
  using Lane = std::pair<Word, Word>;
  using WorkBySignal = std::unordered_map<Word, std::map<Lane, const HangSnapshot::Work*>>;

  static std::vector<const HangSnapshot::Work*> listed(const WorkBySignal& all, Word signal);
  static Lane laneOf(const HangSnapshot::Work& work) { return {work.queue, work.engine}; }
  // The signals that would block the work, whether or not its turn has come.
  std::vector<Word> unmetDependencies(const HangSnapshot::Work& work) const;

  const HangSnapshot& snapshot_;
  std::unordered_map<Word, const HangSnapshot::Signal*> signals_;
  WorkBySignal producers_;
  WorkBySignal rewrites_;
  std::map<Lane, const HangSnapshot::Work*> heads_;
  std::map<Lane, std::vector<const HangSnapshot::Work*>> lanes_;
  std::map<Lane, const HangSnapshot::Work*> firstGates_;
};

// Whether the work was launched by RCCL, or a scenario makes it a collective, and so may need other ranks.
bool isRccls(const protocol::HangSnapshot::Work& work);
// The keys by which other processes know a signal.
std::vector<Word> sharedKeysOf(const protocol::HangSnapshot& snapshot,
                               const protocol::HangSnapshot::Signal& signal);
// Those of the memory in which HIP's kernel waits for a value. If its address is unknown, those of all shared
// memory.
std::vector<Word> sharedKeysAwaitedBy(const protocol::HangSnapshot& snapshot,
                                      const protocol::HangSnapshot::Work& work);

}  // namespace hsareplay::diagnosis
