// Lets a trace start in the middle. It follows a recording's events, and can then write ordinary events that
// bring the same state about, so that no reader has to know of more than an index that does not start at 0.
#pragma once

#include "trace/cut/live_objects.h"
#include "trace/format/trace_writer.h"
#include "trace/state/host_state.h"

namespace hsareplay::trace {

class Checkpointer {
 public:
  // Repeats may be left out. Throws Error, with the cause alone.
  void observe(const Event& event);

  // False inside the few brief calls that cannot be half restated, unless one has lasted very long.
  bool allowsCut() const;

  // The writer must have written nothing but its header.
  void write(TraceWriter& writer) const;

 private:
  Nesting nesting_;
  TraceState state_{Tracking::Completion};
  LiveObjects objects_;
  HostState host_;
  std::uint64_t events_ = 0;
  std::size_t briefCalls_ = 0;
  std::uint64_t lastQuiet_ = 0;
};

}  // namespace hsareplay::trace
