// Who waits for whom in a snapshot, from the threads that are stuck down to what nothing will change.
//
// Most edges are facts: a packet decrements its signal, a barrier reads its dependencies, a mutex has an
// owner. Host code can write any signal or notify any condition, so where no packet will, the graph names
// the handlers and threads that plausibly would, and marks those edges as inferred.
#pragma once

#include <functional>
#include <variant>

#include "diagnosis/graph/snapshot_index.h"
#include "diagnosis/report.h"
#include "diagnosis/wording.h"

namespace hsareplay::diagnosis {

// The name of the end at which a wait leaves the process.
inline constexpr const char* kAnotherProcess = "another process";

struct WaitGraph {
  // A lock, condition variable or other host object, with the first thread that was found waiting for it.
  struct HostObject {
    const protocol::HangSnapshot::Thread* waiter;

    bool operator==(HostObject other) const { return waiter->host.object == other.waiter->host.object; }
    auto operator<=>(HostObject other) const { return waiter->host.object <=> other.waiter->host.object; }
  };
  // What a node stands for in the snapshot.
  using Subject =
      std::variant<const protocol::HangSnapshot::Thread*, const protocol::HangSnapshot::Signal*,
                   const protocol::HangSnapshot::Work*, const protocol::HangSnapshot::Handler*, HostObject>;

  // Why one node waits for another.
  struct Why {
    std::string reason;
    trace::Origin origin = trace::Origin::Program;
    std::string remark{};   // A sentence for the summary, without its full stop. Most edges have none.
    std::string history{};  // Follows the reason in the list of waits, and is left out of the summary.
    bool inferred = false;
  };
  struct Edge {
    std::size_t waiter = 0;  // An index of `nodes`.
    std::size_t target = 0;
    Why why;
  };
  struct Node {
    std::string name;
    Cause end = Cause::None;  // Set where a chain of waits ends, as at "nobody" or "the device".
    std::vector<Edge> edges{};
    std::optional<Subject> subject{};  // An end has none.

    // Null unless the node stands for such an object.
    template <class T>
    const T* as() const {
      const auto* object = subject ? std::get_if<const T*>(&*subject) : nullptr;
      return object != nullptr ? *object : nullptr;
    }
    bool isHostObject() const { return subject && std::holds_alternative<HostObject>(*subject); }
  };

  std::vector<Node> nodes;
  std::vector<std::size_t> roots;  // Threads, with the likeliest victim of the hang first.
};

// Grows a wait graph from its roots, one node at a time. The rules for each kind of node have a file of their
// own.
class GraphBuilder {
 public:
  GraphBuilder(const protocol::HangSnapshot& snapshot, const SnapshotIndex& index, const Wording& words)
      : snapshot_(snapshot), index_(index), words_(words) {}

  WaitGraph build() &&;

 private:
  using Why = WaitGraph::Why;
  using Origin = trace::Origin;
  using HangSnapshot = protocol::HangSnapshot;
  using Handler = HangSnapshot::Handler;
  using Signal = HangSnapshot::Signal;
  using Thread = HangSnapshot::Thread;
  using Work = HangSnapshot::Work;
  using HostObject = WaitGraph::HostObject;
  using Subject = WaitGraph::Subject;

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
  bool guessWork(const Thread& waiter, const Why& why);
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
  bool followCallback(const Signal& signal, Why why);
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
  bool guessHeldPartner(const Work& running);
  // The end of a reason, which names the other work that could be the stuck one. Empty if there is none.
  std::string clauseOnRival(const Work& work) const;

  // value_waits.cpp
  void expandValueWait(const Work& work);
  // Adds edges to the queued work that would write a signal's value as plain memory. Returns whether it did.
  bool edgesToWritersOf(const Signal& signal, const Why& why);
  bool edgesToWriters(const std::optional<ValueWait>& place, const std::function<bool(Word)>& accepts,
                      bool guessesUnknown, const Why& why);

  const HangSnapshot& snapshot_;
  const SnapshotIndex& index_;
  const Wording& words_;
  WaitGraph graph_;
  std::map<Subject, std::size_t> nodes_;
  std::vector<std::pair<Subject, std::size_t>> discovered_;  // With their nodes, in the order of expansion.
  std::size_t current_ = 0;
};

}  // namespace hsareplay::diagnosis
