#include "diagnosis/graph/finding.h"

namespace hsareplay::diagnosis {
namespace {

// Depth first, without recursion: a chain can be as long as a queue's ring.
Finding bestFindingFrom(const WaitGraph& graph, std::size_t root) {
  constexpr std::size_t kUnseen = ~std::size_t{0};
  constexpr std::size_t kDone = kUnseen - 1;
  Finding best;
  const auto offer = [&](Finding finding) {
    if (finding.rank() < best.rank()) best = std::move(finding);
  };
  std::vector<std::size_t> depthOf(graph.nodes.size(), kUnseen);
  std::vector<std::pair<std::size_t, std::size_t>> stack{{root, 0}};
  depthOf[root] = 0;
  std::vector<const WaitGraph::Edge*> path;
  while (!stack.empty()) {
    auto& [node, next] = stack.back();
    path.resize(stack.size() - 1);
    if (next == graph.nodes[node].edges.size()) {
      depthOf[node] = kDone;
      stack.pop_back();
      continue;
    }
    const std::size_t target = path.emplace_back(&graph.nodes[node].edges[next++])->target;
    if (graph.nodes[target].end != Cause::None) {
      offer({graph.nodes[target].end, path});
    } else if (depthOf[target] == kUnseen) {
      depthOf[target] = stack.size();
      stack.emplace_back(target, 0);
    } else if (depthOf[target] != kDone) {
      offer({Cause::Cycle, path, depthOf[target]});
    }
  }
  return best;
}

}  // namespace

// The first root decides, unless its finding is weak and a later root leads to a better cycle.
Finding findCause(const WaitGraph& graph) {
  Finding best;
  for (const std::size_t root : graph.roots) {
    Finding found = bestFindingFrom(graph, root);
    // A tool's idle worker waits for a signal that only the worker seems to write. That explains no other
    // thread.
    const bool isIdleWorker = found.isGuessed() && found.path.size() == 2 && found.cycleStart == 0;
    if (best.cause == Cause::None ||
        (found.cause == Cause::Cycle && !isIdleWorker && found.rank() < best.rank()))
      best = std::move(found);
    if (isOneOf<Cause::Cycle, Cause::Unsatisfiable>(best.cause) && !best.isGuessed() && !best.isInferred())
      break;
  }
  return best;
}

}  // namespace hsareplay::diagnosis
