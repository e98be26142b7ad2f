// The input is a whole trace, or else the contents of a frame, which are given the checksums that would
// otherwise turn every mutation away. It goes to all that reads a trace without replaying it.
#include <zstd.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "diagnosis/recorded/trace_diagnosis.h"
#include "replay/plan/survey.h"
#include "trace/cut/anonymizer.h"
#include "trace/cut/checkpoint.h"
#include "trace/text/event_json.h"
#include "trace/text/event_text.h"

namespace hsareplay::test {
namespace {

using namespace trace;

Buffer traceAround(Bytes contents) {
  Buffer file;
  TraceWriter writer([&](std::uint64_t, Bytes bytes) { file.insert(file.end(), bytes.begin(), bytes.end()); },
                     {});
  Buffer frame(sizeof(FramePrefix) + ZSTD_compressBound(contents.size()));
  frame.resize(sizeof(FramePrefix) + ZSTD_compress(&frame[sizeof(FramePrefix)],
                                                   frame.size() - sizeof(FramePrefix), contents.data(),
                                                   contents.size(), 1));
  writer.copyFrame(frame);
  fb::EndingT ending;
  ending.reason = fb::Reason::TimedOut;
  writer.finish(ending);
  return file;
}

void readEveryWay(const TraceSource& source) {
  diagnosis::diagnoseTrace(source);
  replay::survey(source, {.recordedTool = source.size() % 2 == 0});
  TraceReader reader(source);
  NestedEventReader events(reader);
  TraceState names;
  Anonymizer anonymizer;
  Checkpointer checkpointer;
  while (const std::optional<NestedEvent> nested = events.next()) {
    names.observe(*nested);
    // Printing is slow, and does not depend on what came before.
    if (number(nested->id) % 8 == source.size() % 8) {
      eventText(*nested, names);
      serialize(eventJson(*nested, names));
    }
    if (const std::optional<Event> event = anonymizer.anonymize(nested->event)) checkpointer.observe(*event);
  }
  TraceWriter nowhere([](std::uint64_t, Bytes) {}, {});
  checkpointer.write(nowhere);
}

}  // namespace
}  // namespace hsareplay::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hsareplay;
  const Bytes input(data, size);
  const bool isWhole = elementOf(input, Type::U32) == trace::Preamble().magic;
  try {
    test::readEveryWay(trace::TraceSource::fromBytes(
        "input", isWhole ? Buffer(data, data + size) : test::traceAround(input)));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
