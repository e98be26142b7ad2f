// Who waits for whom in a snapshot, from the threads that are stuck down to what nothing will change.
//
// Most edges are facts: a packet decrements its signal, a barrier reads its dependencies, a mutex has an
// owner. Host code can write any signal or notify any condition, so where no packet will, the graph names
// the handlers and threads that plausibly would, and marks those edges as inferred.
#pragma once

#include "diagnosis/report.h"
#include "diagnosis/wording.h"

namespace hsareplay::diagnosis {

struct WaitGraph {
  struct Edge {
    static constexpr std::size_t kEnd = ~std::size_t{0};

    Wait wait;
    std::size_t target = kEnd;
    Cause end = Cause::None;  // What it means, if it leads to no node.
    std::string gist;         // What a summary should say of it besides, as a clause; mostly nothing.
  };

  // For each node, its edges. The roots are threads, the most telling first.
  std::vector<std::vector<Edge>> nodes;
  std::vector<std::size_t> roots;
};

WaitGraph buildWaitGraph(const protocol::HangSnapshot& snapshot, const Wording& words);

}  // namespace hsareplay::diagnosis
