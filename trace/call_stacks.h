// Pairs returns with their entries. Nesting is not stored in a trace: it follows from each thread's order.
#pragma once

#include <optional>

#include "trace/per_thread.h"
#include "trace/trace_reader.h"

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
};

// An event in its context. The pointers are valid until the next event.
struct NestedEvent {
  const Event& event;
  EventId id;
  const OpenCall* entry;   // Of a return.
  const OpenCall* parent;  // The call or callback that the event happened in.
  std::size_t depth;
};

class Nesting {
 public:
  // Throws Error, with the cause alone, at a return that matches no entry.
  NestedEvent see(const Event& event, EventId id);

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

  PerThread<Stack> stacks_;
};

class CallStacks {
 public:
  explicit CallStacks(TraceReader& reader) : reader_(reader) {}

  // Nothing at the end of the trace. Throws Error.
  std::optional<NestedEvent> next();

  std::vector<OpenCall> open() const { return nesting_.open(); }

 private:
  TraceReader& reader_;
  Nesting nesting_;
};

}  // namespace hsareplay::trace
