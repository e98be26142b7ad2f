#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <utility>

#include "cli/output.h"
#include "cli/verbs.h"
#include "harness/launch/launch_plan.h"
#include "os/text/printable.h"
#include "trace/cut/anonymizer.h"
#include "trace/cut/checkpoint.h"
#include "trace/format/nested_events.h"

namespace hsareplay::cli {
namespace {

using namespace trace;

// Returns the first and the last event that it has kept. With `start`, the trace starts at that event.
std::pair<EventId, EventId> writeRange(const TrimArguments& arguments, const TraceSource& source,
                                       const File& file, std::optional<EventId> start = {}) {
  const EventRange range = parseEventRange(arguments.range);
  const Nanoseconds from = arguments.from.empty() ? 0 : harness::timeOption("--from", arguments.from) - 1;
  const Nanoseconds to = arguments.to.empty() ? ~Word{0} : harness::timeOption("--to", arguments.to);
  TraceReader reader(source);
  NestedEventReader events(reader);
  fb::HeaderT header = reader.header();
  if (arguments.anonymize) Anonymizer::anonymize(header);

  Anonymizer anonymizer;
  Checkpointer checkpointer;
  std::optional<TraceWriter> writer;
  std::optional<fb::EndingT> ending;
  std::pair<EventId, EventId> kept{};  // Until the writer exists, the first is the latest place for a cut.
  bool reachedRange = false;
  while (const std::optional<NestedEvent> nested = events.next()) {
    if (number(nested->id) > range.last || nested->event.time > to) {
      ending.emplace().reason = fb::Reason::Trimmed;
      break;
    }
    const std::optional<Event> event =
        arguments.anonymize ? anonymizer.anonymize(nested->event) : nested->event;
    if (!event) continue;
    reachedRange = reachedRange ||
                   (start ? nested->id == *start : number(nested->id) >= range.first && event->time >= from);
    if (!writer && checkpointer.allowsCut()) {
      kept.first = nested->id;
      if (reachedRange) {
        header.first_event += number(nested->id);
        writer.emplace([&](std::uint64_t offset, Bytes bytes) { file.writeAt(offset, bytes); }, header);
        if (number(nested->id) > 0) checkpointer.write(*writer);
      }
    }
    writer ? writer->append(*event) : checkpointer.observe(*event);
    kept.second = nested->id;
  }
  // All of the range lies inside calls that cannot be cut, as when a thread was descheduled in one.
  if (!writer && reachedRange && !start) return writeRange(arguments, source, file, kept.first);
  if (!writer)
    throw Error(
        fmt::format("there is nothing to keep: the trace was read up to event {}", number(reader.id())));
  if (!ending) ending = reader.ending();
  if (ending && arguments.anonymize) Anonymizer::anonymize(*ending);
  ending ? writer->finish(*ending) : writer->flush();
  return kept;
}

}  // namespace

int trim(const TrimArguments& arguments) {
  const TraceSource source = TraceSource::open(findOneTrace(arguments.trace));
  std::error_code ignored;
  const bool isFolder =
      arguments.output.ends_with('/') || std::filesystem::is_directory(arguments.output, ignored);
  if (isFolder) prepareFolder(arguments.output);
  const std::string path =
      isFolder ? (std::filesystem::path(arguments.output) / "trimmed.hsatrace").string() : arguments.output;
  const File file = File::open(path, O_WRONLY | O_CREAT | O_EXCL);
  try {
    const auto [first, last] = writeRange(arguments, source, file);
    print(fmt::format("{} has events {} to {}\n", printable(path), number(first), number(last)));
    return kExitFine;
  } catch (const Error&) {
    ::unlink(path.c_str());
    throw;
  }
}

}  // namespace hsareplay::cli
