#include "mock_hsa/runtime/signal.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <memory>

namespace hsareplay::mock {
namespace {

bool isMet(const Expectation& expectation) {
  return holds(expectation.condition, expectation.signal->value(), expectation.operand);
}

// Room for four million signals. Untouched pages count against ulimit too, so the arena takes at most a small
// part of any limit.
std::size_t arenaBytes() {
  std::size_t bytes = sizeof(Signal) << 22;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0)
      bytes = std::min<std::size_t>(bytes, limit.rlim_cur / 16);
  }
  return bytes;
}

class ThreadWatcher final : public SignalWatcher {
 public:
  ThreadWatcher(Context& context, std::span<const Expectation> expectations)
      : context_(context), thread_(context.scheduler().currentThread()), expectations_(expectations) {}

  void signalChanged() override {
    const bool dropped = !context_.faults().isEmpty() && std::ranges::any_of(expectations_, isMet) &&
                         context_.faults().dropsWakeUp(protocol::Fault::kWait);
    if (!dropped) context_.scheduler().wake(thread_);
  }

 private:
  Context& context_;
  Task& thread_;
  std::span<const Expectation> expectations_;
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

bool Watch::needsPolling() const {
  return std::ranges::any_of(signals_, [](const Signal* signal) {
    return signal->exposed || signal->isShared || signal->lacksEvent;
  });
}

void Signals::Slots::reserve(std::size_t bytes) {
  arena_ = Mapping::lazy(bytes);
  require(static_cast<bool>(arena_), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  first_ = toWord(arena_.start()) + offset_;
}

Signal& Signals::Slots::take() {
  if (free_.empty()) {
    require(used_ < arena_.size() / stride_, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    free_.push_back(std::construct_at(&(*this)[used_]));
    free_.back()->watchers = &watchers_.emplace_back();
    ++used_;
  }
  Signal& signal = *free_.back();
  free_.pop_back();
  return signal;
}

Signals::Signals(Context& context) : context_(context) { plain_.reserve(arenaBytes()); }

Signals::~Signals() {
  if (!buffers_.empty()) context_.scheduler().onPeersWrite = nullptr;
}

Signal& Signals::allocate(Slots& slots, Value value) {
  Signal& signal = slots.take();
  Signal fresh;
  fresh.abi.kind = AMD_SIGNAL_KIND_USER;
  fresh.abi.value = value;
  fresh.serial = context_.nextSerial();
  fresh.alive = true;
  fresh.created = context_.site();
  fresh.watchers = signal.watchers;
  signal = fresh;
  // Whoever still watches the last signal at this address now sees this one, as on real hardware.
  signal.notifyWatchers();
  return signal;
}

Signal& Signals::create(Value value, bool interrupts) { return createIn(plain_, value, interrupts); }

Signal& Signals::createIn(Slots& slots, Value value, bool interrupts) {
  Injector& faults = context_.faults();
  require(!faults.exceeds(protocol::Fault::Kind::OutOfSignals, living_ + 1),
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  Signal& signal = allocate(slots, value);
  signal.ordinal = created_.at(signal.created.origin == Origin::Program ? 0 : 1)++;
  signal.interrupts = interrupts;
  signal.lacksEvent = interrupts && faults.exceeds(protocol::Fault::Kind::OutOfEvents, withEvent_ + 1);
  ++living_;
  if (interrupts && !signal.lacksEvent) ++withEvent_;
  return signal;
}

Signal& Signals::createShareable(Value value) {
  if (shareable_.used() == 0) shareable_.reserve(arenaBytes());
  Signal& signal = createIn(shareable_, value, false);
  signal.canBeShared = true;
  return signal;
}

const SharedBuffer& Signals::share(Signal& signal, Word ownerNode) {
  if (signal.isShared) return *buffers_.at(signal.handle());
  std::shared_ptr<SharedBuffer> buffer =
      context_.sharedBuffers().create({.size = kPageBytes,
                                       .ownerNode = ownerNode,
                                       .poolFlags = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED,
                                       .isSignal = true});
  buffer->replace(signal.handle() - kShareableOffset);
  signal.isShared = true;
  // Whoever already waits for the signal must start polling.
  signal.notifyWatchers();
  listenToPeers();
  return *(buffers_[signal.handle()] = std::move(buffer));
}

Signal& Signals::attach(std::shared_ptr<SharedBuffer> buffer) {
  Signal& signal = createShareable(0);
  buffer->mapOver(signal.handle() - kShareableOffset, kPageBytes);
  signal.isShared = signal.isAttached = true;
  buffers_[signal.handle()] = std::move(buffer);
  listenToPeers();
  return signal;
}

void Signals::listenToPeers() {
  context_.scheduler().onPeersWrite = [this] {
    for (const auto& [handle, buffer] : buffers_) toPointer<Signal>(handle)->notifyWatchers();
  };
}

// The signal keeps its last value, for work that wrongly goes on using it.
void Signals::unshare(Signal& signal) {
  const amd_signal_t last = signal.abi;
  require(::mmap(toPointer<void>(signal.handle() - kShareableOffset), kPageBytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED,
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  signal.abi = last;
  signal.isShared = false;
  buffers_.erase(signal.handle());
  if (buffers_.empty()) context_.scheduler().onPeersWrite = nullptr;
}

void Signals::listShared(std::vector<protocol::HangSnapshot::Shared>& list) const {
  for (const auto& [handle, buffer] : buffers_)
    list.push_back(
        {.key = buffer->key(), .signal = handle, .isOwner = !toPointer<Signal>(handle)->isAttached});
}

Signal& Signals::createDoorbell(Queue& queue, Word queueOrdinal) {
  Signal& signal = allocate(plain_, 0);
  signal.ordinal = queueOrdinal;
  signal.doorbellOf = &queue;
  return signal;
}

void Signals::destroy(Signal& signal) {
  if (signal.isShared) unshare(signal);
  signal.alive = false;
  signal.destroyed = context_.site();
  if (signal.doorbellOf == nullptr) --living_;
  if (signal.interrupts && !signal.lacksEvent) --withEvent_;
  (signal.canBeShared ? shareable_ : plain_).giveBack(signal);
  signal.notifyWatchers();
}

std::string Signals::nameOf(const Signal& signal) {
  if (signal.doorbellOf != nullptr) return fmt::format("queue#{}.doorbell", signal.ordinal);
  const bool isTools = signal.created.origin != Origin::Program && !signal.recordedOrdinal;
  return fmt::format("{}signal#{}", isTools ? "tool-" : "", signal.recordedOrdinal.value_or(signal.ordinal));
}

void Signals::reportUseAfterDestroy(const Signal& signal, const std::string& use,
                                    const CallSite& site) const {
  if (!context_.checksProtocol()) return;
  context_.reportViolation({rule::kUseAfterDestroy,
                            fmt::format("{} {} after it was destroyed", nameOf(signal), use),
                            {{"created", signal.created}, {"destroyed", signal.destroyed}, {"used", site}}});
}

void Signals::claim(Word handle) const {
  if (Signal* signal = memoryOf(handle)) ++signal->claims;
}

void Signals::release(Word handle) const {
  if (Signal* signal = memoryOf(handle); signal != nullptr && signal->claims > 0) --signal->claims;
}

Signal* Signals::memoryOf(Word handle) const {
  return plain_.has<sizeof(Signal)>(handle) || shareable_.has<kShareableStride>(handle)
             ? toPointer<Signal>(handle)
             : nullptr;
}

Signal& Signals::get(Word handle) const {
  Signal* signal = memoryOf(handle);
  if (signal != nullptr && signal->alive) {
    if (signal->isShared) [[unlikely]]
      context_.scheduler().noteSharedAccess(false);
    return *signal;
  }
  if (signal != nullptr) {
    const CallSite& site = context_.site();
    reportUseAfterDestroy(*signal, fmt::format("is passed to {}", describe(site.function).name), site);
  }
  throw Refusal{handle == 0 ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_ERROR_INVALID_SIGNAL};
}

Value Signals::write(Signal& signal, Value operand, Role role, Value expected) {
  const Value old = writeAtomically(signal.abi.value, role, operand, expected);
  if (role == Role::Cas && old != expected) return old;
  signal.written = context_.site();
  signal.completedSinceWrite = false;
  noteWrite(signal, old, asSigned(valueAfterWrite(role, asWord(old), asWord(operand), asWord(expected))));
  return old;
}

Value Signals::writeWithoutLock(Signal& signal, Value operand, Role role, Value expected) {
  Value old = 0;
  if (signal.doorbellOf != nullptr && role == Role::Store) {
    const std::atomic_ref left(signal.leftToRing);
    for (Word seen = left;
         seen <= asWord(operand) && !left.compare_exchange_weak(seen, asWord(operand) + 1);) {
    }
  } else {
    old = writeAtomically(signal.abi.value, role, operand, expected);
  }
  writtenWithoutLock_.add(&signal);
  return old;
}

void Signals::catchUp(const std::function<void(Signal& doorbell, Word value)>& ring) {
  const auto look = [&](Signal& signal) {
    signal.notifyWatchers();
    if (const Word left = std::atomic_ref(signal.leftToRing).exchange(0)) ring(signal, left - 1);
  };
  writtenWithoutLock_.drain([&](const void* written) {
    if (written != &PendingWakes::kEverything) return look(*toPointer<Signal>(toWord(written)));
    for (const Slots* slots : {&plain_, &shareable_}) {
      for (std::size_t i = 0; i < slots->used(); ++i) look((*slots)[i]);
    }
  });
}

void Signals::noteWrite(Signal& signal, Value old, Value value) {
  context_.note(DigestEvent::SignalWrite, signal.serial, asWord(value));
  if (old == value) return;
  // A tool's signal that goes up and down again is being reused, which is no progress. One that only counts
  // may be.
  const bool turns = std::exchange(signal.lastWriteRaised, value > old) != (value > old);
  if (signal.created.origin == Origin::Program) {
    context_.noteProgramProgress();
  } else if (turns && value < old) {
    context_.noteIdleActivity();
  }
  signal.notifyWatchers();
  if (signal.isShared) context_.scheduler().noteSharedAccess(true);
  context_.scheduler().progress();
}

void Signals::complete(Word handle, Word startTime) {
  Signal* signal = memoryOf(handle);
  if (signal == nullptr) return;
  signal->abi.start_ts = startTime;
  signal->abi.end_ts = context_.endTimeAfter(startTime);
  signal->completedSinceWrite = true;
  const Value old = __atomic_fetch_sub(&signal->abi.value, 1, __ATOMIC_ACQ_REL);
  noteWrite(*signal, old, asSigned(asWord(old) - 1));
}

Signals::Woken Signals::waitAny(std::span<const Expectation> expectations, Word timeout) {
  Scheduler& scheduler = context_.scheduler();
  const Nanoseconds deadline = timeout >= kForever / 4 ? kForever : scheduler.now() + timeout;
  ThreadRecord& thread = context_.thread();
  ThreadWatcher watcher(context_, expectations);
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
      for (const auto& [signal, condition, operand] : expectations)
        thread.notePoll({signal->handle(), condition, operand}, false, scheduler.now());
      context_.poll();
      return {std::nullopt, value};
    }
    if (first) {
      for (const Expectation& expectation : expectations) watch.add(*expectation.signal);
    }
    for (const auto& [signal, condition, operand] : expectations)
      thread.awaited.push_back({signal->handle(), condition, operand});
    if (watch.needsPolling() && deadline == kForever) {
      scheduler.blockBetweenLooks(scheduler.now() + backoff.next());
    } else {
      scheduler.block(watch.needsPolling() ? std::min(deadline, scheduler.now() + backoff.next()) : deadline);
    }
    thread.awaited.clear();
    for (const Expectation& expectation : expectations) {
      if (!expectation.signal->alive && !isMet(expectation))
        reportUseAfterDestroy(*expectation.signal, "is still waited for", thread.call);
    }
  }
}

}  // namespace hsareplay::mock
