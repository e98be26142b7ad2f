#include "capture/recorder/hang_watch.h"

#include "os/process/thread_status.h"
#include "trace/state/summary.h"

namespace hsareplay::capture {
namespace {

using trace::Kind;

constexpr Nanoseconds kCheckInterval = 100'000'000;
// Stacks are taken after one second, and then whenever the silence has doubled, but at least this often.
constexpr Nanoseconds kLongestStackInterval = 16 * kSecond;
// A job that has got over this many silences has them regularly, and its first stacks wait twice as long.
constexpr Word kUsualSilences = 8;
// An idle job needs sweeps only round each taking of stacks, once it has been silent for this long.
constexpr Nanoseconds kSweptSilence = 10 * kSecond;
constexpr Nanoseconds kFirstSweeps = 5 * kCheckInterval;
constexpr Nanoseconds kLongestInspection = 30 * kSecond;

}  // namespace

void HangWatch::observeSpan(const trace::Event& event) {
  // Generated code can have any number of them.
  constexpr std::size_t kMostSites = 1 << 14;
  const Span span = event.kind == Kind::SpanEnter ? trace::spanOf(event) : Span();
  threads_[event.thread].span = span;
  const Word site = span.site;
  if (site == 0 || std::exchange(lastSite_, site) == site || options_.pid == 0) return;
  if (sites_.size() < kMostSites && sites_.insert(site).second) inspector_.describe(site);
}

void HangWatch::observe(const trace::Event& event) {
  if (trace::isSpan(event.kind)) return observeSpan(event);
  if (trace::TraceState::changesObjects(event)) {
    try {
      state_.observe(nesting_.see(event, trace::EventId{++events_}));
    } catch (const Error&) {
      // Calls that do not nest must not end the recording.
      nesting_ = {};
    }
  }
  const bool isProgress = meter_.observe(event, state_);
  progressed_ = progressed_ || isProgress;
  hasSweep_ = (hasSweep_ && !isProgress) || event.kind == Kind::Sweep;
  Thread& thread = threads_[event.thread];
  if (event.kind == Kind::Enter && event.origin == trace::Origin::Program) thread.isProgram = true;
  if (thread.span.is(SpanRole::Callback) && event.kind == Kind::Enter &&
      describe(event.function).registersHandler())
    queuedCallbacks_.insert(event.words[describe(event.function).callbackParam]);
  if (event.kind == Kind::CallbackEnter) queuedCallbacks_.erase(event.words[0]);
  if (event.function == FunctionId::hsa_shut_down) thread.shutsDown = event.kind == Kind::Enter;
  if (event.kind == Kind::Repeat) thread.polledInSilence = silences_;
  if (isOneOf<Kind::CallbackEnter, Kind::CallbackReturn>(event.kind) &&
      describe(event.function).registersHandler()) {
    thread.runsHandlers = true;
    thread.isInHandler = event.kind == Kind::CallbackEnter;
  }
  if (const auto* start = trace::factOf<fb::ThreadStart>(event))
    thread.tid = static_cast<std::int32_t>(start->tid());
  if (trace::factOf<fb::ThreadEnd>(event) != nullptr) threads_.erase(event.thread);
}

void HangWatch::beginSilence() {
  ++silences_;
  silencesWithStacks_ += std::exchange(hasStacks_, false) ? 1 : 0;
  silence_ = asleepFor_ = sweptInVain_ = 0;
  sleeps_ = isDeadEnd_ = mayGoOn_ = false;
  nextCheck_ = kCheckInterval;
  // Taking them lasts one such interval.
  nextStacks_ = (silencesWithStacks_ < kUsualSilences ? 1 : 2) * kSecond - kCheckInterval;
}

KnownThreads HangWatch::knownThreads() const {
  KnownThreads known;
  known.hasQueuedCallback = !queuedCallbacks_.empty();
  bool isHandlerRunning = false;
  for (const auto& [id, thread] : threads_) isHandlerRunning = isHandlerRunning || thread.isInHandler;
  for (const auto& [id, thread] : threads_) {
    if (thread.isProgram && !thread.runsHandlers) known.programs.insert(thread.tid);
    if (thread.polledInSilence == silences_) known.polling.insert(thread.tid);
    const bool waitsInHip = thread.span.is(SpanRole::Wait) || thread.span.is(SpanRole::DestroyStream);
    if (thread.span && thread.span.function()->hasExit() && !waitsInHip)
      known.workingInHip.insert(thread.tid);
    if ((waitsInHip && known.hasQueuedCallback) || (thread.shutsDown && isHandlerRunning))
      known.awaitingCallback.insert(thread.tid);
    if (thread.runsHandlers) known.handlerThreads.insert(thread.tid);
    if (thread.isInHandler) known.inCallback.insert(thread.tid);
  }
  return known;
}

// Whether the program's threads all sleep until another wakes them.
bool HangWatch::programSleeps() {
  const std::string process = std::to_string(options_.pid);
  const std::set<std::int32_t> ranBefore = std::exchange(running_, {});
  const kernel::ThreadStatus main = kernel::statusOf(options_.pid, process);
  if (!main.waitsForThread()) return false;
  const KnownThreads known = knownThreads();
  bool sleeps = true;
  for (const std::int32_t tid : kernel::threadIds(process)) {
    const kernel::ThreadStatus status = kernel::statusOf(tid, process);
    if (status.runs) running_.insert(tid);
    // Runtimes have threads that wake now and then. One that is found running twice is at work.
    if (known.programs.contains(tid) ? !status.waitsForThread() : status.runs && ranBefore.contains(tid))
      sleeps = false;
  }
  return sleeps;
}

Nanoseconds HangWatch::stuckFor() const {
  // That the threads which call HSA all sleep is only a suspicion, as long as stacks can still be expected.
  if (sleeps_ && options_.takesStacks && !hasStacks_ && silence_ < kLongestInspection) return 0;
  const Nanoseconds swept = meter_.withoutProgress();
  // A diagnosis needs samples, which begin when a dead end is found.
  if (isDeadEnd_ && swept == 0 && silence_ < deadEndSince_ + kFirstSweeps) return 0;
  return std::max({swept - std::min(swept, sweptInVain_), asleepFor_, isDeadEnd_ ? silence_ : 0});
}

bool HangWatch::wantsSweeps() const {
  // The first sweep finds old changes, and so begins the silence anew. That must not come after the stacks.
  if (!hasSweep_ && silence_ >= kCheckInterval) return true;
  const bool isWorthIt =
      options_.timeout != 0 || silence_ < kSweptSilence || silence_ + 3 * kCheckInterval > nextStacks_;
  // Without a timeout, the job may be killed at any moment, and its report should name unfinished work.
  return (sleeps_ || isDeadEnd_ || (options_.timeout == 0 && hasStacks_)) && isWorthIt;
}

Buffer HangWatch::packStacks(fb::StacksT stacks) const {
  stacks.silence = silence_;
  stacks.stuck = isDeadEnd_ || isEnding_;
  return trace::packDetail(stacks);
}

void HangWatch::judgeBy(const fb::StacksT& stacks) {
  mayGoOn_ = !stacks.stuck && !stacks.threads.empty();
  if (mayGoOn_ && (sleeps_ || isDeadEnd_)) {
    sweptInVain_ = meter_.withoutProgress();
    sleeps_ = false;
    asleepFor_ = 0;
  }
  if (!std::exchange(isDeadEnd_, stacks.stuck)) deadEndSince_ = silence_;
}

std::vector<Buffer> HangWatch::collect() {
  Inspector::Findings findings = inspector_.collect();
  if (findings.silence != silences_ || progressed_) return std::move(findings.places);
  // A job that was suspended has not been silent.
  if (findings.wasStopped && !isEnding_) beginSilence();
  if (findings.stacks && (!findings.stacks->threads.empty() || !findings.stacks->problem.empty())) {
    hasStacks_ = true;
    if (!isEnding_) judgeBy(*findings.stacks);
    findings.places.push_back(packStacks(std::move(*findings.stacks)));
  }
  return std::move(findings.places);
}

std::vector<Buffer> HangWatch::look() {
  const Nanoseconds now = kernel::readClock(CLOCK_MONOTONIC);
  // A longer gap means that the recorder was stopped or starved, and the job probably with it.
  const Nanoseconds passed =
      std::min(now - std::exchange(lastLook_, now), trace::ProgressMeter::kLongestSweepGap);
  silence_ += passed;
  asleepFor_ += sleeps_ ? passed : 0;
  if (std::exchange(progressed_, false)) beginSilence();
  if (options_.pid == 0) return {};
  if (silence_ >= nextCheck_) {
    nextCheck_ = silence_ +
                 (options_.timeout != 0 ? kCheckInterval : std::clamp(silence_ / 8, kCheckInterval, kSecond));
    sleeps_ = !mayGoOn_ && programSleeps();
    if (!sleeps_) asleepFor_ = 0;
  }
  if (options_.takesStacks && silence_ >= nextStacks_) {
    const Nanoseconds longest =
        options_.timeout != 0 ? std::min(options_.timeout, kLongestStackInterval) : kLongestStackInterval;
    nextStacks_ = silence_ + std::max(kSecond, std::min(silence_, longest));
    inspector_.takeStacks(silences_, knownThreads());
  }
  return collect();
}

void HangWatch::prepareEnding() {
  isEnding_ = stuckFor() >= trace::Summary::kStuckAfter;
  if (isEnding_ && options_.takesStacks && options_.pid != 0)
    inspector_.takeStacks(silences_, knownThreads());
}

std::vector<Buffer> HangWatch::finish() {
  inspector_.awaitIdle(std::chrono::nanoseconds(isEnding_ ? kLongestInspection : 3 * kSecond));
  std::vector<Buffer> details = collect();
  if (!progressed_ && (hasStacks_ || isEnding_)) details.push_back(packStacks({}));
  return details;
}

}  // namespace hsareplay::capture
