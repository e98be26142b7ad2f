// The arguments of HIP's kernels that wait for a value and write one, in a trace that has kernel arguments.
#pragma once

#include <map>

#include "rocm/stream_values.h"
#include "trace/format/contents.h"
#include "trace/state/trace_state.h"

namespace hsareplay::diagnosis {

class RecordedStreamArguments {
 public:
  // Takes each event after the state has.
  void observe(const trace::Event& event, const trace::TraceState& state) {
    if (event.kind == trace::Kind::Detail) observeDetail(event);
    if (event.kind == trace::Kind::Packet && !announced_.empty()) observePacket(event, state);
  }

  // Nothing for any other kernel, or if the trace lacks the arguments.
  std::optional<StreamArguments> of(const trace::TracedQueue& queue, const trace::PacketLabel& packet) const;

 private:
  // A dispatch's arguments come just before its packet, and their bytes only the first time.
  struct Announced {
    Word index = 0;
    trace::ContentHash hash{};
    std::optional<StreamArguments> arguments{};
  };

  void observeDetail(const trace::Event& event);
  void observePacket(const trace::Event& event, const trace::TraceState& state);

  std::map<trace::ThreadId, Announced> announced_;
  std::map<trace::ContentHash, StreamArguments> byHash_;
  std::map<trace::QueueId, std::map<Word, StreamArguments>> byIndex_;
};

}  // namespace hsareplay::diagnosis
