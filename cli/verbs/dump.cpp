#include <fmt/compile.h>
#include <fnmatch.h>

#include <algorithm>
#include <bitset>
#include <charconv>
#include <nlohmann/json.hpp>

#include "cli/job_input.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "os/text/printable.h"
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

class Dumper {
 public:
  explicit Dumper(const DumpArguments& arguments)
      : range_(parseEventRange(arguments.range)),
        threads_(arguments.threads),
        isJson_(arguments.format == "jsonl") {
    for (const std::string& pattern : arguments.functions) functions_ |= functionsMatching(pattern);
  }

  // A job's traces follow one another, and each JSON line says whose it is.
  void dumpPartOfJob(const ProcessTrace& process) {
    if (!isJson_) print(fmt::format("{}: {}\n", process.name, printable(process.path)));
    lineStart_ =
        fmt::format(R"({{"rank":{},"trace":{},)",
                    process.rank() ? std::to_string(process.header.rank) : "null", serialize(process.path));
    dump(process.path);
  }

  void dump(const std::string& path) const {
    const TraceSource source = TraceSource::open(path);
    TraceReader reader(source);
    NestedEventReader events(reader);
    TraceState state;
    HostState host;
    const bool showsEverything = threads_.empty() && functions_.none() && range_ == EventRange{};

    if (isJson_ && showsEverything) printJson(headerLine(reader.header(), reader.formatVersion()));
    while (const std::optional<NestedEvent> nested = events.next()) {
      if (number(nested->id) > range_.last) return;
      state.observe(*nested);
      host.observe(nested->event);
      if (!shows(*nested)) continue;
      isJson_ ? printJson(eventLine(*nested, state)) : print(textLine(*nested, state, host));
    }
    const std::optional<fb::EndingT>& ending = reader.ending();
    flushOutput();
    if (!ending) {
      tell(source.name() + " is incomplete: its tail is cut off");
    } else if (showsEverything) {
      isJson_ ? printJson(endingLine(*ending)) : print(fmt::format("end: {}\n", endingText(*ending)));
    }
  }

 private:
  bool shows(const NestedEvent& nested) const {
    return number(nested.id) >= range_.first &&
           (threads_.empty() || std::ranges::count(threads_, number(nested.event.thread)) > 0) &&
           (functions_.none() || functions_[indexOf(nested.event.function)]);
  }

  void printJson(std::string_view object) const {
    if (!lineStart_.empty()) {
      print(lineStart_);
      object.remove_prefix(1);
    }
    print(object);
  }

  FunctionSet functions_;
  const EventRange range_;
  const std::vector<std::uint32_t> threads_;
  const bool isJson_;
  std::string lineStart_;
};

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
  Dumper dumper(arguments);
  const JobTraces job = openJob(arguments.trace, arguments.choice);
  return forEachProcess(job, [&](const ProcessTrace& process) {
    job.processes().size() > 1 ? dumper.dumpPartOfJob(process) : dumper.dump(process.path);
  });
}

}  // namespace hsareplay::cli
