// How the checks follow HSA's calls and the device's work.
#include "mock_hsa/checks/checks.h"

namespace hsareplay::mock {

Checks::Checks(Runtime& runtime, Findings::Sink sink) : runtime_(runtime), findings_(std::move(sink)) {
  if (!checks_.pointers) return;
  // The end of one allocation must not be the start of another that has been freed.
  runtime.memory.leaveGaps();
  runtime.handleHistory.isQuarantined = [this](Word address) {
    const CheckedBuffers::Pointer buffer = buffers_.find(address);
    return buffer && buffer->isQuarantined;
  };
}

Word Checks::call(const Function& function, const Args& args, Word (*implementation)(Runtime&, const Args&)) {
  if (function.role == Role::Query) return implementation(runtime_, args);
  catchUp();
  if (followsOrder()) beforeCall(function, args);
  const bool endsMemory = function.destroys(Type::Address) || function.role == Role::Unlock;
  std::shared_ptr<Allocation> ended = endsMemory ? runtime_.memory.find(args[0]) : nullptr;
  const Word result = implementation(runtime_, args);
  if (!function.succeeded(narrowed(function.result, result))) return result;
  objects_.afterSuccess(function, args, context_.site());
  if (followsOrder()) {
    followSignals(function, args);
    followMemory(function, args, std::move(ended));
  }
  findings_.send();
  return result;
}

void Checks::beforeCall(const Function& function, const Args& args) {
  if (makers_.of(context_.site()) != CallMaker::Hip || context_.thread().runsHandlers) return;
  const Signal* signal = accessesSignalOrIndex(function.role) ? runtime_.signals.memoryOf(args[0]) : nullptr;
  const bool rings = signal != nullptr && signal->doorbellOf != nullptr && function.role == Role::Store;
  // A thread of HIP's keeps waiting for kernels' calls of printf, on a signal that no work completes.
  const bool awaitsWork =
      signal != nullptr && readsSignal(function.role) && (signal->claims > 0 || signal->completedSinceWrite);
  OpenHipCall* open = openCall();
  if (open != nullptr && rings) submitReserved(*open);
  if (open == nullptr && (rings || awaitsWork || function.role == Role::Copy)) hip_.waitForAll();
}

void Checks::followSignals(const Function& function, const Args& args) {
  if (OpenHipCall* open = writesIndex(function.role) ? openCall() : nullptr) {
    const auto& reservation = context_.thread().reservation;
    const bool isNew = reservation.site.call == context_.site().call;
    if (isNew && makers_.of(context_.site()) == CallMaker::Hip)
      open->reserved.push_back({reservation.queue, reservation.first, reservation.end});
  }
  if (isOneOf<Role::Load, Role::Exchange, Role::Cas>(function.role)) hsa_.hostReads(args[0]);
  if (writesSignal(function.role)) hsa_.hostWrites(args[0], function.role == Role::Store);
  if (function.has(Usage::Awaited)) {
    const std::vector<Word>* group = function.waitsForGroup() ? runtime_.groups.find(args[0]) : nullptr;
    const std::vector<Word> signals =
        group != nullptr ? *group : ApiCall::live(function, args).values(Usage::Awaited);
    for (const Word signal : signals)
      isWait(function.role) ? hsa_.hostReads(signal) : hsa_.hostWatches(signal);
  }
  if (function.id == FunctionId::hsa_amd_signal_value_pointer) hsa_.hostReads(args[0]);
  if (function.destroys(Type::Signal)) hsa_.forgetSignal(args[0]);
  // A cooperative queue lives on for its other users.
  if ((function.destroys(Type::Queue) && runtime_.queues.find(args[0]) == nullptr) ||
      function.id == FunctionId::hsa_queue_inactivate)
    hsa_.endQueue(args[0]);
}

void Checks::addTransfer(CheckedWork& work, MemoryAccess::Kind kind, const Rows& rows, const Extent& extent) {
  if (extent.empty()) return;
  CheckedBuffers::Pointer buffer = buffers_.find(rows.address);
  // A variable's bounds are not known, so all of a code object's memory is one buffer.
  if (const LoadedCode* code = buffer && !buffer->freed ? nullptr : runtime_.loader.codeAt(rows.address)) {
    buffers_.add({.start = code->base(), .size = code->size, .isUsers = true});
    buffer = buffers_.find(rows.address);
  }
  const bool isInPool = buffer && !buffer->isReleased && runtime_.memory.findAllocation(rows.address);
  if (!buffer || !buffer->isUsers || (buffer->freed && !isInPool)) {
    work.usesUnknownMemory = true;
  } else if (checks_.races) {
    work.uses.push_back({buffer, {.kind = kind, .rows = rows, .extent = extent}});
  }
}

void Checks::runNow(CheckedWork work) {
  if (makers_.of(context_.site()) != CallMaker::Hip) return hsa_.runOnHost(std::move(work));
  work.usesUnknownMemory = true;
  if (OpenHipCall* open = openCall()) submitFromHip(*open, std::move(work));
}

void Checks::release(Word start, Word size) {
  for (const CheckedBuffers::Pointer& buffer : buffers_.within(start, size)) {
    if (!buffer->freed && makers_.of(context_.site()) != CallMaker::Hip)
      hsa_.runOnHost({{std::string(describe(context_.site().function).name), context_.site()},
                      {{buffer, {.kind = MemoryAccess::Kind::Free, .rows = {buffer->start}}}}});
    buffer->freed = buffer->freed.value_or(context_.site());
    buffer->isReleased = true;
  }
  if (!checks_.pointers) buffers_.erase(start, size);
}

void Checks::followMemory(const Function& function, const Args& args, std::shared_ptr<Allocation> ended) {
  using enum FunctionId;
  using enum MemoryAccess::Kind;
  if (accessesSignalOrIndex(function.role)) return;
  const CallSite& site = context_.site();
  const bool isUsers = makers_.of(site) != CallMaker::Hip;
  const Memory& memory = runtime_.memory;
  if (function.id == hsa_memory_copy || function.id == hsa_amd_memory_fill) {
    const bool copies = function.id == hsa_memory_copy;
    CheckedWork work{{copies ? "a copy" : "a fill", site}};
    if (copies) addTransfer(work, Read, {memory.toHost(args[1])}, {args[2]});
    addTransfer(work, Write, {memory.toHost(args[0])}, {copies ? args[2] : args[2] * sizeof(std::uint32_t)});
    runNow(std::move(work));
  } else if (function.role == Role::Lock) {
    if (!isUsers && site.span && !site.span.is(SpanRole::Memory))
      return void(launches_.locksForCopies.insert(args[0]));
    // Locked ranges may overlap, and then the first stands for the others.
    if (std::ranges::all_of(buffers_.within(args[0], args[1]),
                            [](const auto& other) { return other->freed.has_value(); }))
      buffers_.add(
          {.start = args[0], .size = args[1], .created = site, .isUsers = isUsers, .isLocked = true});
  } else if (function.role == Role::Unlock) {
    launches_.locksForCopies.erase(args[0]);
    const CheckedBuffers::Pointer buffer = buffers_.find(args[0]);
    if (!ended || ended.use_count() > 1 || !buffer || !buffer->isLocked || buffer->start != args[0]) return;
    release(buffer->start, buffer->size);
    // The memory is pageable again, and only the GPU's own address for it, if it had one, has ended.
    buffers_.erase(buffer->start, buffer->size);
    if (!checks_.pointers || !ended->mapping) return;
    buffers_.add({.start = ended->agentStart,
                  .size = ended->size,
                  .created = buffer->created,
                  .freed = buffer->freed,
                  .isReleased = true});
    buffers_.quarantine(std::move(ended));
  } else if (function.id == hsa_amd_vmem_map) {
    buffers_.add({.start = args[0], .size = args[1], .created = site, .isUsers = true});
  } else if (function.id == hsa_amd_vmem_unmap) {
    release(args[0], args[1]);
  } else if (function.id == hsa_amd_svm_attributes_set) {
    if (const CheckedBuffers::Pointer old = buffers_.find(args[0]); old && old->freed)
      buffers_.erase(old->start, old->size);
  } else if (function.creates(Type::Address)) {
    const ApiCall call = ApiCall::live(function, args);
    const std::shared_ptr<Allocation> made = memory.findAllocation(call.value(Usage::Created));
    buffers_.erase(call.value(Usage::Created), made ? made->size : createdBytes(call));
    if (made)
      buffers_.add({.start = made->start,
                    .size = function.imports() ? made->size : createdBytes(call),
                    .created = site,
                    .isUsers = isUsers});
  } else if (ended && !memory.findAllocation(ended->start)) {
    release(ended->start, ended->size);
    if (checks_.pointers) buffers_.quarantine(std::move(ended));
  }
}

void Checks::submitPacket(const HsaOrder::WorkId& id, const SubmittedPacket& entry) {
  if (!followsOrder()) return;
  CheckedWork work;
  const Symbol* kernel = runtime_.loader.kernelOf(entry.packet);
  const CallMaker maker = makers_.of(entry.submitted);
  // OpenMP passes numbers as pointers, and the start of an array of which only a later part is on the GPU.
  const bool isChecked = kernel != nullptr && !kernel->code.name.starts_with(kHipKernelPrefix) &&
                         maker != CallMaker::OpenMp && (maker != CallMaker::Hip || !entry.submitted.span);
  if (isChecked)
    work = launches_.check(*kernel, entry.packet, entry.submitted, LaunchCheck::Pools::AreUnseen);
  // Without the call of HIP, the launch's stream is not known.
  if (maker == CallMaker::Hip) work.uses.clear();
  hsa_.submit(id, std::move(work));
  findings_.send();
}

void Checks::submitCopy(const Copy& copy) {
  using enum MemoryAccess::Kind;
  if (!followsOrder()) return;
  CheckedWork work{{"a copy", copy.submitted}};
  for (const Transfer& transfer : copy.transfers) {
    addTransfer(work, copy.swaps ? Write : Read, transfer.from, transfer.extent);
    addTransfer(work, Write, transfer.to, transfer.extent);
  }
  const bool isHips = makers_.of(copy.submitted) == CallMaker::Hip;
  hsa_.submit({0, copy.number}, isHips ? CheckedWork{} : work);
  if (OpenHipCall* open = isHips ? openCall() : nullptr) {
    open->couldHaveWaited = true;
    submitFromHip(*open, std::move(work));
  }
}

void Checks::startWork(const HsaOrder::WorkId& id, std::span<const Word> dependencies, bool hasBarrierBit) {
  hsa_.start(id, dependencies, hasBarrierBit);
  findings_.send();
}

void Checks::completeWork(const HsaOrder::WorkId& id, Word signal) { hsa_.complete(id, signal); }

void Checks::finish(LiveObjects::Tools tools) {
  if (std::exchange(isFinished_, true)) return;
  catchUp();
  if (checks_.leaks) objects_.reportLeaks(findings_, tools);
  findings_.send();
}

}  // namespace hsareplay::mock
