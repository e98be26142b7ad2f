#include "trace/call_stacks.h"

#include <algorithm>

#include "trace/detail.h"

namespace hsareplay::trace {
namespace {

// Real programs nest a handful of iterators. Replay recurses this deep.
constexpr std::size_t kMaxDepth = 256;

}  // namespace

NestedEvent Nesting::see(const Event& event, EventId id) {
  Stack& stack = stacks_[event.thread];
  std::size_t depth = stack.depth;
  const OpenCall* entry = nullptr;

  if (event.kind == Kind::Enter || event.kind == Kind::CallbackEnter) {
    if (depth == kMaxDepth) throw Error("calls nest impossibly deep");
    if (depth == stack.frames.size()) stack.frames.emplace_back();
    OpenCall& call = stack.frames[stack.depth++];
    call.id = id;
    call.kind = event.kind;
    call.origin = event.origin;
    call.tap = event.tap;
    call.function = event.function;
    call.thread = event.thread;
    call.time = event.time;
    std::ranges::copy(event.words, call.args.begin());
    call.inputs.assign(event.data.begin(), event.data.end());
  } else if (event.kind == Kind::Return || event.kind == Kind::CallbackReturn) {
    const Kind opening = event.kind == Kind::Return ? Kind::Enter : Kind::CallbackEnter;
    entry = depth == 0 ? nullptr : &stack.frames[depth - 1];
    if (entry == nullptr || entry->kind != opening || entry->function != event.function)
      throw Error("a return matches no entry");
    depth = --stack.depth;
  } else if (depth == 0 && factOf<fb::ThreadEnd>(event) != nullptr) {
    stacks_.erase(event.thread);
  }
  return {event, id, entry, depth == 0 ? nullptr : &stack.frames[depth - 1], depth};
}

std::optional<NestedEvent> CallStacks::next() {
  const Event* event = reader_.next();
  if (event == nullptr) return std::nullopt;
  try {
    return nesting_.see(*event, reader_.id());
  } catch (const Error& error) {
    throw reader_.damage(error.what());
  }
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
