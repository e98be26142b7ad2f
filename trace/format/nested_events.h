// Pairs returns with their entries. Nesting is not stored in a trace: it follows from each thread's order.
#pragma once

#include <optional>

#include "trace/format/per_thread.h"
#include "trace/format/trace_reader.h"

namespace hsareplay::trace {

// A call, or a callback into the program, as it began.
struct OpenCall {
  EventId id{};
  Kind kind = Kind::Enter;
  Origin origin = Origin::Program;
  Tap tap = Tap::Upper;
  FunctionId function = FunctionId::None;
  ThreadId thread{};
  Nanoseconds time = 0;
  Args args{};
  Buffer inputs;

  // Reuses the buffer of the last call's inputs.
  [[gnu::always_inline]] void begin(const Event& event, EventId entry) {
    id = entry;
    kind = event.kind;
    origin = event.origin;
    tap = event.tap;
    function = event.function;
    thread = event.thread;
    time = event.time;
    // Most calls have one or two arguments, for which memmove is slow.
    for (std::size_t i = 0; i < kMaxParams && i < event.words.size(); ++i) args[i] = event.words[i];
    event.data.empty() ? inputs.clear() : inputs.assign(event.data.begin(), event.data.end());
  }

  // The event that began the call. Its words and data point into this object.
  Event entry() const {
    const Function& called = describe(function);
    const std::size_t words =
        kind == Kind::Enter ? called.arity : 1U + signatureOf(called.callback()->callback).arity;
    return {kind, origin, tap, function, thread, time, std::span(args).first(words), inputs};
  }
};

// An event in its context. The pointers are valid until the next event.
struct NestedEvent {
  const Event& event;
  EventId id;
  const OpenCall* entry;   // The call or callback that a return ends.
  const OpenCall* parent;  // The call or callback that the event happened in.
  std::size_t depth;
};

class Nesting {
 public:
  // Throws Error, with the cause alone, at a return that matches no entry.
  [[gnu::always_inline]] NestedEvent see(const Event& event, EventId id) {
    Stack& stack = stacks_[event.thread];
    std::size_t depth = stack.depth;
    const OpenCall* entry = nullptr;
    if (event.kind == Kind::Enter || event.kind == Kind::CallbackEnter) {
      if (depth == stack.frames.size()) grow(stack);
      stack.frames[stack.depth++].begin(event, id);
    } else if (event.kind == Kind::Return || event.kind == Kind::CallbackReturn) {
      const Kind opening = event.kind == Kind::Return ? Kind::Enter : Kind::CallbackEnter;
      entry = depth == 0 ? nullptr : &stack.frames[depth - 1];
      if (entry == nullptr || entry->kind != opening || entry->function != event.function)
        throw Error("a return matches no entry");
      depth = --stack.depth;
    } else if (depth == 0 && event.kind == Kind::Detail) {
      forgetIfEnded(event);
    }
    return {event, id, entry, depth == 0 ? nullptr : &stack.frames[depth - 1], depth};
  }

  // Null if the thread is in no call.
  const OpenCall* innermost(ThreadId thread) {
    const Stack& stack = stacks_[thread];
    return stack.depth > 0 ? &stack.frames[stack.depth - 1] : nullptr;
  }

  // What has not returned, by thread and outermost first.
  std::vector<OpenCall> open() const;

 private:
  // Frames above `depth` are kept for their buffers.
  struct Stack {
    std::vector<OpenCall> frames;
    std::size_t depth = 0;
  };

  static void grow(Stack& stack);
  void forgetIfEnded(const Event& event);

  PerThread<Stack> stacks_;
};

class NestedEventReader {
 public:
  explicit NestedEventReader(TraceReader& reader) : reader_(reader) {}

  // Empty at the end of the trace. Throws Error.
  [[gnu::always_inline]] std::optional<NestedEvent> next() {
    const Event* event = reader_.next();
    if (event == nullptr) return std::nullopt;
    try {
      return nesting_.see(*event, reader_.id());
    } catch (const Error& error) {
      throw reader_.damage(error.what());
    }
  }

  std::vector<OpenCall> open() const { return nesting_.open(); }

 private:
  TraceReader& reader_;
  Nesting nesting_;
};

}  // namespace hsareplay::trace
