// Traces made by hand, and traces changed after the fact.
#pragma once

#include <ostream>

#include "trace/format/trace_writer.h"
#include "trace/state/summary.h"

namespace hsareplay::test {

using namespace trace;

// An event with its own words and data.
struct OwnedEvent {
  Kind kind = Kind::Sweep;
  Origin origin = Origin::Program;
  Tap tap = Tap::Upper;
  FunctionId function = FunctionId::None;
  ThreadId thread{};
  Nanoseconds time = 0;
  std::vector<Word> words{};
  Buffer data{};

  static OwnedEvent of(const Event& event);
  Event view() const { return {kind, origin, tap, function, thread, time, words, data}; }
  bool operator==(const OwnedEvent&) const = default;
};
std::ostream& operator<<(std::ostream& out, const OwnedEvent& event);

std::vector<OwnedEvent> readEvents(const TraceSource& source);

fb::EndingT endingWith(fb::Reason reason, int status = 0);

// With a frame for every `eventsPerFrame` events, and an ending if one is given.
Buffer encodeTrace(const std::vector<OwnedEvent>& events, const std::optional<fb::EndingT>& ending,
                   std::size_t eventsPerFrame = kMaxBatchEvents);

// Adds events a microsecond apart.
class TraceBuilder {
 public:
  // Starts with hsa_init and the machine of the given trace.
  static TraceBuilder onMachineOf(const std::string& path);

  TraceBuilder& onThread(std::uint32_t thread);
  TraceBuilder& after(Nanoseconds pause);
  TraceBuilder& add(Kind kind, FunctionId function, std::vector<Word> words, Buffer data = {});
  TraceBuilder& enter(FunctionId function, std::vector<Word> args);
  // `output` is for the function's last parameter, which must be its only output.
  TraceBuilder& leave(FunctionId function, Word result = 0, std::optional<Word> output = {});
  TraceBuilder& call(FunctionId function, std::vector<Word> args, Word result = 0,
                     std::optional<Word> output = {});
  TraceBuilder& createSignal(Word handle, Word value);
  // Ten a second, for that long.
  TraceBuilder& sweepFor(Nanoseconds duration);

  const std::vector<OwnedEvent>& events() const { return events_; }
  TraceSource source(const std::optional<fb::EndingT>& ending) const {
    return TraceSource::fromBytes("test", encodeTrace(events_, ending));
  }

 private:
  std::vector<OwnedEvent> events_;
  ThreadId thread_{};
  Nanoseconds time_ = 0;
};

}  // namespace hsareplay::test
