#include "diagnosis/brief/user_words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "os/text/printable.h"
#include "rocm/code/kernel_name.h"
#include "trace/text/host_text.h"

namespace hsareplay::diagnosis {
namespace {

using protocol::CallSite;
using protocol::HangSnapshot;

// Templates give kernels names of thousands of characters.
std::string shortened(std::string name) {
  constexpr std::size_t kLongestName = 70;
  if (name.size() <= kLongestName) return name;
  std::size_t end = kLongestName - 3;
  while (end > 0 && (name[end] & 0xc0) == 0x80) --end;  // Not inside a character.
  return name.substr(0, end) + "...";
}

// "MPI_Barrier" for any of that function's names, or empty.
std::string mpiFunctionOf(const Frame& frame) {
  return frame.isInMpi() ? frame.function.substr(frame.function.find("MPI_")) : "";
}

// The frames outside the outermost call of MPI.
std::span<const Frame> outsideMpi(std::span<const Frame> frames) {
  const auto call =
      std::ranges::find_if(frames.rbegin(), frames.rend(), [](const Frame& one) { return one.isInMpi(); });
  return {call.base(), frames.end()};
}

bool isUsersCode(const Frame& frame) {
  return !frame.module.empty() && !frame.isSystemCode() && !isHipModule(frame.module) &&
         !frame.isInterpreter() && !frame.module.starts_with("librccl");
}

bool hasUsersLine(const Frame& frame) {
  return !frame.line.empty() && !frame.isInHeader && isUsersCode(frame);
}

// The innermost frame outside Python's standard library, or else the innermost of all. Null if there is none.
const Symbolizer::SourceFrame* usersPythonFrame(std::span<const Symbolizer::SourceFrame> frames) {
  const auto own = std::ranges::find_if(frames, [](const Symbolizer::SourceFrame& frame) {
    const std::string& file = frame.line.file;
    return file.find("-packages/") != std::string::npos ||
           (file.find("/python3") == std::string::npos && !file.starts_with("<frozen"));
  });
  return frames.empty() ? nullptr : own != frames.end() ? &*own : &frames.front();
}

std::string placeOf(const Frame& frame) {
  if (hasUsersLine(frame)) return " at " + frame.line;
  return isUsersCode(frame) ? " from " + shortened(frame.brief()) : "";
}

std::string gridText(const std::array<Word, 3>& grid) {
  const std::size_t dimensions = grid[2] > 1 ? 3 : grid[1] > 1 ? 2 : 1;
  return fmt::to_string(fmt::join(std::span(grid).first(dimensions), "x"));
}

std::string inRange(const HangSnapshot::UserTerms& terms) {
  return terms.range.empty() ? "" : ", in " + inQuotes(shortened(terms.range));
}

const CallSite& spannedCallOf(const HangSnapshot::Thread& thread) {
  return thread.call.span || !thread.outer.span ? thread.call : thread.outer;
}

}  // namespace

bool isUsersKernel(const HangSnapshot::Work& work) {
  return !work.kernel.empty() && !work.kernel.starts_with(kHipKernelPrefix);
}

std::string placeOfCall(const CallSite& site, const Wording& words) { return placeOf(words.frameOf(site)); }

std::string kernelName(const std::string& mangled) { return shortened(withoutSignature(demangle(mangled))); }

std::string UserWords::at(const CallSite& site) const { return placeOfCall(site, words_); }

std::string UserWords::mpiCallOf(const HangSnapshot::Thread& thread) const {
  const std::span<const Frame> frames = words_.backtrace(thread.host.number);
  const std::size_t inside = frames.size() - outsideMpi(frames).size();
  return inside > 0 ? mpiFunctionOf(frames[inside - 1]) : "";
}

std::vector<std::string> UserWords::ownFrames(const HangSnapshot::Thread& thread) const {
  std::vector<std::string> texts;
  if (std::string call = mpiCallOf(thread); !call.empty()) texts.push_back(std::move(call));
  for (const Frame& frame : outsideMpi(words_.backtrace(thread.host.number))) {
    if (!isUsersCode(frame) || frame.function == "_start") continue;
    texts.push_back(hasUsersLine(frame) ? shortened(withoutSignature(frame.function)) + placeOf(frame)
                                        : shortened(frame.brief()));
  }
  return texts;
}

std::string UserWords::span(const CallSite& site) const { return trace::spanText(site.span) + at(site); }

// While a thread waits in the runtime, its innermost frames may be those of the driver or of a tool.
const Frame* UserWords::usersFrame(const HangSnapshot::Thread& thread) const {
  std::span frames = outsideMpi(words_.backtrace(thread.host.number));
  const auto isRocms = [](const Frame& frame) {
    return isHipModule(frame.module) || frame.module.starts_with("libhsa-runtime64");
  };
  const bool waitsInRuntime = !thread.signals.empty() || thread.queue != 0;
  if (const auto runtime = std::ranges::find_if(frames, isRocms); waitsInRuntime && runtime != frames.end())
    frames = frames.subspan(static_cast<std::size_t>(runtime - frames.begin()));
  auto found = std::ranges::find_if(frames, hasUsersLine);
  if (found == frames.end())
    found = std::ranges::find_if(frames, [](const Frame& one) { return !placeOf(one).empty(); });
  // A stripped file's offset says less than the name of a function that led there.
  const auto isNamed = [](const Frame& one) { return !one.function.empty() && !placeOf(one).empty(); };
  if (found != frames.end() && found->function.empty() && found + 1 != frames.end() && isNamed(found[1]))
    ++found;
  return found != frames.end() ? &*found : nullptr;
}

std::string UserWords::at(const HangSnapshot::Thread& thread) const {
  const CallSite& call = spannedCallOf(thread);
  std::string ofCall = at(call);
  if (ofCall.starts_with(" at ") && (call.span || thread.call)) return ofCall;
  const Frame* frame = usersFrame(thread);
  if (frame != nullptr && hasUsersLine(*frame)) return placeOf(*frame);
  if (const auto* python = usersPythonFrame(words_.pythonFrames(thread.host.number)))
    return " at " + trace::lineText(python->line);
  return !ofCall.empty() || frame == nullptr ? ofCall : placeOf(*frame);
}

bool UserWords::lacksSpan(const HangSnapshot::Thread& thread) const {
  return !spannedCallOf(thread).span && !thread.runsHandlers &&
         std::ranges::any_of(words_.backtrace(thread.host.number), isHipModule, &Frame::module);
}

// Empty for a thread that is in no call of HIP or HSA, and does not destroy a condition variable.
std::string UserWords::callOf(const HangSnapshot::Thread& thread) const {
  if (const CallSite& call = spannedCallOf(thread); call.span) return trace::spanText(call.span);
  for (const Frame& frame : std::views::reverse(words_.backtrace(thread.host.number))) {
    const std::string name = withoutSignature(frame.function);
    std::string last = name.substr(name.rfind(':') + 1);
    if (isHipModule(frame.module) && last.starts_with("hip")) return last;
  }
  if (std::string call = mpiCallOf(thread); !call.empty()) return call;
  if (thread.host.systemCall == HostThread::kDestroysCondition) return thread.host.systemCall;
  return thread.call ? std::string(describe(thread.call.function).name) : "";
}

std::string UserWords::where(const HangSnapshot::Thread& thread) const {
  const std::string place = at(thread);
  if (const std::string call = callOf(thread); !call.empty()) return " in " + call + place;
  const Frame* frame = usersFrame(thread);
  if (frame != nullptr && place == placeOf(*frame) && hasUsersLine(*frame))
    return " in " + shortened(withoutSignature(frame->function)) + place;
  return place.starts_with(" from ") ? " in " + place.substr(sizeof " from") : place;
}

std::string UserWords::systemCall(const HangSnapshot::Thread& thread) {
  return thread.host.wait == HostWait::Kernel && !thread.call
             ? ", in the system call " + thread.host.systemCall
             : "";
}

std::string UserWords::phase(const HangSnapshot::Thread& thread) const {
  std::string text;
  if (thread.outer && !thread.outer.span)
    text = fmt::format(", inside {}", describe(thread.outer.function).name);
  return text + phaseOf(words_.backtrace(thread.host.number));
}

std::string UserWords::who(const HangSnapshot::Thread& thread) const {
  if (!thread.handler || !describe(thread.handler.function).registersHandler())
    return words_.thread(thread.host.number);
  if (thread.handler.span.is(SpanRole::Callback))
    return "a callback of " + trace::streamText(thread.handler.span.stream);
  if (thread.handler.origin == trace::Origin::Tool) return "the tool's handler";
  return std::ranges::any_of(words_.backtrace(thread.host.number), isHipModule, &Frame::module)
             ? "a stream's callback"
             : "a handler";
}

std::vector<Brief::Line> UserWords::linesOf(const HangSnapshot::Thread& thread, const char* label) const {
  const std::string place = where(thread) + systemCall(thread);
  const bool isCallback = thread.handler && describe(thread.handler.function).registersHandler();
  std::vector<Brief::Line> lines{
      {isCallback ? "callback" : label,
       fmt::format("{}{}{}{}{}{}", words_.thread(thread.host.number), place.starts_with(' ') ? "," : "",
                   thread.polls ? " polling" : "", place, inRange(thread.terms), phase(thread))}};
  if (const auto* python = usersPythonFrame(words_.pythonFrames(thread.host.number));
      python != nullptr && at(thread) != " at " + trace::lineText(python->line))
    lines.push_back(
        {"", fmt::format("from Python's {} at {}", python->function, trace::lineText(python->line))});
  if (isCallback && thread.handler.span) {
    lines.push_back({"", "queued by " + span(thread.handler)});
  } else if (isCallback && !at(thread.handler).empty()) {
    lines.push_back({"", "registered" + at(thread.handler)});
  }
  return lines;
}

const HangSnapshot::Queue* UserWords::queueOf(const HangSnapshot::Work& work) const {
  const auto found = std::ranges::find(snapshot_.queues, work.queue, &HangSnapshot::Queue::handle);
  return found != snapshot_.queues.end() ? &*found : nullptr;
}

std::string UserWords::slotOf(const HangSnapshot::Work& work) const {
  const HangSnapshot::Queue* queue = queueOf(work);
  HangSnapshot::Work nameless = work;
  nameless.kernel = kernelName(work.kernel);
  return protocol::nameOf(nameless, queue != nullptr ? queue->name : "");
}

std::string UserWords::subject(const HangSnapshot::Work& work) const {
  const std::string place = at(work.submitted);
  if (isUsersKernel(work) && !work.submitted.span.isRccls()) {
    const std::string kernel = "kernel " + kernelName(work.kernel);
    return place.empty() ? kernel : fmt::format("{}, launched{},", kernel, place);
  }
  if (work.submitted.span && work.label.origin == trace::Origin::Program)
    return (work.submitted.span.is(SpanRole::Copy) ? "the copy of " : "") + span(work.submitted);
  return place.empty() ? slotOf(work) : fmt::format("{}, submitted{},", slotOf(work), place);
}

std::vector<Brief::Line> UserWords::linesOf(const HangSnapshot::Work& work) const {
  const HangSnapshot::Queue* queue = queueOf(work);
  const HangSnapshot::UserTerms& terms = work.terms;
  const auto& [number, dispatch, earlierGrid, earlierLaunches] = terms.launch;
  std::string ids;
  if (queue != nullptr && queue->agentsId != 0)
    ids = fmt::format("; in the agents' files, Queue_Id {}{}", queue->agentsId,
                      dispatch != 0 ? fmt::format(" and Dispatch_Id {}", dispatch) : "");
  // A tool's packet has the span of the call in which the tool wrote it.
  if (!isUsersKernel(work) && work.label.origin == trace::Origin::Tool)
    return {{work.queue == 0 ? "copy" : "packet", slotOf(work) + ids}};
  if (!isUsersKernel(work)) {
    const char* label = work.queue == 0 || work.submitted.span.is(SpanRole::Copy) ? "copy"
                        : work.submitted.span                                     ? "stream"
                                                                                  : "packet";
    const std::string place = at(work.submitted);
    const std::string text = work.submitted.span
                                 ? fmt::format("{}{}; {}", span(work.submitted), inRange(terms), slotOf(work))
                                 : slotOf(work) + (place.empty() ? "" : ", submitted" + place);
    return {{label, text + ids}};
  }
  const std::array<Word, 3> grid = DispatchSizes::of(work.packet).grid;
  std::vector<std::string> facts{shortened(demangle(work.kernel))};
  if (number != 0) facts.push_back(fmt::format("launch {}", number));
  facts.push_back("grid " + gridText(grid));
  if (earlierLaunches != 0 && earlierGrid != grid)
    facts.back() += fmt::format(" ({} in the {}before)", gridText(earlierGrid),
                                earlierLaunches > 1 ? fmt::format("{} ", earlierLaunches) : "one ");
  if (work.submitted.span.stream != Span::kNoStream)
    facts.push_back(trace::streamText(work.submitted.span.stream));
  if (queue != nullptr && queue->gpu) facts.push_back(fmt::format("GPU {}", *queue->gpu));
  std::vector<Brief::Line> lines{{"kernel", fmt::to_string(fmt::join(facts, ", "))}};
  const std::string by =
      work.submitted.span ? fmt::format(" by {}", work.submitted.span.function()->name) : "";
  if (const std::string launch = by + at(work.submitted) + inRange(terms); !launch.empty())
    lines.push_back({"", "launched" + launch});
  if (queue != nullptr) lines.push_back({"", fmt::format("{}[{}]{}", queue->name, work.label.index, ids)});
  return lines;
}

}  // namespace hsareplay::diagnosis
