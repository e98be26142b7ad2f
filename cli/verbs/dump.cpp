#include <fmt/compile.h>
#include <fnmatch.h>

#include <algorithm>
#include <bitset>
#include <charconv>

#include "cli/output.h"
#include "cli/verbs.h"
#include "rocm/rgp/rgp_file.h"
#include "trace/text/event_fields.h"
#include "trace/text/event_text.h"
#include "trace/text/host_text.h"
#include "trace/text/json_lines.h"

namespace hsareplay::cli {
namespace {

using namespace trace;

using FunctionSet = std::bitset<kFunctionIdLimit>;

FunctionSet functionsMatching(const std::string& pattern) {
  FunctionSet functions;
  for (const Function& function : kFunctions) {
    if (::fnmatch(pattern.c_str(), std::string(function.name).c_str(), 0) == 0)
      functions.set(indexOf(function.id));
  }
  if (functions.none())
    throw Error(fmt::format(
        "--function: no HSA function matches '{0}'; a pattern such as '*{0}*' matches part of a name",
        pattern));
  return functions;
}

std::string textLine(const NestedEvent& nested, const TraceState& state, HostState& host) {
  const Event& event = nested.event;
  std::string line =
      fmt::format(FMT_COMPILE("{:>8} {:>4}.{:09} {:>4}  "), number(nested.id), event.time / 1'000'000'000,
                  event.time % 1'000'000'000, 't' + fmt::to_string(number(event.thread)));
  line.append(2 * nested.depth, ' ');
  const std::size_t indent = line.size();
  if (event.origin != Origin::Program) {
    line += fmt::format("[{}] ", nameOf(event.origin));
  } else if (event.tap == Tap::Lower) {
    line += "[passed on] ";
  }
  const std::string ofHost = hostEventText(event, host);
  line += ofHost.empty() ? eventText(nested, state) : ofHost;
  for (std::size_t at = line.find('\n'); at != std::string::npos; at = line.find('\n', at + 1))
    line.insert(at + 1, indent, ' ');
  return std::move(line) + '\n';
}

}  // namespace

EventRange parseEventRange(const std::string& range) {
  const auto parse = [&](std::string_view text, std::uint64_t& into) {
    if (text.empty()) return;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), into);
    if (error != std::errc{} || end != text.data() + text.size())
      throw Error(fmt::format("--range: '{}' is not FIRST:LAST, FIRST:, :LAST or one event's number", range));
  };
  EventRange events;
  const std::string_view text = range;
  const std::size_t colon = text.find(':');
  parse(text.substr(0, colon), events.first);
  parse(colon == std::string_view::npos ? text : text.substr(colon + 1), events.last);
  if (events.first > events.last) throw Error(fmt::format("--range: '{}' ends before it begins", range));
  return events;
}

int dump(const DumpArguments& arguments) {
  if (rgp::RgpFile::isOne(arguments.trace)) return dumpCapture(arguments);
  FunctionSet functions;
  for (const std::string& pattern : arguments.functions) functions |= functionsMatching(pattern);
  const EventRange range = parseEventRange(arguments.range);
  const std::vector<std::uint32_t>& threads = arguments.threads;
  const bool showsEverything = threads.empty() && functions.none() && range == EventRange{};
  const auto shows = [&](const NestedEvent& nested) {
    return number(nested.id) >= range.first &&
           (threads.empty() || std::ranges::count(threads, number(nested.event.thread)) > 0) &&
           (functions.none() || functions[indexOf(nested.event.function)]);
  };

  const TraceSource source = TraceSource::open(findOneTrace(arguments.trace));
  TraceReader reader(source);
  NestedEventReader events(reader);
  TraceState state;
  HostState host;
  const bool json = arguments.format == "jsonl";

  if (json && showsEverything) print(headerLine(reader.header(), reader.formatVersion()));
  while (const std::optional<NestedEvent> nested = events.next()) {
    if (number(nested->id) > range.last) return kExitFine;
    state.observe(*nested);
    host.observe(nested->event);
    if (shows(*nested)) print(json ? eventLine(*nested, state) : textLine(*nested, state, host));
  }
  const std::optional<fb::EndingT>& ending = reader.ending();
  flushOutput();
  if (!ending) {
    tell(source.name() + " is incomplete: its tail is cut off");
  } else if (showsEverything) {
    print(json ? endingLine(*ending) : fmt::format("end: {}\n", endingText(*ending)));
  }
  return kExitFine;
}

}  // namespace hsareplay::cli
