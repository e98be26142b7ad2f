#include "mock_hsa/process/process.h"

#include <fmt/core.h>

#include <csignal>

#include "mock_hsa/checks/checks.h"
#include "mock_hsa/checks/missing_results.h"
#include "mock_hsa/playback/playback.h"
#include "mock_hsa/process/launch.h"
#include "mock_hsa/supervision/refusal.h"
#include "os/error.h"
#include "protocol/playback.h"
#include "rocm/api/batches.h"
#include "rocm/api/value_text.h"

namespace hsareplay::mock {

namespace {

struct ReplayedCall {
  Word event = CallSite::kNoEvent;
  Origin origin = Origin::Program;
};
thread_local ReplayedCall tReplayedCall;

// 0 unless the call allocates memory.
Word bytesAllocatedBy(const Function& function, const Args& args) {
  const bool allocates = function.id == FunctionId::hsa_memory_allocate ||
                         function.id == FunctionId::hsa_amd_memory_pool_allocate ||
                         function.id == FunctionId::hsa_amd_vmem_handle_create;
  return allocates ? args[1] : 0;
}

}  // namespace

hsa_status_t refuseByName(std::string_view function) {
  static std::array<std::atomic<const char*>, kFunctionIdLimit> named;
  for (std::atomic<const char*>& slot : named) {
    const char* seen = nullptr;
    if (slot.compare_exchange_strong(seen, &function.front())) break;
    if (seen == &function.front()) return HSA_STATUS_ERROR;
  }
  fmt::print(stderr, "hsareplay: the mock runtime does not support {}\n", function);
  return HSA_STATUS_ERROR;
}

Word Process::call(const Function& function, const Args& args, Caller caller) {
  const bool onObject = function.arity > 0 && isHandle(function.storage[0].type);
  if (!context_.scheduler().tryEnter(onObject ? toPointer<const void>(args[0]) : nullptr)) [[unlikely]]
    return callWithoutLock(function, args);
  const RuntimeLock lock(context_.scheduler(), std::adopt_lock);
  return callWithLock(function, args, caller);
}

// A query of a symbol that exists cannot throw, block or be reported, so nothing needs its call site.
Word Process::querySymbol(Word symbol, Word attribute, Word value, const Caller& caller) {
  static constexpr const Function& kQuery = describe(FunctionId::hsa_executable_symbol_get_info);
  Scheduler& scheduler = context_.scheduler();
  if (!scheduler.tryEnter(toPointer<const void>(symbol))) [[unlikely]]
    return callWithoutLock(kQuery, {symbol, attribute, value});
  const RuntimeLock lock(scheduler, std::adopt_lock);
  const Symbol* found = runtime_ ? runtime_->loader.symbols.find(symbol) : nullptr;
  if (found == nullptr || value == 0 || !context_.faults().isEmpty()) [[unlikely]]
    return callWithLock(kQuery, {symbol, attribute, value}, caller);
  ++calls_;
  const Word result =
      answerSymbol(*runtime_, *found, static_cast<std::uint32_t>(attribute), toPointer<void>(value));
  context_.note(DigestEvent::Call, scheduler.currentThreadNumber(), indexOf(kQuery.id), result);
  return result;
}

inline Word Process::callWithLock(const Function& function, const Args& args, const Caller& caller) {
  const std::uint32_t number = context_.scheduler().currentThreadNumber();
  ThreadRecord& thread = context_.threadNumbered(number);
  const Origin origin = caller.isTool                      ? Origin::Tool
                        : thread.origin != Origin::Program ? thread.origin
                                                           : tReplayedCall.origin;
  const ScopedValue inCall(thread.call, {tReplayedCall.event, ++calls_, caller.address, caller.passedOnAt,
                                         number, function.id, origin, currentSpan()});
  if (isWait(function.role) || function.role == Role::Store) thread.range = currentRange();
  thread.repeatsTrace = tReplayedCall.event != CallSite::kNoEvent && !caller.isTool;
  const ScopedValue withOrigin(thread.origin, origin);
  // Calls of several threads overlap, so this count is decremented and not restored.
  const std::unique_ptr<unsigned, decltype([](unsigned* count) { --*count; })> counted(&++callsInProgress_);
  if (origin == Origin::Program && isProgress(function.role)) {
    context_.noteProgramProgress();
    // A thread that creates or destroys something has left its loop of polls.
    if (!accessesSignalOrIndex(function.role)) {
      thread.polls.clear();
      context_.scheduler().noteProgramsWork();
    }
  }
  Word result = 0;
  try {
    const bool isPlayedBack = playback_ && runtime_ && origin == Origin::Program && !isInherited_;
    if (isPlayedBack) playback_->beforeCall(*runtime_, function, args);
    result = narrowed(function.result, dispatch(function, args));
    if (isPlayedBack && runtime_)
      function.succeeded(result) ? playback_->afterCall(*runtime_, function, args, result)
                                 : playback_->afterRefusal();
  } catch (const Refusal& refusal) {
    result = refuse(function, args, refusal.status);
  } catch (const std::bad_alloc&) {
    result = refuse(function, args, HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  } catch (const std::exception&) {
    result = refuse(function, args, HSA_STATUS_ERROR);
  }
  context_.note(DigestEvent::Call, number, indexOf(function.id), result);
  return result;
}

Word Process::callBatch(const Function& function, const Args& arguments, Caller caller) {
  if (!isInitialized()) return HSA_STATUS_ERROR_NOT_INITIALIZED;
  return splitBatch(
      function, arguments, [&](const Args& args) { return call(function, args, caller); },
      [&](const Args& /*rest*/, Unsplit why) -> Word {
        if (why == Unsplit::Invalid) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
        fmt::print(stderr, "hsareplay: the mock runtime does not support this kind of descriptor for {}\n",
                   function.name);
        return HSA_STATUS_ERROR;
      });
}

inline Word Process::invoke(Runtime& runtime, const Function& function, const Args& args) {
  if (runtime.device.checks) [[unlikely]]
    return runtime.device.checks->call(function, args, bindings_[function.id]);
  return bindings_[function.id](runtime, args);
}

Word Process::dispatch(const Function& function, const Args& args) {
  if (function.id == FunctionId::hsa_init) [[unlikely]] {
    protocol::ProcessRecord& record = context_.counters().process;
    record.rank = launch_.replay ? launch_.replay->rank : Rank::ofThisProcess();
    record.hasStartedRuntime = true;
  }
  if (!context_.faults().isEmpty()) {
    if (const std::optional<Word> failure = context_.faults().failureOf(function.id)) return *failure;
  }
  if (isInherited_) [[unlikely]]
    checkUseAfterFork(function, args);
  // Queries and the calls for each packet skip the checks below, since they create, destroy and copy nothing.
  if (runtime_ && (accessesSignalOrIndex(function.role) || function.role == Role::Query) &&
      bindings_[function.id] != nullptr)
    return invoke(*runtime_, function, args);
  if (function.id == FunctionId::hsa_init) {
    initialize();
    return HSA_STATUS_SUCCESS;
  }
  if (function.id == FunctionId::hsa_status_string && !runtime_) {
    nameStatus(static_cast<std::uint32_t>(args[0]), toPointer<const char*>(args[1]), abiOfTools());
    return HSA_STATUS_SUCCESS;
  }
  require(runtime_ != nullptr, HSA_STATUS_ERROR_NOT_INITIALIZED);
  if (function.id == FunctionId::hsa_shut_down) {
    shutDown();
    return HSA_STATUS_SUCCESS;
  }
  if (bindings_[function.id] == nullptr) return refuseByName(function.name);
  Runtime& runtime = *runtime_;
  if (ThreadRecord& thread = context_.thread(); function.role == Role::Copy)
    thread.givenCompletion =
        thread.repeatsTrace || thread.origin == Origin::Program ? Callers::takeCompletion() : 0;
  checkBefore(function, args);
  const Word result = invoke(runtime, function, args);
  runtime.handleHistory.afterSuccess(function, args);
  if (missingResults_ && runtime_ && result == HSA_STATUS_SUCCESS)
    missingResults_->afterSuccess(function, args);
  return result;
}

// A fork copies neither the driver's mappings nor its state. Queries and signals work on some versions of
// ROCr.
void Process::checkUseAfterFork(const Function& function, const Args& args) {
  const Signal* written = writesSignal(function.role) ? runtime_->signals.memoryOf(args[0]) : nullptr;
  if (readsIndex(function.role) || writesIndex(function.role) ||
      (written != nullptr && written->doorbellOf != nullptr))
    static_cast<void>(std::raise(SIGSEGV));
  if (function.queueKind == QueueKind::None && function.role != Role::Copy &&
      bytesAllocatedBy(function, args) == 0)
    return;
  fmt::print(stderr,
             "hsareplay: {} fails, as in ROCr: this process is a fork of one that had started the runtime\n",
             function.name);
  throw Refusal{HSA_STATUS_ERROR_OUT_OF_RESOURCES};
}

void Process::checkBefore(const Function& function, const Args& args) {
  Runtime& runtime = *runtime_;
  if (function.role == Role::Copy || function.movesBytes()) runtime.handleHistory.beforeCopy(function, args);
  if (const Executable* executable = function.id == FunctionId::hsa_executable_destroy
                                         ? runtime.loader.executables.find(args[0])
                                         : nullptr) {
    for (const Word symbol : executable->symbols) runtime.handleHistory.markDestroyed(Type::Symbol, symbol);
  }
  if (Word bytes = bytesAllocatedBy(function, args); bytes != 0 && !context_.faults().isEmpty()) {
    for (const Word agent : runtime.topology.agents())
      bytes += runtime.memory.usedBy(runtime.topology.agent(agent));
    require(!context_.faults().exceeds(protocol::Fault::Kind::OutOfMemory, bytes),
            HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  }
}

Word Process::refuse(const Function& function, const Args& args, hsa_status_t status) {
  if (playback_) playback_->afterRefusal();
  if (runtime_) runtime_->handleHistory.afterRefusal(function, args, status);
  if (function.result == Type::Status) return status;
  // ROCr would crash or abort here.
  if (!runtime_ && shutDownBy_) {
    context_.reportViolation(
        {rule::kInvalidCall,
         fmt::format("{} is called after hsa_shut_down has ended the runtime", function.name),
         {{"shut down", shutDownBy_}, {"called", context_.site()}}});
  }
  context_.reportViolation(
      {rule::kInvalidCall,
       fmt::format("{} has no way to return {}", function.name, valueText(Type::Status, status)),
       {{"called", context_.site()}}});
  return 0;
}

const RocrVersion& Process::abiOfTools() const {
  if (runtime_) return *runtime_->toolAbi;
  try {
    const RocrVersion* requested = requestedRocr(launch_);
    return requested != nullptr ? *requested : kDefaultRocr;
  } catch (const Error&) {
    return kDefaultRocr;  // hsa_init will report the bad name.
  }
}

void Process::readRecordings() {
  if (playback_ || launch_.playback.empty()) return;
  playback_ = std::make_shared<Playback>(
      context_, protocol::recordingsFor(launch_, Rank::ofThisProcess(), program_invocation_short_name));
  context_.playback = playback_.get();
}

void Process::endPlayback() {
  if (!playback_ || isInherited_) return;
  const RuntimeLock lock(context_.scheduler());
  playback_->atExit();
}

void Process::prepare() {
  if (tools_ != nullptr) tools_->loader.prepare();
  try {
    prepared_.emplace(machineKey(launch_), machineOf(launch_));
    // A process may yet get a rank of its own.
    if (launch_.playback.size() == 1 && launch_.playback.front().program == program_invocation_short_name)
      readRecordings();
  } catch (const Error&) {
    prepared_.reset();  // hsa_init will say why.
  }
  // A large block makes malloc tidy up what has been freed, which each schedule would do otherwise.
  void* volatile large = std::malloc(4096);
  std::free(large);
}

void Process::initialize() {
  // A replay's engine sees to its own stalls.
  if (!launch_.replay) context_.scheduler().watchForStalls();
  while (changingState_) context_.scheduler().poll();
  if (initializations_ > 0) {
    ++initializations_;
    return;
  }
  try {
    // A test may have changed the launch since, or the program may have loaded HIP.
    if (!machine_ && (!prepared_ || prepared_->first != machineKey(launch_)))
      prepared_.emplace(machineKey(launch_), machineOf(launch_));
    if (!machine_) warnIfHipRefuses(prepared_->second);
    const RocrVersion* requested = requestedRocr(launch_);
    runtime_ = std::make_unique<Runtime>(context_, machine_ ? *machine_ : prepared_->second, exported_);
    if (requested != nullptr) runtime_->toolAbi = requested;
  } catch (const Error& error) {
    fmt::print(stderr, "hsareplay: {}\n", error.what());
    throw Refusal{HSA_STATUS_ERROR_OUT_OF_RESOURCES};
  }
  try {
    readRecordings();
  } catch (const Error& error) {
    fmt::print(stderr, "hsareplay: {}\n", error.what());
    hsareplay_mock_refuse_input();
  }
  if (playback_) playback_->start(runtime_->topology);
  initializations_ = 1;
  startChecks();
  if (tools_ == nullptr) return;
  runtime_->device.toolEvents = tools_->tables.toolEvents();
  changingState_ = true;
  {
    const InCallback inTools(context_, {.origin = Origin::Tool});
    // The program keeps the ROCr that it needs, and the profiler gets the tables of one that it can use.
    if (launch_.abi.empty() && !runtime_->toolAbi->offersTableToRocprofilerRegister &&
        ToolLoader::wantsRegistration(launch_.tools))
      runtime_->toolAbi = &kDefaultRocr;
    tools_->loader.load(*runtime_->toolAbi, launch_.tools);
    tools_->callers.setTools(tools_->loader.loaded());
  }
  if (playback_ && context_.runsInRealTime && !callsAreWatched() && !context_.test().isWatched() &&
      context_.script().hostKernels.empty())
    playback_->makeInstant();
  changingState_ = false;
}

void Process::shutDown() {
  while (changingState_) context_.scheduler().poll();
  require(initializations_ > 0, HSA_STATUS_ERROR_NOT_INITIALIZED);
  if (--initializations_ > 0) return;
  changingState_ = true;
  if (tools_ != nullptr) {
    const InCallback inTools(context_, {.origin = Origin::Tool});
    tools_->loader.unload();
  }
  Runtime& runtime = *runtime_;
  // The runtime stays alive until here, because the handler that is running may still call it.
  runtime.handlers.stop();
  finishChecks();
  for (const Word queue : runtime.queues.handles()) runtime.queues.erase(queue);
  runtime.copies.halt();
  retired_.push_back(std::move(runtime_));
  shutDownBy_ = context_.site();
  isInherited_ = false;
  changingState_ = false;
  if (callsInProgress_ == 1) retired_.clear();
}

bool Process::callsAreWatched() {
  return !context_.faults().isEmpty() || tools_ == nullptr || !tools_->callers.toolCode().empty() ||
         tools_->tables.isWrapped() ||
         std::ranges::any_of(hooks_, [](const Hook* hook) { return hook != nullptr; });
}

void Process::actFor(trace::EventId event, Origin origin) { tReplayedCall = {trace::number(event), origin}; }

void Process::number(Word handle, Word ordinal) {
  const RuntimeLock lock(context_.scheduler());
  if (!runtime_) return;
  if (Queue* queue = runtime_->queues.find(handle)) queue->renumber(ordinal);
  if (Signal* signal = runtime_->signals.memoryOf(handle)) signal->recordedOrdinal = ordinal;
}

PacketProcessor* Process::processorOf(Word queue) const {
  Queue* found = runtime_ ? runtime_->queues.find(queue) : nullptr;
  return found != nullptr ? found->processor() : nullptr;
}

void Process::labelPacket(Word queue, Word position, const trace::PacketLabel& label) {
  const RuntimeLock lock(context_.scheduler());
  if (PacketProcessor* processor = processorOf(queue)) processor->submitted().label(position, label);
}

void Process::holdPacket(Word queue, const trace::PacketLabel& packet, bool isTaken) {
  const RuntimeLock lock(context_.scheduler());
  if (PacketProcessor* processor = processorOf(queue)) processor->hold(packet, isTaken);
}

void Process::markRival(Word queue, const trace::PacketLabel& packet) {
  const RuntimeLock lock(context_.scheduler());
  if (PacketProcessor* processor = processorOf(queue)) processor->markRival(packet);
}

void Process::holdCopy(Word signal) {
  const RuntimeLock lock(context_.scheduler());
  if (runtime_) runtime_->copies.holdNext(signal);
}

void Process::timePacket(Word queue, const trace::PacketLabel& packet, Nanoseconds duration) {
  const RuntimeLock lock(context_.scheduler());
  if (PacketProcessor* processor = processorOf(queue)) processor->time(packet, duration);
}

void Process::timeCopy(Word signal, Nanoseconds duration) {
  const RuntimeLock lock(context_.scheduler());
  if (runtime_) runtime_->copies.timeNext(signal, duration);
}

void Process::overlapCopy(trace::EventId entry, trace::EventId returned) {
  const RuntimeLock lock(context_.scheduler());
  if (runtime_) runtime_->copies.overlap(static_cast<Word>(entry), static_cast<Word>(returned));
}

void Process::raise(const protocol::RecordedGpuFault& recorded) {
  const RuntimeLock lock(context_.scheduler());
  if (!runtime_) return;
  runtime_->handlers.ensureStarted();
  if (PacketProcessor* processor = processorOf(recorded.queue))
    return processor->raise(recorded.packet, recorded.gpuFault);
  if (recorded.gpuFault.queueStatus == 0 &&
      std::ranges::count(runtime_->topology.agents(), recorded.agent) > 0)
    runtime_->device.raise({.agent = recorded.agent, .onError = {}}, recorded.gpuFault);
}

void Process::whileStill(const std::function<void()>& function) {
  const RuntimeLock lock(context_.scheduler());
  function();
}

}  // namespace hsareplay::mock
