#include "mock_hsa/runtime/handler_thread.h"

#include <fmt/core.h>
#include <unistd.h>

namespace hsareplay::mock {

void HandlerThread::addHandler(const Expectation& expectation, hsa_amd_signal_handler handler,
                               void* argument) {
  Handler& added = handlers_.emplace_back(*this, expectation, handler, argument);
  added.place = std::prev(handlers_.end());
  added.registration = context_.site();
  withoutEvent_ += added.lacksEvent ? 1 : 0;
  onShareable_ += added.canBeShared ? 1 : 0;
  if (fallingAsleep_) return unseen_.push_back(&added);
  watch(added);
  ensureStarted();
}

void HandlerThread::watch(Handler& handler) {
  handler.watch.add(*handler.expectation.signal);
  markForCheck(handler);
}

void HandlerThread::addFunction(const CallSite& registration, std::function<void()> function) {
  functions_.push_back({registration, std::move(function)});
  if (sleeper_ != nullptr && !context_.faults().dropsWakeUp(protocol::Fault::kHandlers)) wake();
}

void HandlerThread::addDriverEvent(const CallSite& registration, std::function<void()> function) {
  driverEvents_.push_back({registration, std::move(function)});
  wake();
}

void HandlerThread::awaitTurn() {
  // The child of a fork has no handler thread, and must not wait for its parent's.
  if (startedIn_ != ::getpid() || stopping_) return;
  Scheduler& scheduler = context_.scheduler();
  ThreadRecord& record = context_.thread();
  record.needsHandlerThread = true;
  functions_.push_back({{}, [&scheduler, &record, &waiter = scheduler.currentThread()] {
                          const RuntimeLock locked(scheduler);
                          record.needsHandlerThread = false;
                          scheduler.wake(waiter);
                        }});
  wake();
  while (record.needsHandlerThread) scheduler.block(kForever);
}

void HandlerThread::ensureStarted() {
  if (startedIn_ != 0) return;
  startedIn_ = ::getpid();
  const RuntimeUnlock unlocked(context_.scheduler());
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(), "hsa-handlers");
}

void HandlerThread::markForCheck(Handler& handler) {
  if (!std::exchange(handler.needsCheck, true)) toCheck_.push_back(&handler);
  const auto& [signal, condition, operand] = handler.expectation;
  const bool isDue = sleeper_ != nullptr && holds(condition, signal->value(), operand);
  if (!isDue || !context_.faults().dropsWakeUp(protocol::Fault::kHandlers)) wake();
}

void HandlerThread::wake() {
  if (sleeper_ != nullptr && startedIn_ == ::getpid())
    context_.scheduler().wake(*std::exchange(sleeper_, nullptr));
}

void HandlerThread::stop() {
  stopping_ = true;
  wake();
  if (!thread_.joinable()) return;
  if (startedIn_ != ::getpid()) return static_cast<void>(std::construct_at(&thread_));
  ThreadRecord& record = context_.thread();
  record.needsHandlerThread = true;
  {
    const RuntimeUnlock unlocked(context_.scheduler());
    thread_.join();
  }
  record.needsHandlerThread = false;
}

void HandlerThread::run() {
  Scheduler& scheduler = context_.scheduler();
  const RuntimeLock locked(scheduler);
  context_.thread().runsHandlers = true;
  record_ = &context_.thread();
  while (context_.test().awaitRelease(), !stopping_) {
    // ROCr scans its handlers in an order that every removal shuffles, so any order can happen.
    const std::size_t pick = scheduler.choose(toCheck_.size() + (functions_.empty() ? 0 : 1));
    if (!driverEvents_.empty() && withoutEvent_ == 0) {
      runJob(driverEvents_);
    } else if (pick < toCheck_.size()) {
      std::swap(toCheck_[pick], toCheck_.back());
      Handler& handler = *toCheck_.back();
      toCheck_.pop_back();
      handler.needsCheck = false;
      runIfSatisfied(handler);
    } else if (!functions_.empty()) {
      runJob(functions_);
    } else {
      sleep();
    }
  }
}

void HandlerThread::sleep() {
  Scheduler& scheduler = context_.scheduler();
  if (context_.faults().has(protocol::RocrBug::LateSleep)) {
    fallingAsleep_ = true;
    {
      const RuntimeUnlock window(scheduler);
    }
    fallingAsleep_ = false;
    if (stopping_ || !toCheck_.empty() || !functions_.empty()) {
      for (Handler* handler : std::exchange(unseen_, {})) watch(*handler);
      return;
    }
  }
  ThreadRecord& record = context_.thread();
  record.sleepsBetweenHandlers = true;
  backoff_.reset();
  for (sleeper_ = &scheduler.currentThread(); sleeper_ != nullptr;)
    onShareable_ > 0 ? lookAtSharedSignals() : scheduler.blockUntilNeeded();
  record.sleepsBetweenHandlers = false;
  for (Handler* handler : std::exchange(unseen_, {})) watch(*handler);
}

// Another process's write wakes nobody in this one.
void HandlerThread::lookAtSharedSignals() {
  Scheduler& scheduler = context_.scheduler();
  if (std::ranges::none_of(handlers_,
                           [](const Handler& handler) { return handler.expectation.signal->isShared; }))
    return scheduler.blockUntilNeeded();
  scheduler.blockBetweenLooks(scheduler.now() + backoff_.next());
  for (Handler& handler : handlers_) {
    const auto& [signal, condition, operand] = handler.expectation;
    if (signal->isShared && holds(condition, signal->value(), operand)) markForCheck(handler);
  }
}

void HandlerThread::delay() {
  Scheduler& scheduler = context_.scheduler();
  const Word delay = context_.faults().handlerDelay();
  if (delay == 0) return;
  for (const Nanoseconds end = scheduler.now() + delay; scheduler.now() < end;) scheduler.sleepAsWork(end);
}

void HandlerThread::runJob(std::deque<Job>& jobs) {
  delay();
  const Job job = std::move(jobs.front());
  jobs.pop_front();
  const InCallback inCallback(context_, job.registration);
  job.function();
}

void HandlerThread::runIfSatisfied(Handler& handler) {
  const auto& [signal, condition, operand] = handler.expectation;
  const auto lives = [&] {
    return handler.expectation.signal->alive && handler.expectation.signal->serial == handler.serial;
  };
  if (lives() && holds(condition, signal->value(), operand)) delay();
  bool keep = lives();
  if (keep) {
    const Value value = signal->value();
    if (!holds(condition, value, operand)) return;
    context_.note(DigestEvent::Handler, handler.serial, asWord(value));
    current_ = &handler;
    const InCallback inCallback(context_, handler.registration);
    keep = handler.function(value, handler.argument);
  }
  current_ = nullptr;
  if (keep) {
    markForCheck(handler);
    context_.scheduler().poll();  // A handler that always returns true is a polling loop.
    return;
  }
  if (handler.needsCheck) std::erase(toCheck_, &handler);
  withoutEvent_ -= handler.lacksEvent ? 1 : 0;
  onShareable_ -= handler.canBeShared ? 1 : 0;
  handlers_.erase(handler.place);
}

void HandlerThread::describe(protocol::HangSnapshot& snapshot) const {
  for (const Handler& handler : handlers_) {
    const auto& [signal, condition, operand] = handler.expectation;
    const protocol::HangSnapshot::Handler described{{signal->handle(), condition, operand},
                                                    handler.registration};
    if (&handler == current_) {
      snapshot.runningHandler = described;
    } else {
      snapshot.handlers.push_back(described);
    }
  }
  for (const Job& job : functions_) {
    if (job.registration) snapshot.handlers.push_back({{}, job.registration});
  }
  if (!driverEvents_.empty() && withoutEvent_ > 0) describeUndeliveredFault(snapshot);
}

void HandlerThread::describeUndeliveredFault(protocol::HangSnapshot& snapshot) const {
  const auto ofTools = std::ranges::count(handlers_, Origin::Tool, [](const Handler& handler) {
    return handler.expectation.signal->created.origin;
  });
  const std::string why = fmt::format(
      "the driver is out of interrupt events. Handlers await {} signals, {} of them created by the tool, and "
      "while the handler thread polls the {} that have no event, it does not ask about faults",
      handlers_.size(), ofTools, withoutEvent_);
  snapshot.notes.push_back("a GPU fault has not been delivered: " + why);
  for (protocol::HangSnapshot::Work& work : snapshot.work) {
    if (work.state == protocol::HangSnapshot::Work::State::Stopped)
      work.detail += ". Nobody has been told, because " + why;
  }
}

}  // namespace hsareplay::mock
