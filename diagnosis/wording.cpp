#include "diagnosis/wording.h"

#include <fmt/core.h>

#include "diagnosis/report.h"

namespace hsareplay::diagnosis {

using protocol::CallSite;
using protocol::HangSnapshot;
using trace::Origin;

Wording::Wording(const HangSnapshot& snapshot, Views views)
    : snapshot_(snapshot), live_(views.live), recorded_(views.recorded) {
  for (const HangSnapshot::Thread& thread : snapshot.threads) {
    std::vector<Frame>& frames = backtraces_[thread.host.number];
    std::vector<Symbolizer::SourceFrame>& python = python_[thread.host.number];
    if (live_ != nullptr) {
      frames = live_->backtrace(thread.host.tid);
      python = live_->pythonFramesOf(thread.host.tid);
    }
    if (recorded_ != nullptr && std::ranges::all_of(frames, &Frame::isSystemCode)) {
      frames = recorded_->backtrace(thread.terms.recordedTid);
      python = recorded_->pythonFramesOf(thread.terms.recordedTid);
    }
    if (thread.host.object != 0) hostObjects_.try_emplace(thread.host.object, hostObjects_.size());
  }
}

std::string Wording::thread(std::uint32_t number) const {
  const auto named = snapshot_.threadNames.find(number);
  return named != snapshot_.threadNames.end() ? named->second : fmt::format("thread {}", number);
}

std::string Wording::whenAndWhere(const CallSite& site) const {
  const std::string text = site.event != CallSite::kNoEvent ? fmt::format("event {}", site.event)
                                                            : fmt::format("call {}", site.call);
  return text + placeAfter(", from ", site.caller) + placeAfter(", through the tool's ", site.passedOnAt);
}

std::string Wording::site(const CallSite& site) const {
  return fmt::format("by the {} in {} on {} ({})", nameOf(site.origin), describe(site.function).name,
                     thread(site.thread), whenAndWhere(site));
}

std::string Wording::placeAfter(const char* prefix, Word address) const {
  if (live_ == nullptr || address == 0) return {};
  const Frame frame = live_->frameAt(address);
  return frame.isOurs() ? "" : prefix + frame.brief();
}

Frame Wording::frameOf(const CallSite& site) const {
  const ProcessView* view = site.span && recorded_ != nullptr ? recorded_ : live_;
  const Word address = site.span ? site.span.site : site.caller;
  const Frame frame = view != nullptr && address != 0 ? view->frameAt(address) : Frame();
  return frame.isOurs() ? Frame() : frame;
}

std::string Wording::briefCall(const HangSnapshot::Thread& thread) const {
  std::string text = "is in the runtime";
  if (thread.call) {
    text =
        fmt::format("{} {}", thread.polls ? "keeps calling" : "is in", describe(thread.call.function).name);
    if (thread.call.origin == Origin::Tool) text += ", for the tool" + placeOf(thread.call);
  }
  if (thread.outer) text += fmt::format(", inside {}", describe(thread.outer.function).name);
  return text;
}

std::string Wording::call(const HangSnapshot::Thread& thread) const {
  const auto nameOfCall = [](const CallSite& site) { return std::string(describe(site.function).name); };
  std::string text = "it is in the runtime";
  if (thread.call) {
    text = fmt::format("{} {}, {}", thread.polls ? "it keeps calling" : "it is in",
                       thread.callText.empty() ? nameOfCall(thread.call) : thread.callText,
                       whenAndWhere(thread.call));
  }
  if (thread.outer)
    text += fmt::format(", inside the {}'s {}", nameOf(thread.outer.origin), nameOfCall(thread.outer));
  return text;
}

std::string Wording::hostObject(const HostThread& thread) const {
  const char* kind = "futex";
  switch (thread.wait) {
    case HostWait::Mutex: kind = "mutex"; break;
    case HostWait::ReadWriteLock: kind = "rwlock"; break;
    case HostWait::Once: kind = "once"; break;
    case HostWait::Condition: kind = "condition"; break;
    case HostWait::Semaphore: kind = "semaphore"; break;
    case HostWait::Barrier: kind = "barrier"; break;
    default: break;
  }
  std::string variable = recorded_ != nullptr ? recorded_->variableAt(thread.object) : "";
  if (variable.empty() && live_ != nullptr) variable = live_->variableAt(thread.object);
  if (variable == ProcessView::kInterpreterLock) return variable;
  if (variable == "_rtld_global" || variable == "_rtld_local") return "the dynamic loader's lock";
  const auto number = hostObjects_.find(thread.object);
  const std::string name = fmt::format("{}#{}", kind, number != hostObjects_.end() ? number->second : 0);
  // gcc numbers the static variables of C functions.
  return variable.empty()
             ? name
             : fmt::format("{} ({})", name, withoutSignature(variable.substr(0, variable.find('.'))));
}

std::optional<Frame> Wording::waitingFrame(const HangSnapshot::Thread& thread) const {
  const std::vector<Frame>& frames = backtrace(thread.host.number);
  const auto own = std::ranges::find_if_not(frames, &Frame::isSystemCode);
  if (own != frames.end()) return *own;
  if (live_ == nullptr || thread.host.caller == 0) return std::nullopt;
  return live_->frameAt(thread.host.caller);
}

std::string Wording::placeOfWait(const HangSnapshot::Thread& thread) const {
  const std::optional<Frame> frame = waitingFrame(thread);
  return frame && !frame->isOurs() ? ", in " + frame->brief() : "";
}

Origin Wording::originOfWait(const HangSnapshot::Thread& thread) const {
  const std::optional<Frame> frame = waitingFrame(thread);
  const Word address = frame                     ? frame->address
                       : thread.host.caller != 0 ? thread.host.caller
                                                 : thread.host.start;
  const auto startsOrEndsTool = [](const Frame& one) {
    return one.function == "OnLoad" || one.function == "OnUnload";
  };
  if (std::ranges::any_of(backtrace(thread.host.number), startsOrEndsTool)) return Origin::Tool;
  // A tool that only passes the program's call on is not the one that waits.
  if (thread.call && !thread.inTool) return thread.origin;
  return thread.inTool || isToolCode(address) ? Origin::Tool : thread.origin;
}

bool Wording::isRuntimes(const HangSnapshot::Thread& thread) const {
  const std::vector<Frame>& frames = backtrace(thread.host.number);
  const auto outermost =
      std::ranges::find_if_not(frames.rbegin(), frames.rend(), isLanguageModule, &Frame::module);
  return !thread.handler && outermost != frames.rend() &&
         (isSystemModule(outermost->module) || isHipModule(outermost->module));
}

bool Wording::waitsInCallbackOfTool(const HangSnapshot::Thread& thread) const {
  const std::vector<Frame>& frames = backtrace(thread.host.number);
  const auto outermost =
      std::ranges::find_if_not(frames.rbegin(), frames.rend(), isLanguageModule, &Frame::module);
  const std::optional<Frame> waiting = waitingFrame(thread);
  return thread.host.object != 0 && !thread.host.timed && waiting && outermost != frames.rend() &&
         isToolCode(outermost->address) && waiting->module != outermost->module;
}

bool Wording::isToolCode(Word address) const {
  return std::ranges::any_of(snapshot_.toolCode,
                             [&](const auto& code) { return address - code.first < code.second; });
}

bool Wording::isOutsideTools(const HangSnapshot::Thread& thread) const {
  const std::vector<Frame>& frames = backtrace(thread.host.number);
  return !frames.empty() &&
         std::ranges::none_of(frames, [&](const Frame& frame) { return isToolCode(frame.address); });
}

}  // namespace hsareplay::diagnosis
