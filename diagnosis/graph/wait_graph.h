// Who waits for whom in a snapshot, from the threads that are stuck down to what nothing will change.
//
// Most edges are facts: a packet decrements its signal, a barrier reads its dependencies, a mutex has an
// owner. Host code can write any signal or notify any condition, so where no packet will, the graph names
// the handlers and threads that plausibly would, and marks those edges as inferred.
#pragma once

#include "diagnosis/report.h"

namespace hsareplay::diagnosis {

struct WaitGraph {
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
    NodeId id;
    std::string name;
    Cause end = Cause::None;  // Set where a chain of waits ends, as at "nobody" or "the device".
    std::vector<Edge> edges{};
  };

  std::vector<Node> nodes;
  std::vector<std::size_t> roots;  // Threads, with the likeliest victim of the hang first.
};

}  // namespace hsareplay::diagnosis
