#include "mock_hsa/runtime/context.h"

namespace hsareplay::mock {
namespace {

// Far more packets, or reuses of a signal, than a tool needs for one step of the program's.
constexpr Word kMostIdleActivity = 20'000;

}  // namespace

void Context::setScript(protocol::Script script) {
  script_ = std::move(script);
  faults_.reset(script_, *counters_);
}

void Context::countInto(protocol::RunCounters& counters) {
  counters_ = &counters;
  faults_.reset(script_, counters);
}

void Context::reportViolation(protocol::Violation violation) {
  if (violation_) return;
  std::erase_if(violation.steps, [](const protocol::Violation::Step& step) { return !step.site; });
  violation_ = std::move(violation);
  if (onViolation) onViolation(*violation_);
  interrupt();
}

void Context::noteIdleActivity() {
  if (idleActivity_++ == 0) idleSince_ = scheduler_->now();
  if (idleActivity_ < kMostIdleActivity) return;
  // A tool may sample for as long as it likes, unless the program is waiting for something.
  const Nanoseconds halfway = idleSince_ + (scheduler_->now() - idleSince_) / 2;
  const bool programWaits = std::ranges::any_of(threads_, [&](const ThreadRecord& thread) {
    return (thread.call.origin == Origin::Program && !thread.awaited.empty()) ||
           std::ranges::any_of(thread.polls, [&](const ThreadRecord::Poll& poll) {
             return poll.site.origin == Origin::Program && poll.time >= halfway;
           });
  });
  idleActivity_ = 0;
  if (!programWaits || finiteKernels > 0) return;
  livelocked_ = true;
  if (onLivelock) onLivelock();
  interrupt();
}

void Context::awaitStall(bool hasNoRemedy) {
  supervisor_ = &scheduler_->currentThread();
  if (!interrupted_) {
    livelocked_ = false;
    scheduler_->awaitStall(hasNoRemedy);
  }
  supervisor_ = nullptr;
  interrupted_ = false;
}

void Context::interrupt() {
  interrupted_ = true;
  if (supervisor_ != nullptr) scheduler_->wake(*supervisor_);
}

}  // namespace hsareplay::mock
