#include "capture/recorder/hang_watch.h"

#include "os/process/thread_status.h"
#include "trace/format/detail.h"

namespace hsareplay::capture {

using trace::Kind;

void HangWatch::observe(const trace::Event& event) {
  if (trace::TraceState::changesObjects(event)) {
    try {
      state_.observe(nesting_.see(event, trace::EventId{++events_}));
    } catch (const Error&) {
      // Calls that do not nest must not end the recording.
      nesting_ = {};
    }
  }
  progressed_ = meter_.observe(event, state_) || progressed_;
  Thread& thread = threads_[event.thread];
  if (event.kind == Kind::Enter && event.origin == trace::Origin::Program) thread.isProgram = true;
  if (event.kind == Kind::CallbackEnter && describe(event.function).registersHandler())
    thread.runsHandlers = true;
  if (const auto* start = trace::factOf<fb::ThreadStart>(event))
    thread.tid = static_cast<std::int32_t>(start->tid());
  if (trace::factOf<fb::ThreadEnd>(event) != nullptr) threads_.erase(event.thread);
}

bool HangWatch::look() {
  constexpr auto kInterval = std::chrono::milliseconds(100);
  const Clock::time_point now = Clock::now();
  if (std::exchange(progressed_, false)) {
    lastProgress_ = now;
    nextLook_ = now + kInterval;
    sleeps_ = false;
  }
  if (now < nextLook_) return sleeps_;
  nextLook_ = now + kInterval;

  std::set<std::int32_t> programs{pid_};
  for (const auto& [id, thread] : threads_) {
    if (thread.isProgram && !thread.runsHandlers) programs.insert(thread.tid);
  }
  const std::string process = std::to_string(pid_);
  const std::set<std::int32_t> ranBefore = std::exchange(running_, {});
  sleeps_ = true;
  for (const std::int32_t tid : kernel::threadIds(process)) {
    const kernel::ThreadStatus status = kernel::statusOf(tid, process);
    if (status.runs) running_.insert(tid);
    // Runtimes have threads that wake now and then. One that is found running twice is at work.
    if (programs.contains(tid) ? !status.waitsForThread() : status.runs && ranBefore.contains(tid))
      sleeps_ = false;
  }
  return sleeps_;
}

}  // namespace hsareplay::capture
