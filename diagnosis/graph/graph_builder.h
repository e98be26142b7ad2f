// Grows a wait graph from its roots, one node at a time. The rules for each kind of node have a file of their
// own.
#pragma once

#include <functional>
#include <variant>

#include "diagnosis/graph/snapshot_index.h"
#include "diagnosis/graph/wait_graph.h"
#include "diagnosis/wording.h"

namespace hsareplay::diagnosis {

class GraphBuilder {
 public:
  GraphBuilder(const protocol::HangSnapshot& snapshot, const Wording& words)
      : snapshot_(snapshot), index_(snapshot), words_(words) {}

  WaitGraph build() &&;

 private:
  using Why = WaitGraph::Why;
  using Origin = trace::Origin;
  using HangSnapshot = protocol::HangSnapshot;
  using Handler = HangSnapshot::Handler;
  using Signal = HangSnapshot::Signal;
  using Thread = HangSnapshot::Thread;
  using Work = HangSnapshot::Work;

  // A lock, condition variable or other host object, with the first thread that was found waiting for it.
  struct HostObject {
    const Thread* waiter;

    bool operator==(HostObject other) const { return waiter->host.object == other.waiter->host.object; }
    auto operator<=>(HostObject other) const { return waiter->host.object <=> other.waiter->host.object; }
  };
  // What a node stands for in the snapshot.
  using Subject = std::variant<const Thread*, const Signal*, const Work*, const Handler*, HostObject>;

  // More guesses than this for one wait would not help the reader.
  static constexpr std::size_t kMostCandidates = 3;

  static bool isInRuntime(const Thread& thread);
  static bool waitsForLock(const Thread& thread);
  int rankAsRoot(const Thread& thread) const;

  std::string nameOfQueue(Word handle) const;
  std::string name(const Subject& subject) const;
  std::string nameOfHandler(const Handler& handler) const;
  // For the start of a sentence.
  std::string capitalName(const Subject& threadOrHandler) const;
  std::size_t addNode(std::string name, Cause end);
  std::size_t nodeOf(const Subject& subject);

  // These add an edge to the node that is being expanded.
  void edge(const Subject& target, Why why);
  void guess(const Subject& target, Why why);
  void end(Cause cause, std::string target, Why why);
  void nobody(Why why) { end(Cause::Unsatisfiable, "nobody", std::move(why)); }
  void edgeToThread(const Thread* thread, Why why);
  void edgeToSignal(Word handle, Why why);
  bool hasEdges() const { return !graph_.nodes[current_].edges.empty(); }

  // guesses.cpp: who on the host might do what no packet will. Each returns whether it added an edge.
  using HandlerTest = std::function<bool(const Handler&)>;
  using ThreadTest = std::function<bool(const Thread&)>;
  bool guessHandlers(Why why, const HandlerTest& couldBe);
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
  std::string remarkOnGate(const Signal& gate, const Handler* opener) const;
  std::string remarkOnUnwritten(const Signal& signal) const;

  // work_waits.cpp
  void expand(const Work* work);
  void expandPeers(const Work& work);
  void expandIntercepted(const Work& work, const HangSnapshot::Queue* queue);
  void expandWithheld(const Work& work);
  std::string remarkOnRewrite(const Work& work) const;

  const HangSnapshot& snapshot_;
  const SnapshotIndex index_;
  const Wording& words_;
  WaitGraph graph_;
  std::map<Subject, std::size_t> nodes_;
  std::vector<std::pair<Subject, std::size_t>> discovered_;  // With their nodes, in the order of expansion.
  std::size_t current_ = 0;
};

}  // namespace hsareplay::diagnosis
