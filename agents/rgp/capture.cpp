#include "agents/rgp/capture.h"

#include <fmt/core.h>

#include <utility>

namespace hsareplay::agents {
namespace {

using pal::Result;
using rgp::Marker;

constexpr Nanoseconds kPollInterval = 1'000'000;

Word bytesIn(std::uint32_t megabytes) {
  constexpr Word kDefaultMegabytes = 128;
  return (megabytes != 0 ? megabytes : kDefaultMegabytes) << 20;
}

}  // namespace

RgpCapture::RgpCapture(pal::Session& session, pal::Server& server, pal::Clock& clock, Limits limits,
                       std::function<void(const std::string&)> warn)
    : session_(session),
      server_(server),
      clock_(clock),
      limits_(limits),
      warn_(std::move(warn)),
      isEnabled_(session.initialize() == Result::Success) {
  if (!isEnabled_) server_.disableTraces("PAL's initialize failed");
}

RgpCapture::~RgpCapture() {
  if (state_ != State::Idle) abort("the device is going away");
  for (pal::Queue* queue : timedQueues_) session_.unregisterQueue(*queue);
}

template <class Steps>
void RgpCapture::attempt(Steps steps) {
  try {
    steps();
  } catch (const Failure& failure) {
    abort(failure.reason);
  }
}

void RgpCapture::require(Result result, const char* call) {
  if (result != Result::Success) throw Failure{fmt::format("PAL's {} failed", call)};
}

bool RgpCapture::isReady(Result result, const char* call) {
  if (result != Result::NotReady) return require(result, call), true;
  if (clock_.now() - current_.since >= limits_.timeout)
    throw Failure{fmt::format("PAL's {} timed out", call)};
  return false;
}

void RgpCapture::enter(State state) {
  state_ = state;
  current_.since = clock_.now();
}

void RgpCapture::addQueue(pal::Queue& queue, Word id) {
  if (!isEnabled_) return;
  if (session_.registerQueue(queue, id) == Result::Success) {
    timedQueues_.insert(&queue);
  } else {
    warn_(fmt::format("PAL's register-queue failed, so queue {} is not timed", id));
  }
}

void RgpCapture::removeQueue(pal::Queue& queue) {
  if (&queue == current_.traceQueue && state_ != State::Preparing) finish();
  if (&queue == current_.traceQueue) current_.traceQueue = nullptr;
  if (timedQueues_.erase(&queue) > 0) session_.unregisterQueue(queue);
}

void RgpCapture::addCode(const pal::CodeObject& code) {
  if (isEnabled_ && session_.registerCode(code) != Result::Success)
    warn_("PAL's register-code failed, so a code object is missing");
}

void RgpCapture::expandCounters(const std::vector<pal::CounterId>& asked) {
  for (const auto& [block, instance, event] : asked) {
    std::uint32_t count = 0;
    require(session_.countInstances(block, count), "count-instances");
    const bool isAll = instance == pal::CounterId::kAllInstances;
    if (count == 0 || (!isAll && instance >= count))
      throw Failure{fmt::format("this GPU has {} instances of the counter block {}", count, block)};
    for (std::uint32_t i = isAll ? 0 : instance; i < (isAll ? count : instance + 1); ++i)
      current_.config.counters.push_back({block, i, event});
  }
}

void RgpCapture::prepare(pal::Queue& queue) {
  pal::TraceParameters asked;
  require(server_.parameters(asked), "parameters");
  current_ = {.traceQueue = &queue,
              .config = {.bytesPerEngine = bytesIn(asked.megabytesPerEngine),
                         .engineMask = asked.engineMask,
                         .wantsInstructions = asked.wantsInstructions,
                         .counterInterval = asked.counterInterval,
                         .counterBytes = bytesIn(asked.counterMegabytes)},
              .toPrepare = asked.preparation,
              .window = asked.dispatches != 0 ? asked.dispatches : limits_.dispatches,
              .windowWasGiven = asked.dispatches != 0};
  expandCounters(asked.counters);
  require(server_.beginTrace(), "begin-trace");
  require(session_.begin(), "begin");
  enter(State::Preparing);
}

void RgpCapture::start() {
  current_.config.firstDispatch = dispatches_;
  require(session_.beginSample(*current_.traceQueue, current_.config), "begin-sample");
  enter(State::Running);
  require(current_.traceQueue->submit(current_.fence), "submit");
}

void RgpCapture::mark(pal::Queue& queue, const Dispatch& dispatch) {
  const std::uint32_t buffer = queue.commandBuffer();
  queue.insertMarker(Marker::bind(buffer, dispatch.codeHash).words);
  queue.insertMarker(Marker::userEvent(Marker::UserType::ObjectName, dispatch.kernel).words);
  queue.insertMarker(
      Marker::dispatch(buffer, current_.captured++, rgp::eventTypeOf(dispatch.kernel), dispatch.groups)
          .words);
  current_.since = clock_.now();
}

// If the timed submit fails, the work is submitted without times.
void RgpCapture::submit(pal::Queue& queue) {
  const bool isTimed =
      (state_ == State::Preparing || state_ == State::Running) && timedQueues_.contains(&queue);
  ++commands_;
  if (isTimed && session_.timedSubmit(queue, commands_) == Result::Success) return;
  Word fence = 0;
  if (queue.submit(fence) != Result::Success && state_ == State::Running) abort("PAL's submit failed");
}

void RgpCapture::dispatch(pal::Queue& queue, const Dispatch& dispatch) {
  server_.waitWhilePaused();
  poll();
  if (!warningAtNextDispatch_.empty()) warn_(std::exchange(warningAtNextDispatch_, {}));
  ++dispatches_;
  attempt([&] {
    if (state_ == State::Idle && isEnabled_ && server_.hasRequest()) prepare(queue);
    if (state_ != State::Preparing) return;
    if (current_.traceQueue == nullptr) current_.traceQueue = &queue;
    require(session_.sampleClocks(), "sample-clocks");
    if (current_.toPrepare-- == 0) start();
  });
  if (state_ == State::Running) mark(queue, dispatch);
  queue.dispatch(dispatch.waves);
  submit(queue);
  if (state_ != State::Running || current_.captured < current_.window) return;
  if (!current_.windowWasGiven) warn_(fmt::format("it ends at its limit of {} dispatches", current_.window));
  attempt([&] { stop(); });
  poll();
}

void RgpCapture::barrier(pal::Queue& queue, rgp::BarrierReason reason, std::uint32_t operations) {
  if (state_ == State::Running) queue.insertMarker(Marker::barrierStart(queue.commandBuffer(), reason).words);
  queue.barrier();
  if (state_ == State::Running)
    queue.insertMarker(Marker::barrierEnd(queue.commandBuffer(), operations).words);
  submit(queue);
}

void RgpCapture::stop() {
  enter(State::WaitingForSqtt);
  require(session_.endSample(*current_.traceQueue), "end-sample");
  require(current_.traceQueue->submit(current_.fence), "submit");
}

void RgpCapture::advance() {
  if (server_.wantsAbort()) throw Failure{"the tool aborted it"};
  if (state_ == State::Running && clock_.now() - current_.since >= limits_.idle) {
    std::string ending = fmt::format("it ends after {} dispatches, as no other has come for {:g} s",
                                     current_.captured, static_cast<double>(limits_.idle) / 1e9);
    if (current_.windowWasGiven) {
      warn_(ending);
    } else {
      warningAtNextDispatch_ = std::move(ending);
    }
    stop();
  }
  if (state_ == State::WaitingForSqtt && isReady(current_.traceQueue->fenceStatus(current_.fence), "fence")) {
    require(session_.end(*current_.traceQueue), "end");
    require(current_.traceQueue->submit(current_.fence), "submit");
    enter(State::WaitingForResults);
  }
  if (state_ == State::WaitingForResults) collect();
}

// What has been transferred of a file cannot be taken back, so a transfer that fails is not tried again.
void RgpCapture::collect() {
  if (current_.fence != 0 && !isReady(current_.traceQueue->fenceStatus(current_.fence), "fence")) return;
  current_.fence = 0;
  if (current_.file.empty() && !isReady(session_.results(current_.file), "results")) return;
  if (!isReady(server_.write(current_.file), "write")) return;
  require(server_.endTrace(), "end-trace");
  becomeIdle();
}

void RgpCapture::poll() {
  if (state_ != State::Idle) attempt([&] { advance(); });
}

void RgpCapture::finish() {
  if (state_ == State::Preparing) abort("its first dispatch never came");
  if (state_ == State::Running && current_.windowWasGiven)
    warn_(fmt::format("it ends after {} of {} dispatches", current_.captured, current_.window));
  if (state_ == State::Running) attempt([&] { stop(); });
  for (poll(); state_ != State::Idle; poll()) clock_.sleep(kPollInterval);
}

void RgpCapture::abort(const std::string& reason) {
  // The hardware must not go on tracing into memory that the session gives back.
  if (state_ == State::Running && session_.endSample(*current_.traceQueue) == Result::Success)
    current_.traceQueue->submit(current_.fence);
  server_.abortTrace(reason);
  becomeIdle();
}

void RgpCapture::becomeIdle() {
  session_.reset();
  state_ = State::Idle;
  current_ = {};
}

}  // namespace hsareplay::agents
