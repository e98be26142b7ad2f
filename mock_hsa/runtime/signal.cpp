#include "mock_hsa/runtime/signal.h"

#include <algorithm>
#include <memory>

namespace hsareplay::mock {
namespace {

class ThreadWatcher final : public SignalWatcher {
 public:
  explicit ThreadWatcher(Scheduler& scheduler) : scheduler_(scheduler), thread_(scheduler.currentThread()) {}
  void signalChanged() override { scheduler_.wake(thread_); }

 private:
  Scheduler& scheduler_;
  Task& thread_;
};

}  // namespace

void Watch::add(Signal& signal) {
  signal.watchers->push_back(&watcher_);
  signals_.push_back(&signal);
}

void Watch::clear() {
  for (Signal* signal : signals_) std::erase(*signal->watchers, &watcher_);
  signals_.clear();
}

bool Watch::needsPolling() const { return std::ranges::any_of(signals_, &Signal::exposed); }

Signals::Signals(Context& context)
    : context_(context), arena_(trace::Mapping::lazy(kCapacity * sizeof(Signal))) {
  require(static_cast<bool>(arena_), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
}

Signal& Signals::create(Value value, bool interrupts) {
  if (free_.empty()) {
    require(watchers_.size() < kCapacity, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    free_.push_back(std::construct_at(slots() + watchers_.size()));
    free_.back()->watchers = &watchers_.emplace_back();
  }
  Signal& signal = *free_.back();
  free_.pop_back();
  signal.abi = {};
  signal.abi.kind = AMD_SIGNAL_KIND_USER;
  signal.abi.value = value;
  signal.serial = context_.nextSerial();
  ++signal.generation;
  signal.alive = true;
  signal.interrupts = interrupts;
  signal.exposed = signal.copied = false;
  signal.doorbell = nullptr;
  // Whoever still watches the last signal at this address now sees this one, as on real hardware.
  signal.tellWatchers();
  return signal;
}

void Signals::destroy(Signal& signal) {
  signal.alive = false;
  free_.push_back(&signal);
  signal.tellWatchers();
}

Signal* Signals::memoryOf(Word handle) const {
  const Word offset = handle - toWord(slots());
  return offset < watchers_.size() * sizeof(Signal) && offset % sizeof(Signal) == 0
             ? toPointer<Signal>(handle)
             : nullptr;
}

Signal& Signals::get(Word handle) const {
  Signal* signal = memoryOf(handle);
  if (signal != nullptr && signal->alive) return *signal;
  throw Refusal{handle == 0 ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_ERROR_INVALID_SIGNAL};
}

void Signals::write(Signal& signal, Value value) {
  context_.note(Happening::SignalWrite, signal.serial, trace::asWord(value));
  if (signal.value() == value) return;
  __atomic_store_n(&signal.abi.value, value, __ATOMIC_RELEASE);
  signal.tellWatchers();
  context_.scheduler().progress();
}

void Signals::complete(Word handle, Word startTime) {
  Signal* signal = memoryOf(handle);
  if (signal == nullptr) return;
  signal->abi.start_ts = startTime;
  signal->abi.end_ts = std::max(context_.timestamp(), startTime + 1);
  write(*signal, trace::asSigned(trace::asWord(signal->value()) - 1));
}

Signals::Woken Signals::waitAny(std::span<const Expectation> expectations, Word timeout) {
  Scheduler& scheduler = context_.scheduler();
  const Nanoseconds deadline = timeout >= kForever / 4 ? kForever : scheduler.now() + timeout;
  ThreadWatcher watcher(scheduler);
  Watch watch(watcher);
  Backoff backoff;
  for (bool first = true;; first = false) {
    Value value = 0;
    for (std::size_t i = 0; i < expectations.size(); ++i) {
      value = expectations[i].signal->value();
      if (holds(expectations[i].condition, value, expectations[i].operand)) return {i, value};
    }
    if (scheduler.now() >= deadline) {
      watch.clear();
      scheduler.poll();
      return {std::nullopt, value};
    }
    if (first) {
      for (const Expectation& expectation : expectations) watch.add(*expectation.signal);
    }
    scheduler.block(watch.needsPolling() ? std::min(deadline, scheduler.now() + backoff.next()) : deadline);
  }
}

}  // namespace hsareplay::mock
