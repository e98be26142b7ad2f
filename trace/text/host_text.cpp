#include "trace/text/host_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "os/text/printable.h"

namespace hsareplay::trace {
namespace {

std::string addressText(Word address, const HostState& state) {
  const auto place = state.places().find(address);
  return place != state.places().end() ? printable(placeText(place->second)) : fmt::format("{:#x}", address);
}

// "call 7: collective 3 of communicator 5e0c1f42, as rank 1 of 4, stream 1"
std::string placeInCommunicator(const CollectiveCall& call) {
  const auto& [span, arguments] = call;
  std::string text = fmt::format("call {}: {}", span.detail, sequenceText(call));
  if (arguments.rank >= 0) text += fmt::format(", as rank {} of {}", arguments.rank, arguments.size);
  return span.stream != Span::kNoStream ? text + ", " + streamText(span.stream) : text;
}

std::string entryText(const Event& event, const HostState& state) {
  const Span span = spanOf(event);
  if (!span) return fmt::format("span of the unknown function {}", event.words[0]);
  const std::optional<CollectiveCall> collective = collectiveOf(event);
  const std::string call = collective ? collectiveText(*collective) + ", " + placeInCommunicator(*collective)
                           : event.data.empty()
                               ? spanText(span)
                               : fmt::format("{}({})", span.function()->name, inQuotes(textOf(event.data)));
  return fmt::format(
      "span {}{}{}{}{}", span.function()->hasExit() ? "begins: " : "", call,
      span.is(SpanRole::GroupEnd) && span.detail != 0 ? fmt::format(", for call {}", span.detail) : "",
      span.is(SpanRole::Poll) ? " finds work unfinished" : "",
      span.site != 0 ? ", from " + addressText(span.site, state) : "");
}

std::string exitText(const Event& event, const Span& ended) {
  const Word created = event.words[1];
  return fmt::format(
      "span ends: {} = {}{}", ended ? ended.function()->name : "a call", event.words[0],
      created == 0 ? ""
                   : fmt::format(", {} {}", ended.is(SpanRole::CreateEvent) ? "event" : "stream", created));
}

std::string stacksText(const fb::StacksT& stacks, const HostState& state) {
  std::string text = fmt::format("no progress for {:.1f} s{}", static_cast<double>(stacks.silence) / kSecond,
                                 stacks.stuck ? ", and the process is stuck" : "");
  if (!stacks.problem.empty()) text += "\n  " + printable(stacks.problem);
  for (const auto& thread : stacks.threads) {
    text +=
        fmt::format("\n  tid {} {} {}", thread->tid, inQuotes(thread->name), printable(waitText(*thread)));
    for (const Word address : thread->addresses) text += "\n    " + addressText(address, state);
    for (const auto& [function, line] : framesIn(thread->python))
      text += printable(fmt::format("{} at {} (Python)", function, lineText(line))).insert(0, "\n    ");
  }
  return text;
}

}  // namespace

std::string streamText(std::int32_t stream) {
  if (stream == Span::kThreadsStream) return "the thread's own stream";
  return stream >= 0 ? fmt::format("stream {}", stream) : "";
}

std::string spanText(const Span& span) {
  const SpanFunction& function = *span.function();
  std::vector<std::string> arguments;
  if (span.stream != Span::kNoStream) arguments.push_back(streamText(span.stream));
  if (function.detail.meaning == SpanFunction::Detail::Event)
    arguments.push_back(fmt::format("event {}", span.detail));
  if (function.detail.meaning == SpanFunction::Detail::Bytes)
    arguments.push_back(fmt::format("{} bytes", span.detail));
  return fmt::format("{}({})", function.name, fmt::join(arguments, ", "));
}

std::string collectiveText(const CollectiveCall& call) {
  const auto& [span, arguments] = call;
  const auto type = static_cast<Word>(arguments.type);
  const auto reduction = static_cast<Word>(arguments.reduction);
  std::vector<std::string> parts;
  if (arguments.type != CollectiveArguments::kNone)
    parts.push_back(fmt::format(
        "{} x {}", arguments.count,
        type < kRcclTypes.size() ? std::string(kRcclTypes[type].name) : fmt::format("type {}", type)));
  if (arguments.reduction != CollectiveArguments::kNone)
    parts.emplace_back(reduction < kRcclReductions.size() ? kRcclReductions[reduction]
                                                          : "the program's operator");
  if (arguments.peer != CollectiveArguments::kNone)
    parts.push_back(fmt::format("{} {}",
                                span.is(SpanRole::Send)      ? "to"
                                : span.is(SpanRole::Receive) ? "from"
                                                             : "root",
                                arguments.peer));
  if (span.is(SpanRole::Join)) parts.push_back(fmt::format("{} ranks", arguments.size));
  return fmt::format("{}({})", span.function()->name, fmt::join(parts, ", "));
}

std::string communicatorText(Word id) {
  return id != 0 ? fmt::format("communicator {:x}", id & 0xffffffff) : "an unknown communicator";
}

std::string sequenceText(const CollectiveCall& call) {
  std::string communicator = communicatorText(call.arguments.communicator);
  if (call.arguments.sequence == 0) return communicator;
  return fmt::format("{} {} of {}", call.span.is(SpanRole::Collective) ? "collective" : "message",
                     call.arguments.sequence, communicator);
}

std::string lineText(const SourceLine& line) {
  return fileNameOf(line.file) + (line.number != 0 ? fmt::format(":{}", line.number) : "");
}

bool isInSystemHeader(const SourceLine& line) {
  return line.file.starts_with("/usr/include/") ||
         std::ranges::any_of(std::array{"/include/c++/", "/lib/gcc/", "/lib/clang/", "/include/hip/"},
                             [&](const char* folder) { return line.file.find(folder) != std::string::npos; });
}

std::string placeText(const Place& place) {
  const auto own = std::ranges::find_if_not(place.sources, isInSystemHeader, &Symbolizer::SourceFrame::line);
  if (place.sources.empty() || place.sources.back().function.empty())
    return fmt::format("{}+{:#x}", place.module, place.offset);
  const auto& [function, line] = own != place.sources.end() ? *own : place.sources.back();
  return fmt::format("{}{}{} in {}", function, line.file.empty() ? "" : " at ", lineText(line), place.module);
}

std::string waitText(const fb::ThreadStackT& thread) {
  constexpr std::string_view kWords[] = {"is running",
                                         "is in the system call",
                                         "sleeps",
                                         "waits on the futex",
                                         "waits for the mutex",
                                         "waits for the read-write lock",
                                         "waits for the once flag",
                                         "waits on the condition variable",
                                         "waits on the semaphore",
                                         "waits at the barrier",
                                         "joins",
                                         "waits for Python's interpreter lock"};
  if (thread.wait > fb::Wait::MAX) return "waits";
  std::string text(kWords[static_cast<std::size_t>(thread.wait)]);
  if (thread.wait == fb::Wait::Join) return fmt::format("{} tid {}", text, thread.holder);
  if (thread.wait == fb::Wait::SystemCall) return text + ' ' + thread.system_call;
  if (thread.object != 0 && thread.wait != fb::Wait::InterpreterLock)
    text += thread.object_name.empty() ? fmt::format(" at {:#x}", thread.object) : ' ' + thread.object_name;
  return thread.holder != 0 ? fmt::format("{}, which tid {} holds", text, thread.holder) : text;
}

std::string hostEventText(const Event& event, HostState& state) {
  if (event.kind == Kind::SpanEnter) return entryText(event, state);
  if (event.kind == Kind::SpanExit) return exitText(event, state.endedSpanOf(event.thread));
  if (const auto* stacks = factOf<fb::Stacks>(event)) return stacksText(unpack(*stacks), state);
  const auto* place = factOf<fb::Place>(event);
  return place != nullptr
             ? fmt::format("place {:#x}: {}", place->address(), addressText(place->address(), state))
             : "";
}

}  // namespace hsareplay::trace
