// Look-ups in a snapshot, and the questions about it that take more than one.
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

  // Null if the snapshot has none.
  const HangSnapshot::Thread* thread(std::uint32_t number) const;
  const HangSnapshot::Thread* handlerThread() const;
  const HangSnapshot::Signal* signal(Word handle) const;
  const HangSnapshot::Queue* queue(Word handle) const;

  // The first in each queue or engine that would decrement the signal. It stands for any later ones.
  std::vector<const HangSnapshot::Work*> producersOf(Word signal) const;
  // Likewise, of the packets in which a tool has replaced it.
  std::vector<const HangSnapshot::Work*> rewritesOf(Word signal) const;
  bool hasWork(Word signal) const { return producers_.contains(signal) || rewrites_.contains(signal); }
  // What holds up that work's queue or engine; null for an idle queue.
  const HangSnapshot::Work* headOf(Word queue, Word engine = 0) const;
  std::size_t parkedIn(Word queue) const;

  bool holds(const HangSnapshot::Awaited& awaited) const;
  bool isDue(const HangSnapshot::Handler& handler) const {
    return handler.awaited.signal == 0 || holds(handler.awaited);
  }

  // The signal, and those that cannot change before it does, by the packets and copies alone.
  std::set<Word> signalsAfter(Word signal) const;
  // Whether the work that would change it is held by a tool's barrier that only the host can open.
  bool isBehindToolsGate(Word signal) const;
  // The kernel that completes the signal, or the last before the packet that does; or null.
  const HangSnapshot::Work* kernelBefore(Word signal) const;
  // The first kernel after a tool's barrier that the signal blocks; or null.
  const HangSnapshot::Work* kernelHeldBy(Word signal) const;

 private:
  using Line = std::pair<Word, Word>;
  using WorkBySignal = std::unordered_map<Word, std::map<Line, const HangSnapshot::Work*>>;

  static std::vector<const HangSnapshot::Work*> listed(const WorkBySignal& all, Word signal);
  static Line lineOf(const HangSnapshot::Work& work) { return {work.queue, work.engine}; }
  // Those that would hold it up, whether or not its turn has come.
  std::vector<Word> shutDependencies(const HangSnapshot::Work& work) const;

  const HangSnapshot& snapshot_;
  std::unordered_map<Word, const HangSnapshot::Signal*> signals_;
  WorkBySignal producers_;
  WorkBySignal rewrites_;
  std::map<Line, const HangSnapshot::Work*> heads_;
  std::map<Line, std::vector<const HangSnapshot::Work*>> lines_;
  std::map<Line, const HangSnapshot::Work*> firstGates_;  // Of a tool's barriers that only the host can open.
};

}  // namespace hsareplay::diagnosis
