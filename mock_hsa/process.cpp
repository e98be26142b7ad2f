#include "mock_hsa/process.h"

#include <fmt/core.h>

#include "mock_hsa/launch.h"
#include "trace/error.h"
#include "trace/value_text.h"

namespace hsareplay::mock {

using trace::Function;

Word Process::call(const Function& function, const trace::Args& args) {
  Scheduler& scheduler = context_.scheduler();
  const Inside inside(scheduler);
  ++callsInProgress_;
  Word result = 0;
  try {
    result = narrowed(function.result, dispatch(function, args));
  } catch (const Refusal& refusal) {
    result = refuse(function, refusal.status);
  } catch (const std::bad_alloc&) {
    result = refuse(function, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  } catch (const std::exception&) {
    result = refuse(function, HSA_STATUS_ERROR);
  }
  --callsInProgress_;
  context_.note(Happening::Call, scheduler.currentThreadNumber(), indexOf(function.id), result);
  return result;
}

Word Process::dispatch(const Function& function, const trace::Args& args) {
  if (function.id == FunctionId::hsa_init) {
    initialize();
    return HSA_STATUS_SUCCESS;
  }
  require(runtime_ != nullptr, HSA_STATUS_ERROR_NOT_INITIALIZED);
  if (function.id == FunctionId::hsa_shut_down) {
    shutDown();
    return HSA_STATUS_SUCCESS;
  }
  if (const Bindings::Implementation implementation = bindings_[function.id])
    return implementation(*runtime_, args);
  if (!named_[indexOf(function.id)])
    fmt::print(stderr, "hsareplay: the mock runtime does not support {}\n", function.name);
  named_[indexOf(function.id)] = true;
  throw Refusal{HSA_STATUS_ERROR};
}

Word Process::refuse(const Function& function, hsa_status_t status) {
  if (function.result == trace::Type::Status) return status;
  // ROCr would crash or abort here.
  context_.reportViolation(fmt::format("{} has no way to return {}", function.name,
                                       trace::valueText(trace::Type::Status, status)));
  // Nobody supervises a program that merely runs on the mock.
  if (!machine_) {
    fmt::print(stderr, "hsareplay: violation: {}\n", context_.violation().value_or(""));
    std::abort();
  }
  return 0;
}

void Process::initialize() {
  while (changingState_) context_.scheduler().poll();
  if (initializations_ > 0) {
    ++initializations_;
    return;
  }
  try {
    runtime_ =
        std::make_unique<Runtime>(context_, machine_ ? *machine_ : machineFromEnvironment(), exported_);
  } catch (const Error& error) {
    fmt::print(stderr, "hsareplay: {}\n", error.what());
    throw Refusal{HSA_STATUS_ERROR_OUT_OF_RESOURCES};
  }
  initializations_ = 1;
  if (tools_ == nullptr) return;
  const char* abi = std::getenv(kAbiVariable);
  const bool version6 = abi != nullptr ? std::string_view(abi) != "5.2" : runtime_->isVersion6();
  changingState_ = true;
  {
    const Outside outside(context_.scheduler());
    tools_->load(version6);
  }
  changingState_ = false;
}

void Process::shutDown() {
  while (changingState_) context_.scheduler().poll();
  require(initializations_ > 0, HSA_STATUS_ERROR_NOT_INITIALIZED);
  if (--initializations_ > 0) return;
  changingState_ = true;
  if (tools_ != nullptr) {
    const Outside outside(context_.scheduler());
    tools_->unload();
  }
  Runtime& runtime = *runtime_;
  // Its last handler may still call in.
  runtime.handlers.stop();
  for (const Word queue : runtime.queues.handles()) runtime.queues.erase(queue);
  runtime.copies.halt();
  retired_.push_back(std::move(runtime_));
  changingState_ = false;
  if (callsInProgress_ == 1) retired_.clear();
}

void Process::setMachine(const trace::Machine& machine) {
  const Inside inside(context_.scheduler());
  machine_ = machine;
}

void Process::holdPacket(Word queue, Word index, bool launches) {
  const Inside inside(context_.scheduler());
  Queue* found = runtime_ ? runtime_->queues.find(queue) : nullptr;
  if (found != nullptr && found->processor() != nullptr) found->processor()->hold(index, launches);
}

void Process::holdCopy(Word signal) {
  const Inside inside(context_.scheduler());
  if (runtime_) runtime_->copies.holdNext(signal);
}

void Process::awaitStall() {
  const Inside inside(context_.scheduler());
  context_.awaitStall();
}

void Process::interrupt() {
  const Inside inside(context_.scheduler());
  context_.interrupt();
}

std::vector<PendingWork> Process::pendingWork() {
  const Inside inside(context_.scheduler());
  std::vector<PendingWork> pending;
  if (!runtime_) return pending;
  for (const Word queue : runtime_->queues.handles()) {
    if (const PacketProcessor* processor = runtime_->queues.get(queue).processor())
      processor->listPending(pending);
  }
  runtime_->copies.listPending(pending);
  return pending;
}

std::optional<std::int64_t> Process::signalValue(Word signal) {
  const Inside inside(context_.scheduler());
  const Signal* found = runtime_ ? runtime_->signals.memoryOf(signal) : nullptr;
  return found != nullptr && found->alive ? std::optional(found->value()) : std::nullopt;
}

std::optional<std::string> Process::violation() {
  const Inside inside(context_.scheduler());
  return context_.violation();
}

Word Process::digest() {
  const Inside inside(context_.scheduler());
  return context_.digest();
}

Word Process::dispatches() {
  const Inside inside(context_.scheduler());
  return context_.dispatches();
}

}  // namespace hsareplay::mock
