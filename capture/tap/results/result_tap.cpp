#include "capture/tap/results/result_tap.h"

#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include "os/address_ranges.h"
#include "os/text/printable.h"
#include "rocm/code/kernel_name.h"

namespace hsareplay::capture {

struct ResultTap::Copy {
  trace::SubmittedWork work;
  // Set if it writes memory that the program may poll. Its thread is then held.
  std::optional<std::list<AddressRange>::iterator> destination{};
  std::atomic<bool> hasEnded = false;
};

void ResultTap::start() {
  using enum FunctionId;
  trace::ProgramMemory::Parts parts;
  for (const Word agent : collect(runtime_, hsa_iterate_agents)) {
    const bool isCpu =
        runtime_.attribute<hsa_agent_get_info>(agent, HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_CPU;
    if (isCpu) parts.cpus.insert(agent);
    // A region has the handle of its pool.
    for (const Word pool : collect(runtime_, hsa_amd_agent_iterate_memory_pools, agent))
      parts.addPool(
          pool, isCpu,
          runtime_.attribute<hsa_amd_memory_pool_get_info>(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS));
  }
  Word reachesAllMemory = 0;
  runtime_.call<hsa_system_get_info>(HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT, &reachesAllMemory);
  const std::lock_guard lock(mutex_);
  mainThread_ = ::getpid();
  mayUsePageableMemory_ = reachesAllMemory != 0;
  reader_.memory().restart(std::move(parts));
  watched_.clear();
  lateLaunches_.clear();
}

void ResultTap::onSymbol(ThreadLog& log, Word executable, const fb::SymbolT& symbol,
                         const std::shared_ptr<const KernelMetadata>& metadata) {
  const std::lock_guard lock(mutex_);
  if (symbol.kernel) {
    reader_.addKernel(symbol.address, {symbol.name, symbol.kernarg_size, metadata});
  } else if (symbol.size > 0) {
    log.writeDetail(
        Origin::Program,
        reader_.memory().addVariable(executable, symbol.name, {symbol.address, symbol.size}).description());
  }
}

void ResultTap::warnOnce(bool& hasWarned, std::string_view before, const trace::ProgramKernel& kernel,
                         std::string_view after) {
  if (!std::exchange(hasWarned, true)) warn(before, printable(KernelName(kernel.symbol).bare()), after);
}

// Any thread's doorbell may publish a packet, so it belongs to the thread that reserved its slot.
void ResultTap::noteReservation(const Function& function, const Args& args, Word result) {
  const Word slots = valueAfterWrite(function.role, result, args[function.arity - 1], args[1]) - result;
  if (function.role == Role::StoreWriteIndex || slots == 0 || slots > UINT32_MAX) return;
  const std::lock_guard lock(mutex_);
  queues_[args[0]].reservations[result] = {slots, {workCount_ + 1, ThreadGate::ownThreadId(), currentSpan()}};
  workCount_ += slots;
}

ResultTap::Submitter ResultTap::submitterOf(Queue& queue, Word index) {
  const auto found = entryAtOrBelow(queue.reservations, index);
  if (found == queue.reservations.end() || index - found->first >= found->second.slots)
    return {++workCount_, ThreadGate::ownThreadId(), currentSpan()};
  queue.reservations.erase(queue.reservations.begin(), found);
  Submitter submitter = found->second.submitter;
  submitter.number += index - found->first;
  return submitter;
}

void ResultTap::writeWork(ThreadLog& log, trace::SubmittedWork& work, const Submitter& submitter) {
  fb::WorkT& form = work.form;
  form.number = submitter.number;
  form.thread = submitter.thread == mainThread_ ? 0 : static_cast<std::uint32_t>(submitter.thread);
  form.stream = submitter.span.stream;
  form.span = submitter.span.id;
  form.site = submitter.span.site;
  if (!trace::has(wanted_, work.kernel ? fb::Contents::Kernargs : fb::Contents::Data)) form.sent.clear();
  if (work.kernel && kernelLimits_.try_emplace(form.kernel_hash).second) {
    form.kernel = work.kernel->symbol.substr(0, trace::RecordHeader::kMaxDataBytes / 4);
    if (form.kernel.starts_with(kHipKernelPrefix))
      warnOnce(warnedOfHipKernel_, "--with results: HIP's kernel ", *work.kernel,
               " is not known, so the trace lacks what it brings to the host");
  }
  log.writeDetail(Origin::Program, form);
}

// Addresses become offsets, so that a result is the same wherever its buffers lie.
void ResultTap::writeResult(ThreadLog& log, fb::ContentT content, std::span<Word> words, std::size_t bytes) {
  content.kind = fb::Contents::Results;
  std::vector<trace::WorkPointer> pointers;
  for (std::size_t i = 0; i < bytes / sizeof(Word); ++i) {
    if (!reader_.memory().mayHold(words[i])) continue;
    if (const trace::WorkPointer pointer = reader_.pointerTo(words[i], i); !pointer.isForeign())
      pointers.push_back(pointer);
  }
  for (std::size_t i = 0; i < pointers.size(); ++i) {
    const auto& [place, buffer, offset, endOf] = pointers[i];
    // One buffer's end may be the next one's start. It is taken for the end if the GPU was never given the
    // second, or if it stands beside an address inside the first.
    const auto isInFirst = [&](std::size_t other) {
      return other < pointers.size() && pointers[other].buffer == pointers[i].endOf &&
             pointers[other].offset != 0;
    };
    const bool isEnd = endOf != 0 && (buffer == 0 || isInFirst(i - 1) || isInFirst(i + 1) ||
                                      (!watched_.wasSent(buffer) && watched_.wasSent(endOf)));
    content.relocations.insert(content.relocations.end(), {place * sizeof(Word), isEnd ? endOf : buffer});
    words[place] = isEnd ? reader_.memory().numbered(endOf)->size : offset;
  }
  writer_.write(log, Origin::Program, std::move(content), bytesOf<Word>(words).first(bytes));
}

// Null if the copy's end is of no interest.
std::shared_ptr<ResultTap::Copy> ResultTap::beginCopy(ThreadLog& log, trace::SubmittedWork work,
                                                      const Submitter& submitter) {
  writeWork(log, work, submitter);
  watched_.noteCopy(work);
  if (!work.writesHost() && !work.readsProgramsBuffer) return nullptr;
  const auto copy = std::make_shared<Copy>();
  copy->work = std::move(work);
  const trace::SubmittedWork& kept = copy->work;
  if (!kept.writesHost() || reader_.namedBufferAt(kept.host.address) == nullptr) return copy;
  copy->destination = copyDestinations_.insert(
      copyDestinations_.end(), {reader_.memory().toHost(kept.host.address), kept.extent.spanIn(kept.host)});

  return copy;
}

void ResultTap::endCopy(ThreadLog& log, Copy& copy) {
  const std::lock_guard lock(mutex_);
  if (copy.hasEnded) return;
  trace::SubmittedWork& work = copy.work;
  if (work.form.kind == fb::WorkKind::Download) {
    reader_.forEachPiece(work.host, work.extent, [&](Word offset, std::span<Word> words, std::size_t bytes) {
      fb::ContentT content;
      content.work = work.form.number;
      content.offset = offset;
      if (log.isRecording()) writeResult(log, std::move(content), words, bytes);
    });
  } else if (work.form.kind == fb::WorkKind::Upload) {
    const Word submitted = work.form.values;
    reader_.readUploaded(work);
    watched_.noteCopy(work);
    fb::WorkUpdateT update;
    update.work = work.form.number;
    update.source_changed = true;
    if (work.form.values != submitted) log.writeDetail(Origin::Program, update);
  }
  if (copy.destination) copyDestinations_.erase(*copy.destination);
  copy.hasEnded = true;
}

void ResultTap::holdFor(ThreadLog& log, const Copy& copy) {
  copyLimit_.waitUntil([&] {
    watch_.look(log);
    return copy.hasEnded.load();
  });
}

ResultTap::Step ResultTap::beforeCall(ThreadLog& log, const Function& function, const Args& args) {
  gate_.enterCall();
  if (writesSignal(function.role)) acceptWritesBeforeRelease();
  if (accessesSignalOrIndex(function.role) || function.role == Role::Query) return {};
  const std::lock_guard lock(mutex_);
  for (const trace::ProgramBuffer* buffer : reader_.memory().endedBy(function, args)) {
    watched_.remove(*buffer);
    reader_.removeBuffer(*buffer);
  }
  if (function.destroys(Type::Queue)) forgetQueue(args[0]);
  if (!function.movesBytes() || !log.isRecording()) return {};
  std::vector<std::shared_ptr<Copy>> copies;
  for (trace::SubmittedWork& work : reader_.readCopies(ApiCall::live(function, args))) {
    work.form.signal = function.argument(args, Usage::Completion);
    if (auto copy = beginCopy(log, std::move(work), {++workCount_, ThreadGate::ownThreadId(), currentSpan()}))
      copies.push_back(std::move(copy));
  }
  if (copies.empty()) return {};
  copiesOfCall_[ThreadGate::ownThreadId()] = copies;
  return [this, copies](ThreadLog& observer) {
    for (const std::shared_ptr<Copy>& copy : copies) endCopy(observer, *copy);
  };
}

bool ResultTap::holdsAfterCall() {
  const std::lock_guard lock(mutex_);
  const auto found = copiesOfCall_.find(ThreadGate::ownThreadId());
  return found != copiesOfCall_.end() &&
         std::ranges::any_of(found->second, [](const auto& copy) { return copy->destination.has_value(); });
}

void ResultTap::afterCopies(ThreadLog& log, const Function& function, Word result) {
  std::unique_lock lock(mutex_);
  const auto copies = copiesOfCall_.extract(ThreadGate::ownThreadId());
  lock.unlock();
  if (!copies) return;
  for (const std::shared_ptr<Copy>& copy : copies.mapped()) {
    // A call that was refused has brought nothing.
    if (!function.succeeded(result)) copy->work.extent = {};
    if (function.role != Role::Copy || !function.succeeded(result)) endCopy(log, *copy);
    if (copy->destination) holdFor(log, *copy);
  }
}

void ResultTap::afterCall(ThreadLog& log, const Function& function, const Args& args, Word result) {
  if (writesIndex(function.role)) {
    noteReservation(function, args, result);
  } else if (function.movesBytes()) {
    afterCopies(log, function, result);
  } else if (!accessesSignalOrIndex(function.role) && function.role != Role::Query &&
             function.succeeded(result)) {
    const std::lock_guard lock(mutex_);
    if (const trace::ProgramBuffer* buffer =
            reader_.memory().afterCall(ApiCall::live(function, args), currentSpan())) {
      watched_.add(*buffer);
      if (buffer->isOnDevice() || !buffer->isRuntimes)
        log.writeDetail(Origin::Program, buffer->description());
    }
  }
  gate_.leaveCall();
}

ResultTap::Following ResultTap::onPacket(ThreadLog& log, const Packet& packet) {
  if (!log.isRecording()) return {};
  std::unique_lock lock(mutex_);
  Queue& queue = queues_[packet.queue];
  Following following;
  if (std::optional<trace::SubmittedWork> work = reader_.readPacket(packet.words)) {
    const Submitter submitter = submitterOf(queue, packet.index);
    work->form.queue = packet.queue;
    work->form.index = packet.index;
    if (work->pageableArgument != 0 && reader_.memory().find(work->pageableArgument) == nullptr &&
        mayUsePageableMemory_)
      warnOnce(warnedOfPageable_, "--with results: the kernel ", *work->kernel,
               " is given memory that is not pinned or managed, and the trace lacks what it writes there");
    if (!work->kernel) {
      if (const std::shared_ptr<Copy> copy = beginCopy(log, std::move(*work), submitter)) {
        following.onComplete = [this, copy](ThreadLog& observer) { endCopy(observer, *copy); };
        if (copy->destination)
          following.afterDoorbell = [this, copy](ThreadLog& own) { holdFor(own, *copy); };
      }
    } else if (WatchedMemory::Buffers reached = watched_.reachedBy(work->form, submitter.thread);
               reached.empty()) {
      writeWork(log, *work, submitter);
    } else {
      lock.unlock();
      following = beginLaunch(log, packet, std::move(*work), submitter, std::move(reached));
      lock.lock();
    }
  }

  // A packet that cannot be given a signal has ended when a later one with the barrier bit has.
  if (packet.words.completion() == 0 && !packet.canChange) {
    if (following.onComplete) queue.awaitingSignal.push_back(std::move(following.onComplete));
    return {};
  }
  if (!queue.awaitingSignal.empty() && packet.words.completion() != 0 && packet.words.hasBarrierBit()) {
    if (following.onComplete) queue.awaitingSignal.push_back(std::move(following.onComplete));
    following.onComplete = [steps = std::exchange(queue.awaitingSignal, {})](ThreadLog& observer) {
      for (const Step& step : steps) step(observer);
    };
  }
  return following;
}

}  // namespace hsareplay::capture
