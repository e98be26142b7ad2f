// Grows a wait graph from its roots, one node at a time. The rules for each kind of node have a file of their
// own.
#pragma once

#include <deque>
#include <functional>
#include <variant>

#include "diagnosis/graph/snapshot_index.h"
#include "diagnosis/graph/wait_graph.h"

namespace hsareplay::diagnosis {

class GraphBuilder {
 public:
  GraphBuilder(const protocol::HangSnapshot& snapshot, const Wording& words)
      : snapshot_(snapshot), index_(snapshot), words_(words) {}

  WaitGraph build() &&;

 private:
  using Edge = WaitGraph::Edge;
  using Origin = trace::Origin;
  using HangSnapshot = protocol::HangSnapshot;
  using Handler = HangSnapshot::Handler;
  using Signal = HangSnapshot::Signal;
  using Thread = HangSnapshot::Thread;
  using Work = HangSnapshot::Work;

  // A lock, condition or the like, known by a thread that waits for it.
  struct HostObject {
    const Thread* waiter;
  };
  using Subject = std::variant<const Thread*, const Signal*, const Work*, const Handler*, HostObject>;

  // Of an edge.
  struct Why {
    std::string reason;
    Origin origin = Origin::Program;
    std::string gist{};
    bool inferred = false;
  };

  // A guess is no help beyond a few.
  static constexpr std::size_t kMostCandidates = 3;

  static bool isInRuntime(const Thread& thread);
  static bool waitsForLock(const Thread& thread);
  int rankAsRoot(const Thread& thread) const;

  std::string nameOfQueue(Word handle) const;
  std::string name(const Subject& subject) const;
  std::size_t nodeOf(const Subject& subject);

  // These add to the node that is being expanded.
  void add(std::string target, Why why, std::size_t node, Cause end);
  void edge(const Subject& target, Why why);
  void end(Cause cause, std::string target, Why why);
  void nobody(Why why) { end(Cause::Unsatisfiable, "nobody", std::move(why)); }
  void edgeToThread(const Thread* thread, Why why);
  void edgeToSignal(Word handle, Why why);
  bool hasEdges() const { return !graph_.nodes[current_].empty(); }

  // guesses.cpp: who on the host might do what no packet will. Each says whether it found anybody.
  using HandlerTest = std::function<bool(const Handler&)>;
  using ThreadTest = std::function<bool(const Thread&)>;
  bool guessHandlers(const Why& why, const HandlerTest& couldBe);
  bool guessThreads(const Why& why, const ThreadTest& couldBe);
  bool guessDueHandlers(const Why& why);
  bool guessHelpers(const Thread& waiter, const Why& why);
  bool guessToolsHelpers(const Thread* waiter, const Why& why);
  bool isStuck(const Thread& thread) const;
  bool awaitsDevice(const Thread& thread) const;

  // thread_waits.cpp
  void expand(const Thread* thread);
  void expand(HostObject object);
  void expandSignalWaits(const Thread& thread, const Why& call);
  void expandQueueWait(const Thread& thread, const Why& call);
  void expandHostWait(const Thread& thread);
  void expandHeldLock(const Thread& waiter, std::uint32_t holder);

  // signal_waits.cpp
  void expand(const Signal* signal);
  void expand(const Handler* handler);
  bool guessToolsWriter(const Signal& signal, const Why& why);
  bool guessProgramsWriter(const Signal& signal, const Why& why);
  std::string historyOf(const Signal& signal) const;
  std::string gistOfGate(const Signal& gate, const Handler* opener) const;
  std::string gistOfNeglect(const Signal& signal) const;

  // work_waits.cpp
  void expand(const Work* work);
  void expandPeers(const Work& work);
  void expandIntercepted(const Work& work, const HangSnapshot::Queue* queue);
  void expandWithheld(const Work& work);
  std::string gistOfRewrite(const Work& work) const;

  const HangSnapshot& snapshot_;
  const SnapshotIndex index_;
  const Wording& words_;
  WaitGraph graph_;
  std::map<std::string, std::size_t> nodes_;
  std::deque<Subject> subjects_;
  std::size_t current_ = 0;
};

}  // namespace hsareplay::diagnosis
