#include "mock_hsa/pal/mock_pal.h"

#include <algorithm>
#include <array>
#include <ctime>

namespace hsareplay::pal {
namespace {

void requireOrder(bool condition, Call call) {
  if (!condition)
    throw std::logic_error("PAL's " + std::string(kCallNames[static_cast<int>(call)]) +
                           " is called out of turn");
}

MockQueue& mockOf(Queue& queue) { return dynamic_cast<MockQueue&>(queue); }

std::array<std::int32_t, 9> timeOfDay() {
  const std::time_t now = std::time(nullptr);
  std::tm t{};
  ::gmtime_r(&now, &t);
  return {t.tm_sec, t.tm_min, t.tm_hour, t.tm_mday, t.tm_mon, t.tm_year, t.tm_wday, t.tm_yday, 0};
}

}  // namespace

void MockQueue::run() {
  gpu_.run(std::exchange(commands_, {}));
  ++submits_;
}

Result MockQueue::submit(Word& fence) {
  const Result result = faults_.block(Call::Submit);
  if (result != Result::Success) commands_.clear();
  run();
  fence = submits_;
  return result;
}

Result MockQueue::fenceStatus(Word fence) {
  requireOrder(fence >= 1 && fence <= submits_, Call::Fence);
  return faults_.poll(Call::Fence);
}

Result MockSession::advance(Call call, Phase from) {
  requireOrder(phase_ == from, call);
  const Result result = faults_.block(call);
  if (result == Result::Success) phase_ = static_cast<Phase>(static_cast<int>(from) + 1);
  return result;
}

Result MockSession::registerQueue(Queue& queue, Word id) {
  requireOrder(!queues_.contains(&queue), Call::RegisterQueue);
  const Result result = faults_.block(Call::RegisterQueue);
  if (result == Result::Success) queues_[&queue] = id;
  return result;
}

Result MockSession::registerCode(const CodeObject& code) {
  if (faults_.block(Call::RegisterCode) != Result::Success) return Result::Failed;
  file_.loads.push_back({.base = code.base, .hash = {code.hash, code.hash}, .cpuTicks = cpuTicks()});
  if (std::ranges::count(file_.correlations, code.hash, &rgp::PsoCorrelation::apiHash) > 0)
    return Result::Success;
  file_.correlations.push_back({code.hash, {code.hash, code.hash}});
  file_.code.push_back(code.image);
  return Result::Success;
}

Result MockSession::countInstances(std::uint32_t block, std::uint32_t& count) {
  count = gpu_.instancesOf(block);
  return faults_.block(Call::CountInstances);
}

Result MockSession::sampleClocks() {
  requireOrder(phase_ != Phase::Reset, Call::SampleClocks);
  const Result result = faults_.block(Call::SampleClocks);
  if (result == Result::Success) file_.clocks.push_back({cpuTicks(), gpu_.cycle() / Gpu::kCyclesPerTick});
  return result;
}

Result MockSession::timedSubmit(Queue& queue, Word command) {
  requireOrder(phase_ != Phase::Reset && queues_.contains(&queue), Call::TimedSubmit);
  if (faults_.block(Call::TimedSubmit) != Result::Success) return Result::Failed;
  const Word id = queues_.at(&queue);
  const auto place = std::ranges::find(file_.queues, id, &rgp::TimedQueue::id) - file_.queues.begin();
  if (place == std::ssize(file_.queues)) file_.queues.push_back({id});
  rgp::QueueEvent submit{.queue = static_cast<rgp::U32>(place), .command = command, .cpuTicks = cpuTicks()};
  submit.gpuTicks[0] = gpu_.cycle() / Gpu::kCyclesPerTick;
  mockOf(queue).run();
  submit.gpuTicks[1] = gpu_.cycle() / Gpu::kCyclesPerTick;
  file_.submits.push_back(submit);
  return Result::Success;
}

Result MockSession::beginSample(Queue& queue, const SampleConfig& config) {
  const Result result = advance(Call::BeginSample, Phase::Begun);
  if (result != Result::Success) return result;
  config_ = config;
  sampling_ = &queue;
  mockOf(queue).add({Command::StartTrace});
  return result;
}

Result MockSession::endSample(Queue& queue) {
  requireOrder(&queue == sampling_, Call::EndSample);
  const Result result = advance(Call::EndSample, Phase::Sampling);
  if (result == Result::Success) mockOf(queue).add({Command::StopTrace});
  return result;
}

Result MockSession::results(Buffer& file) {
  requireOrder(phase_ == Phase::Ended && !gpu_.isTracing(), Call::Results);
  if (const Result result = faults_.poll(Call::Results); result != Result::Success) return result;
  rgp::RgpFile whole = file_;
  whole.header.time = timeOfDay();
  whole.cpu = {{"hsareplay"}, {"hsareplay's mock PAL"}, 0, 1'000'000'000, 1000, 1, 1, 0};
  overflowed_ = !gpu_.describe(whole, config_);
  std::optional<Buffer> bytes = whole.serialize();
  if (!bytes) return Result::Failed;
  file = *std::move(bytes);
  return Result::Success;
}

void MockSession::reset() {
  phase_ = Phase::Reset;
  sampling_ = nullptr;
  gpu_.reset();
  faults_.forgetPolls();
  file_.queues.clear();
  file_.submits.clear();
  file_.clocks.clear();
}

void MockServer::request(TraceParameters parameters) {
  if (!isDisabled_) request_ = std::move(parameters);
}

void MockServer::setPaused(bool paused) {
  const std::lock_guard lock(mutex_);
  isPaused_ = paused;
  resumed_.notify_all();
}

void MockServer::disableTraces(const std::string& reason) {
  isDisabled_ = true;
  request_.reset();
  tool_.onAbort(reason);
}

void MockServer::waitWhilePaused() {
  faults_.block(Call::Pause);
  std::unique_lock lock(mutex_);
  resumed_.wait(lock, [this] { return !isPaused_; });
}

Result MockServer::parameters(TraceParameters& parameters) {
  requireOrder(request_.has_value(), Call::Parameters);
  parameters = request_.value_or(TraceParameters{});
  return faults_.block(Call::Parameters);
}

Result MockServer::beginTrace() {
  requireOrder(request_ && !isTracing_, Call::BeginTrace);
  const Result result = faults_.block(Call::BeginTrace);
  isTracing_ = result == Result::Success;
  if (isTracing_) request_.reset();
  return result;
}

Result MockServer::write(Bytes file) {
  requireOrder(isTracing_, Call::Write);
  const Result result = faults_.poll(Call::Write);
  // A transfer breaks off in the middle.
  if (result != Result::NotReady)
    received_.insert(received_.end(), file.begin(),
                     file.begin() + std::ssize(file) / (result == Result::Failed ? 2 : 1));
  return result;
}

Result MockServer::endTrace() {
  requireOrder(isTracing_, Call::EndTrace);
  if (faults_.block(Call::EndTrace) != Result::Success || !tool_.receive(std::exchange(received_, {})))
    return Result::Failed;
  isTracing_ = wantsAbort_ = false;
  return Result::Success;
}

void MockServer::abortTrace(const std::string& reason) {
  requireOrder(isBusy(), Call::Abort);
  if (!std::exchange(isTracing_, false)) request_.reset();
  wantsAbort_ = false;
  received_.clear();
  tool_.onAbort(reason);
}

}  // namespace hsareplay::pal
