#include "mock_hsa/runtime/handler_thread.h"

namespace hsareplay::mock {

void HandlerThread::addHandler(const Expectation& expectation, hsa_amd_signal_handler handler,
                               void* argument) {
  Handler& added = handlers_.emplace_back(*this, expectation, handler, argument);
  added.place = std::prev(handlers_.end());
  added.watch.add(*expectation.signal);
  nominate(added);
  ensureStarted();
}

void HandlerThread::addFunction(std::function<void()> function) {
  functions_.push_back(std::move(function));
  wake();
  ensureStarted();
}

void HandlerThread::ensureStarted() {
  if (std::exchange(started_, true)) return;
  const Outside outside(context_.scheduler());
  thread_ = std::thread([this] { run(); });
}

void HandlerThread::nominate(Handler& handler) {
  if (!std::exchange(handler.nominated, true)) nominees_.push_back(&handler);
  wake();
}

void HandlerThread::wake() {
  if (sleeper_ != nullptr) context_.scheduler().wake(*sleeper_);
}

void HandlerThread::stop() {
  stopping_ = true;
  wake();
  if (!thread_.joinable()) return;
  const Outside outside(context_.scheduler());
  thread_.join();
}

void HandlerThread::run() {
  pthread_setname_np(pthread_self(), "hsa-handlers");
  Scheduler& scheduler = context_.scheduler();
  const Inside inside(scheduler);
  while (!stopping_) {
    // ROCr scans its handlers in an order that every removal shuffles, so any order can happen.
    const std::size_t pick = scheduler.choose(nominees_.size() + (functions_.empty() ? 0 : 1));
    if (pick < nominees_.size()) {
      std::swap(nominees_[pick], nominees_.back());
      Handler& handler = *nominees_.back();
      nominees_.pop_back();
      handler.nominated = false;
      consider(handler);
    } else if (!functions_.empty()) {
      const std::function<void()> function = std::move(functions_.front());
      functions_.pop_front();
      const Outside outside(scheduler);
      function();
    } else {
      sleeper_ = &scheduler.currentThread();
      scheduler.block(kForever);
      sleeper_ = nullptr;
    }
  }
}

void HandlerThread::consider(Handler& handler) {
  const auto& [signal, condition, operand] = handler.expectation;
  bool keep = signal->alive && signal->serial == handler.serial;
  if (keep) {
    const Value value = signal->value();
    if (!holds(condition, value, operand)) return;
    context_.note(Happening::Handler, handler.serial, trace::asWord(value));
    const Outside outside(context_.scheduler());
    keep = handler.function(value, handler.argument);
  }
  if (keep) {
    nominate(handler);
    context_.scheduler().poll();  // It may be asking to be called for ever.
    return;
  }
  if (handler.nominated) std::erase(nominees_, &handler);
  handlers_.erase(handler.place);
}

}  // namespace hsareplay::mock
