// The capture manager: it takes an RGP capture when the tool asks for one, as a driver does.
//
//     Idle -> Preparing -> Running -> WaitingForSqtt -> WaitingForResults -> Idle
//
// The steps are, in order: a request; enough dispatches; a full window, an idle period, the trace queue's
// removal or finish(); the end of the thread trace (SQTT); and the file's transfer.
//
// From every other state, a failure, a timeout or the tool's abort leads back to Idle. Nothing waits for a
// dispatch to come but the first two steps.
//
// A thread trace has to start and stop on one queue, the trace queue. Those commands are submitted there at
// once, whichever queue is dispatching, so the window is exact and an idle trace queue holds nothing up.
#pragma once

#include <array>
#include <functional>
#include <set>
#include <vector>

#include "mock_hsa/pal/pal.h"
#include "rocm/rgp/markers.h"

namespace hsareplay::agents {

// For one thread at a time. It owns nothing of PAL's, which must outlive it.
class RgpCapture {
 public:
  enum class State : std::uint8_t { Idle, Preparing, Running, WaitingForSqtt, WaitingForResults };

  struct Limits {
    Word dispatches = 10'000;             // Of a request that names no number.
    Nanoseconds idle = 10'000'000'000;    // A running capture ends after so long without a dispatch.
    Nanoseconds timeout = 5'000'000'000;  // For the GPU and the profiler, in each waiting state.
  };
  struct Dispatch {
    std::string_view kernel;  // Its symbol.
    Word codeHash = 0;
    std::array<std::uint32_t, 3> groups{};
    Word waves = 0;
  };

  // `warn` is told of what makes a capture less than was asked for.
  RgpCapture(pal::Session& session, pal::Server& server, pal::Clock& clock, Limits limits,
             std::function<void(const std::string&)> warn);
  RgpCapture(const RgpCapture&) = delete;
  RgpCapture& operator=(const RgpCapture&) = delete;
  ~RgpCapture();

  State state() const { return state_; }

  void addQueue(pal::Queue& queue, Word id);
  // For the trace queue, this waits for the capture to end.
  void removeQueue(pal::Queue& queue);
  void addCode(const pal::CodeObject& code);

  void dispatch(pal::Queue& queue, const Dispatch& dispatch);
  void barrier(pal::Queue& queue, rgp::BarrierReason reason, std::uint32_t operations);

  // Takes the steps that are due, without waiting.
  void poll();
  // Ends a capture with what it has, and returns when the state is Idle.
  void finish();

 private:
  // Thrown by a step.
  struct Failure {
    std::string reason;
  };

  template <class Steps>
  void attempt(Steps steps);
  static void require(pal::Result result, const char* call);
  bool isReady(pal::Result result, const char* call);
  void enter(State state);

  void prepare(pal::Queue& queue);
  void expandCounters(const std::vector<pal::CounterId>& asked);
  void start();
  void mark(pal::Queue& queue, const Dispatch& dispatch);
  void submit(pal::Queue& queue);
  void stop();
  void advance();
  void collect();
  void abort(const std::string& reason);
  void becomeIdle();

  pal::Session& session_;
  pal::Server& server_;
  pal::Clock& clock_;
  const Limits limits_;
  const std::function<void(const std::string&)> warn_;
  const bool isEnabled_;
  std::set<pal::Queue*> timedQueues_;
  Word commands_ = 0;
  Word dispatches_ = 0;
  // A capture without a last dispatch that ends for being idle lacks nothing, unless another one comes.
  std::string warningAtNextDispatch_;

  State state_ = State::Idle;
  // All that belongs to one capture.
  struct Current {
    pal::Queue* traceQueue = nullptr;
    pal::SampleConfig config{};
    Word toPrepare = 0;
    Word window = 0;
    bool windowWasGiven = false;
    std::uint32_t captured = 0;
    Word fence = 0;  // 0 once it has passed.
    Nanoseconds since = 0;
    Buffer file{};
  } current_;
};

}  // namespace hsareplay::agents
