// Signals, groups of them, and handlers on them.
#include <fmt/core.h>

#include "mock_hsa/api/bindings.h"

namespace hsareplay::mock {
namespace {

using std::uint32_t;

// ROCr leaves out the interrupt if no CPU will wait for the signal.
bool needsInterrupt(const Runtime& runtime, uint32_t count, const Word* consumers, Word attributes) {
  if (!runtime.usesInterrupts || (attributes & HSA_AMD_SIGNAL_AMD_GPU_ONLY) != 0) return false;
  if (count == 0) return true;
  require(consumers != nullptr);
  const std::set<Word> distinct(consumers, consumers + count);
  require(distinct.size() == count);
  return std::ranges::any_of(runtime.topology.agents(), [&](Word agent) {
    return distinct.contains(agent) && runtime.topology.agent(agent).isCpu();
  });
}

void createWithAttributes(Runtime& runtime, Value value, uint32_t count, const Word* consumers,
                          Word attributes, Word* signal) {
  require(signal != nullptr);
  const Signal& created =
      (attributes & HSA_AMD_SIGNAL_IPC) != 0
          ? runtime.signals.createShareable(value)
          : runtime.signals.create(value, needsInterrupt(runtime, count, consumers, attributes));
  output(signal) = created.handle();
}

void createSignal(Runtime& runtime, Value value, uint32_t count, const Word* consumers, Word* signal) {
  createWithAttributes(runtime, value, count, consumers, 0, signal);
}

// A signal in VRAM has no interrupt.
void createSignalFromDescriptor(Runtime& runtime, Value value, uint32_t count, const Word* consumers,
                                Word attributes, uint32_t flags, Word* signal) {
  constexpr uint32_t kInVram = 1;
  require(flags <= kInVram);
  if (flags == kInVram) attributes |= HSA_AMD_SIGNAL_AMD_GPU_ONLY;
  createWithAttributes(runtime, value, count, consumers, attributes, signal);
}

void reportSignalInUse(Runtime& runtime, const Signal& signal) {
  for (const protocol::HangSnapshot::Work& work : runtime.unfinishedWork()) {
    const bool completes = work.completion == signal.handle();
    if (!completes && std::ranges::count(work.blockers, signal.handle()) == 0 &&
        std::ranges::count(work.packet.dependencies(), signal.handle()) == 0)
      continue;
    const std::string queue = work.queue != 0 ? runtime.queues.get(work.queue).name() : "";
    return runtime.context.reportViolation(
        {rule::kSignalInUse,
         fmt::format("{} is destroyed while {} names it as {}", Signals::nameOf(signal), nameOf(work, queue),
                     completes ? "its completion signal" : "a dependency"),
         {{"created", signal.created},
          {"submitted", work.submitted},
          {"destroyed", runtime.context.site()}}});
  }
}

void destroySignal(Runtime& runtime, Word handle) {
  Signal& signal = runtime.signals.get(handle);
  require(signal.doorbellOf == nullptr, HSA_STATUS_ERROR_INVALID_SIGNAL);
  if (signal.claims > 0 && runtime.context.checksProtocol()) reportSignalInUse(runtime, signal);
  runtime.signals.destroy(signal);
}

// Records that the thread polled the signal, so that a polling loop can be reported as a wait.
void poll(Runtime& runtime, Word signal) {
  runtime.context.thread().notePoll({signal, Condition::NotEqual, runtime.signals.get(signal).value()}, false,
                                    runtime.scheduler().now());
  runtime.context.poll();
}

Value load(Runtime& runtime, Word signal) {
  poll(runtime, signal);
  return runtime.signals.get(signal).value();
}

void store(Runtime& runtime, Word handle, Word value) {
  Signal& signal = runtime.signals.get(handle);
  if (signal.doorbellOf != nullptr) {
    signal.doorbellOf->ring(value);
  } else {
    runtime.signals.write(signal, asSigned(value));
  }
}

template <Role TheRole>
void update(Runtime& runtime, Word handle, Value operand) {
  runtime.signals.write(runtime.signals.get(handle), operand, TheRole);
}

Value exchange(Runtime& runtime, Word handle, Value value) {
  const Value old = runtime.signals.write(runtime.signals.get(handle), value);
  if (old == value) poll(runtime, handle);
  return old;
}

Value compareAndSwap(Runtime& runtime, Word handle, Value expected, Value value) {
  const Value old = runtime.signals.write(runtime.signals.get(handle), value, Role::Cas, expected);
  if (old != expected || old == value) poll(runtime, handle);
  return old;
}

Value waitFor(Runtime& runtime, Word signal, Word condition, Value operand, Word timeout,
              uint32_t /*waitState*/) {
  const Expectation expectation{&runtime.signals.get(signal), asCondition(condition), operand};
  if (expectation.condition > Condition::GreaterOrEqual) return 0;
  return runtime.signals.waitAny({&expectation, 1}, timeout).value;
}

// A recorded call has survived the runtime that it was recorded on, so only live ones are reported.
void reportBrokenWaitAny(Runtime& runtime, std::optional<uint32_t> index) {
  const std::string_view function = describe(runtime.context.site().function).name;
  runtime.context.reportViolation(
      {rule::kInvalidCall,
       index ? fmt::format("{} is ended by the signal at index {}, and ROCr 7.0 to 7.2 corrupt the heap when "
                           "any signal but the first ends it",
                           function, *index)
             : fmt::format("{} times out, and ROCr 7.0 to 7.2 crash when it ends without a signal", function),
       {{"called", runtime.context.site()}}});
}

uint32_t waitAny(Runtime& runtime, uint32_t count, const Word* signals, const uint32_t* conditions,
                 const Value* operands, Word timeout, uint32_t /*waitState*/, Value* satisfying) {
  require(count == 0 || (signals != nullptr && conditions != nullptr && operands != nullptr));
  const bool isRecorded = runtime.context.thread().repeatsTrace;
  const RocrVersion& rocr = isRecorded ? runtime.rocr : *runtime.toolAbi;
  const bool skipsNulls = rocr.skipsNullSignals;
  if (skipsNulls && std::ranges::none_of(std::span(signals, count), std::identity{})) return ~0U;
  std::vector<Expectation> expectations;
  std::vector<uint32_t> indices;
  for (uint32_t i = 0; i < count; ++i) {
    if (skipsNulls && signals[i] == 0) continue;
    // ROCr returns as soon as its first scan reaches an invalid condition.
    if (asCondition(conditions[i]) > Condition::GreaterOrEqual) {
      timeout = 0;
      break;
    }
    expectations.push_back({&runtime.signals.get(signals[i]), asCondition(conditions[i]), operands[i]});
    indices.push_back(i);
  }
  const Signals::Woken woken = runtime.signals.waitAny(expectations, timeout);
  const std::optional<uint32_t> index = woken.index ? std::optional(indices[*woken.index]) : std::nullopt;
  if (rocr.hasBrokenWaitAny && !isRecorded && woken.index != 0U && runtime.context.checksProtocol())
    reportBrokenWaitAny(runtime, index);
  if (index && satisfying != nullptr) *satisfying = woken.value;
  return index.value_or(~0U);
}

// A signal that has met its condition once counts as met, whatever it does later. A null one is met at once.
uint32_t waitAll(Runtime& runtime, uint32_t count, const Word* signals, const uint32_t* conditions,
                 const Value* operands, Word timeout, uint32_t /*waitState*/, Value* satisfying) {
  require(count == 0 || (signals != nullptr && conditions != nullptr && operands != nullptr));
  std::vector<uint32_t> unmet;
  std::vector<Value> met(count);  // The rest stay 0, also at a timeout.
  for (uint32_t i = 0; i < count; ++i) {
    if (signals[i] != 0) unmet.push_back(i);
  }
  while (!unmet.empty()) {
    std::vector<Expectation> expectations;
    expectations.reserve(unmet.size());
    for (const uint32_t i : unmet)
      expectations.push_back({&runtime.signals.get(signals[i]), asCondition(conditions[i]), operands[i]});
    const Signals::Woken woken = runtime.signals.waitAny(expectations, timeout);
    if (!woken.index) break;
    met[unmet[*woken.index]] = woken.value;
    std::erase(unmet, uint32_t{unmet[*woken.index]});
  }
  if (satisfying != nullptr) std::ranges::copy(met, satisfying);
  return unmet.empty() ? 0 : ~0U;
}

void createGroup(Runtime& runtime, uint32_t count, const Word* signals, uint32_t consumerCount,
                 const Word* consumers, Word* group) {
  require(count > 0 && signals != nullptr && (consumerCount == 0 || consumers != nullptr) &&
          group != nullptr);
  for (const Word signal : std::span(signals, count)) runtime.signals.get(signal);
  for (const Word agent : std::span(consumers, consumerCount)) runtime.topology.agent(agent);
  output(group) = toWord(&runtime.groups.add(std::make_unique<std::vector<Word>>(signals, signals + count)));
}

void destroyGroup(Runtime& runtime, Word group) { runtime.groups.erase(group); }

// ROCr does this through hsa_amd_signal_wait_any, whose faults it therefore shares.
void waitGroup(Runtime& runtime, Word group, const uint32_t* conditions, const Value* operands,
               uint32_t waitState, Word* signal, Value* value) {
  const std::vector<Word> members = runtime.groups.get(group);
  const uint32_t index = waitAny(runtime, static_cast<uint32_t>(members.size()), members.data(), conditions,
                                 operands, kForever, waitState, value);
  require(index < members.size());
  output(signal) = members[index];
}

void valuePointer(Runtime& runtime, Word handle, volatile Value** pointer) {
  require(pointer != nullptr);
  Signal& signal = runtime.signals.get(handle);
  require(!signal.interrupts && signal.doorbellOf == nullptr);
  signal.exposed = true;
  // Stores through the pointer wake nobody, so threads that already wait must start polling.
  signal.notifyWatchers();
  output(pointer) = &signal.abi.value;
}

void addHandler(Runtime& runtime, Word handle, Word condition, Value operand, hsa_amd_signal_handler handler,
                void* argument) {
  require(handler != nullptr);
  Signal& signal = runtime.signals.get(handle);
  require(signal.interrupts || !runtime.usesInterrupts ||
              (signal.isAttached && runtime.rocr.takesHandlersOnAttachedSignals),
          HSA_STATUS_ERROR_INVALID_SIGNAL);
  runtime.handlers.addHandler({&signal, asCondition(condition), operand}, handler, argument);
}

void addFunction(Runtime& runtime, void (*function)(void*), void* argument) {
  require(function != nullptr);
  runtime.handlers.addFunction(runtime.context.site(), [=] { function(argument); });
  runtime.handlers.ensureStarted();
}

}  // namespace

void bindSignalApi(Bindings& bindings) {
  using enum FunctionId;
  bindings.bind<hsa_signal_create, createSignal>();
  bindings.bind<hsa_amd_signal_create, createWithAttributes>();
  bindings.bind<hsa_amd_signal_create_v2, createSignalFromDescriptor>();
  bindings.bind<hsa_signal_destroy, destroySignal>();
  bindings.bindRole<Role::Load, load>();
  bindings.bindRole<Role::Store, store>();
  bindings.bindRole<Role::And, update<Role::And>>();
  bindings.bindRole<Role::Or, update<Role::Or>>();
  bindings.bindRole<Role::Xor, update<Role::Xor>>();
  bindings.bindRole<Role::Add, update<Role::Add>>();
  bindings.bindRole<Role::Subtract, update<Role::Subtract>>();
  bindings.bindRole<Role::Exchange, exchange>();
  bindings.bindRole<Role::Cas, compareAndSwap>();
  bindings.bindRole<Role::Wait, waitFor>();
  bindings.bind<hsa_amd_signal_wait_any, waitAny>();
  bindings.bind<hsa_amd_signal_wait_all, waitAll>();
  bindings.bind<hsa_signal_group_create, createGroup>();
  bindings.bind<hsa_signal_group_destroy, destroyGroup>();
  bindings.bind<hsa_signal_group_wait_any_relaxed, waitGroup>();
  bindings.bind<hsa_signal_group_wait_any_scacquire, waitGroup>();
  bindings.bind<hsa_amd_signal_value_pointer, valuePointer>();
  bindings.bind<hsa_amd_signal_async_handler, addHandler>();
  bindings.bind<hsa_amd_async_function, addFunction>();
}

}  // namespace hsareplay::mock
