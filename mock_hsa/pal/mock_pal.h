// A PAL with no driver beneath it. Any of its calls can be made to fail or to be late, and a call in the
// wrong order throws std::logic_error.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "mock_hsa/pal/gpu.h"

namespace hsareplay::pal {

class MockQueue final : public Queue {
 public:
  MockQueue(Gpu& gpu, PalFaults& faults) : gpu_(gpu), faults_(faults) {}

  // A queue cycles through eight command buffers.
  std::uint32_t commandBuffer() override { return static_cast<std::uint32_t>(submits_ % 8); }
  void insertMarker(std::span<const std::uint32_t> words) override {
    add({Command::Marker, {words.begin(), words.end()}});
  }
  void dispatch(Word waves) override { add({.kind = Command::Dispatch, .waves = waves}); }
  void barrier() override { add({Command::Barrier}); }
  Result submit(Word& fence) override;
  Result fenceStatus(Word fence) override;

  // MockSession uses these three.
  void add(Command command) { commands_.push_back(std::move(command)); }
  void run();
  bool isEmpty() const { return commands_.empty(); }

 private:
  Gpu& gpu_;
  PalFaults& faults_;
  std::vector<Command> commands_;
  Word submits_ = 0;
};

// Every queue that is passed to it must be a MockQueue.
class MockSession final : public Session {
 public:
  MockSession(Gpu& gpu, PalFaults& faults) : gpu_(gpu), faults_(faults) {}

  Result initialize() override { return faults_.block(Call::Initialize); }
  Result registerQueue(Queue& queue, Word id) override;
  void unregisterQueue(Queue& queue) override { queues_.erase(&queue); }
  Result registerCode(const CodeObject& code) override;
  Result countInstances(std::uint32_t block, std::uint32_t& count) override;
  Result begin() override { return advance(Call::Begin, Phase::Reset); }
  Result sampleClocks() override;
  Result timedSubmit(Queue& queue, Word command) override;
  Result beginSample(Queue& queue, const SampleConfig& config) override;
  Result endSample(Queue& queue) override;
  Result end(Queue& /*queue*/) override { return advance(Call::End, Phase::Sampled); }
  Result results(Buffer& file) override;
  void reset() override;

  bool isReset() const { return phase_ == Phase::Reset && !gpu_.isTracing(); }
  std::size_t registeredQueues() const { return queues_.size(); }
  // Whether the last results lack their end, for want of memory.
  bool overflowed() const { return overflowed_; }

 private:
  enum class Phase : std::uint8_t { Reset, Begun, Sampling, Sampled, Ended };

  Result advance(Call call, Phase from);
  Word cpuTicks() const { return gpu_.cycle(); }

  Gpu& gpu_;
  PalFaults& faults_;
  Phase phase_ = Phase::Reset;
  std::map<Queue*, Word> queues_;
  Queue* sampling_ = nullptr;
  SampleConfig config_;
  rgp::RgpFile file_;
  bool overflowed_ = false;
};

// Also has the profiler's end of the connection. Any thread may call setPaused().
class MockServer final : public Server {
 public:
  struct Tool {
    // Returns whether the file was saved.
    std::function<bool(Bytes file)> receive;
    std::function<void(const std::string& reason)> onAbort;
  };

  MockServer(PalFaults& faults, Tool tool) : faults_(faults), tool_(std::move(tool)) {}

  void request(TraceParameters parameters);
  void requestAbort() { wantsAbort_ = isTracing_; }
  void setPaused(bool paused);
  bool isBusy() const { return request_ || isTracing_; }

  void disableTraces(const std::string& reason) override;
  void waitWhilePaused() override;
  bool hasRequest() override { return request_ && faults_.poll(Call::Request) == Result::Success; }
  Result parameters(TraceParameters& parameters) override;
  Result beginTrace() override;
  bool wantsAbort() override { return faults_.block(Call::Abort) == Result::Failed || wantsAbort_; }
  Result write(Bytes file) override;
  Result endTrace() override;
  void abortTrace(const std::string& reason) override;

 private:
  PalFaults& faults_;
  const Tool tool_;
  std::optional<TraceParameters> request_;
  bool isDisabled_ = false;
  bool isTracing_ = false;
  bool wantsAbort_ = false;
  Buffer received_;
  std::mutex mutex_;
  std::condition_variable resumed_;
  bool isPaused_ = false;
};

}  // namespace hsareplay::pal
