#include "trace/format/nested_events.h"

#include "trace/format/detail.h"

namespace hsareplay::trace {
void Nesting::grow(Stack& stack) {
  // Real programs nest a handful of iterators. Replay recurses this deep.
  constexpr std::size_t kMaxDepth = 256;
  if (stack.depth == kMaxDepth) throw Error("calls nest impossibly deep");
  stack.frames.emplace_back();
}

void Nesting::forgetIfEnded(const Event& event) {
  if (factOf<fb::ThreadEnd>(event) != nullptr) stacks_.erase(event.thread);
}

std::vector<OpenCall> Nesting::open() const {
  std::vector<OpenCall> calls;
  for (const auto& [thread, stack] : stacks_) {
    const std::span open = std::span(stack.frames).first(stack.depth);
    calls.insert(calls.end(), open.begin(), open.end());
  }
  return calls;
}

}  // namespace hsareplay::trace
