#include "tests/support/trace_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "trace/format/pointees.h"
#include "trace/text/event_fields.h"

namespace hsareplay::test {

OwnedEvent OwnedEvent::of(const Event& event) {
  return {event.kind,
          event.origin,
          event.tap,
          event.function,
          event.thread,
          event.time,
          {event.words.begin(), event.words.end()},
          {event.data.begin(), event.data.end()}};
}

std::ostream& operator<<(std::ostream& out, const OwnedEvent& event) {
  return out << fmt::format("{} of {} on thread {} at {}: [{:x}] and {} bytes", nameOf(event.kind),
                            indexOf(event.function), number(event.thread), event.time,
                            fmt::join(event.words, " "), event.data.size());
}

std::vector<OwnedEvent> readEvents(const TraceSource& source) {
  std::vector<OwnedEvent> events;
  TraceReader reader(source);
  while (const Event* event = reader.next()) events.push_back(OwnedEvent::of(*event));
  return events;
}

fb::EndingT endingWith(fb::Reason reason, int status) {
  fb::EndingT ending;
  ending.reason = reason;
  ending.status = status;
  return ending;
}

Buffer encodeTrace(const std::vector<OwnedEvent>& events, const std::optional<fb::EndingT>& ending,
                   std::size_t eventsPerFrame) {
  Buffer file;
  TraceWriter writer([&](std::uint64_t, Bytes bytes) { file.insert(file.end(), bytes.begin(), bytes.end()); },
                     fb::HeaderT{});
  for (std::size_t i = 0; i < events.size(); ++i) {
    writer.append(events[i].view());
    if ((i + 1) % eventsPerFrame == 0) writer.flush();
  }
  writer.flush();
  if (ending) writer.finish(*ending);
  return file;
}

TraceBuilder TraceBuilder::onMachineOf(const std::string& path) {
  TraceBuilder builder;
  builder.call(FunctionId::hsa_init, {});
  for (const fb::EntityT& entity : summarize(TraceSource::open(path)).machine.entities)
    builder.add(Kind::Detail, FunctionId::None, {}, packDetail(entity));
  return builder;
}

TraceBuilder& TraceBuilder::onThread(std::uint32_t thread) {
  thread_ = ThreadId{thread};
  return *this;
}

TraceBuilder& TraceBuilder::after(Nanoseconds pause) {
  time_ += pause;
  return *this;
}

TraceBuilder& TraceBuilder::add(Kind kind, FunctionId function, std::vector<Word> words, Buffer data) {
  events_.push_back(
      {kind, Origin::Program, Tap::Upper, function, thread_, time_, std::move(words), std::move(data)});
  return after(1000);
}

TraceBuilder& TraceBuilder::enter(FunctionId function, std::vector<Word> args) {
  return add(Kind::Enter, function, std::move(args));
}

TraceBuilder& TraceBuilder::leave(FunctionId function, Word result, std::optional<Word> output) {
  Buffer data;
  if (output) appendPointee(data, bytesOf<Word>(std::span(&*output, 1)));
  return add(Kind::Return, function,
             std::vector<Word>(describe(function).result == Type::Void ? 0 : 1, result), std::move(data));
}

TraceBuilder& TraceBuilder::call(FunctionId function, std::vector<Word> args, Word result,
                                 std::optional<Word> output) {
  return enter(function, std::move(args)).leave(function, result, output);
}

TraceBuilder& TraceBuilder::createSignal(Word handle, Word value) {
  return call(FunctionId::hsa_signal_create, {value, 0, 0, 1}, 0, handle);
}

TraceBuilder& TraceBuilder::sweepFor(Nanoseconds duration) {
  constexpr Nanoseconds kInterval = 100'000'000;
  const ThreadId thread = std::exchange(thread_, ThreadId{999});
  for (Nanoseconds done = 0; done <= duration; done += kInterval)
    after(kInterval).add(Kind::Sweep, FunctionId::None, {});
  thread_ = thread;
  return *this;
}

}  // namespace hsareplay::test
