#include <fmt/core.h>

#include "cli/console.h"
#include "cli/event_filter.h"
#include "cli/rgp_printing.h"
#include "rocm/rgp/rgp_file.h"
#include "trace/text/event_fields.h"
#include "trace/text/event_text.h"
#include "trace/text/json_lines.h"

namespace hsareplay::cli {
namespace {

using namespace trace;

std::string textLine(const NestedEvent& nested, const TraceState& state) {
  const Event& event = nested.event;
  std::string line =
      fmt::format("{:>8} {:>4}.{:09} {:>4}  {:{}}", number(nested.id), event.time / 1'000'000'000,
                  event.time % 1'000'000'000, fmt::format("t{}", number(event.thread)), "", 2 * nested.depth);
  const std::size_t indent = line.size();
  if (event.origin != Origin::Program) {
    line += fmt::format("[{}] ", nameOf(event.origin));
  } else if (event.tap == Tap::Lower) {
    line += "[passed on] ";
  }
  line += eventText(nested, state);
  for (std::size_t at = line.find('\n'); at != std::string::npos; at = line.find('\n', at + 1))
    line.insert(at + 1, indent, ' ');
  return std::move(line) + '\n';
}

}  // namespace

int dump(const DumpArguments& arguments) {
  if (rgp::RgpFile::isOne(arguments.trace)) return dumpCapture(arguments);
  const EventFilter filter(arguments);
  const TraceSource source = TraceSource::open(findOneTrace(arguments.trace));
  TraceReader reader(source);
  NestedEventReader events(reader);
  TraceState state;
  const bool json = arguments.format == "jsonl";

  if (json && filter.showsEverything()) print(headerLine(reader.header(), reader.formatVersion()));
  while (const std::optional<NestedEvent> nested = events.next()) {
    if (filter.isPast(nested->id)) return kExitFine;
    state.observe(*nested);
    if (filter.shows(*nested)) print(json ? eventLine(*nested, state) : textLine(*nested, state));
  }
  const std::optional<fb::EndingT>& ending = reader.ending();
  flushOutput();
  if (!ending) {
    tell(source.name() + " is incomplete: its tail is cut off");
  } else if (filter.showsEverything()) {
    print(json ? endingLine(*ending) : fmt::format("end: {}\n", endingText(*ending)));
  }
  return kExitFine;
}

}  // namespace hsareplay::cli
