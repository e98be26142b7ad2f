// The path through a wait graph that best explains a hang.
#pragma once

#include "diagnosis/graph/wait_graph.h"

namespace hsareplay::diagnosis {

// A path from a thread to what explains its wait: round a cycle, or to an end.
struct Finding {
  using Edge = WaitGraph::Edge;
  using Path = std::span<const Edge* const>;

  Cause cause = Cause::None;
  std::vector<const Edge*> path;
  std::size_t cycleStart = 0;

  // An inferred edge to an end does not count, because it picks no culprit among several.
  bool isGuessed() const {
    return std::ranges::any_of(
        Path(path).first(path.size() - (cause == Cause::Cycle || path.empty() ? 0 : 1)),
        [](const Edge* edge) { return edge->why.inferred; });
  }
  // The edges that make the finding: those of a cycle, or else all.
  Path core() const { return Path(path).subspan(cause == Cause::Cycle ? cycleStart : 0); }
  bool isInferred() const {
    return std::ranges::any_of(core(), [](const Edge* edge) { return edge->why.inferred; });
  }
  // Facts come before guesses, a cycle before an end, the device after any other end, and work that is merely
  // running last.
  auto rank() const {
    return std::tuple{cause == Cause::None, cause == Cause::Slow, isGuessed(), cause != Cause::Cycle,
                      cause == Cause::Device};
  }
};

// Its cause is None if no thread waits.
Finding findCause(const WaitGraph& graph);

}  // namespace hsareplay::diagnosis
