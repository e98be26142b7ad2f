#include "mock_hsa/playback/playback.h"

#include <fmt/core.h>

#include "mock_hsa/playback/divergence_text.h"
#include "mock_hsa/runtime/runtime.h"

namespace hsareplay::mock {
namespace {

std::list<RecordedProcess> readAll(const std::vector<const protocol::Launch::Recording*>& recordings) {
  std::list<RecordedProcess> processes;
  for (const protocol::Launch::Recording* recording : recordings)
    processes.emplace_back(*recording, processes.size());
  return processes;
}

bool hasResults(const RecordedWork& work, fb::ResultForm form) {
  return std::ranges::any_of(work.results,
                             [&](const RecordedResult& result) { return result.content.form == form; });
}

}  // namespace

Playback::Playback(Context& context, const std::vector<const protocol::Launch::Recording*>& recordings)
    : context_(context),
      recorded_(readAll(recordings)),
      usesSpans_(hsareplay_spans_current != nullptr &&
                 std::ranges::any_of(recorded_, &RecordedProcess::hasSpans)),
      matcher_(recorded_, liveBuffers_, usesSpans_),
      delivery_(reader_, liveBuffers_, [this](std::string_view text) { warn(text, std::string(text)); }) {}

void Playback::warn(std::string_view kind, const std::string& sentence) {
  if (warned_.contains(kind)) return;
  warned_.emplace(kind);
  fmt::print(stderr, "hsareplay: warning: {}\n", sentence);
}

void Playback::start(const Topology& topology) {
  isInstant_ = false;
  trace::ProgramMemory::Parts parts;
  for (const Word handle : topology.agents()) {
    const Part& agent = topology.agent(handle);
    if (agent.isCpu()) parts.cpus.insert(handle);
    const auto pools = agent.parts.find(Domain::Pool);
    for (const Word pool : pools != agent.parts.end() ? pools->second : std::vector<Word>())
      parts.addPool(pool, agent.isCpu(),
                    topology.get(Domain::Pool, pool).memoryNumber(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS));
  }
  reader_.memory().restart(std::move(parts));
  threads_.noteStart();
  knownSymbols_.clear();
  queues_.clear();
}

Playback::Submitter Playback::caller() {
  const auto [birth, isNew] = birthOrder_.try_emplace(context_.site().thread);
  if (isNew) birth->second = threads_.placeOfCaller();
  return {1, context_.site(), birth->second};
}

void Playback::noteBuffer(const trace::ProgramBuffer* buffer) {
  if (buffer != nullptr && (buffer->isOnDevice() || !buffer->isRuntimes))
    liveBuffers_.add(buffer->description(), kernel::threadId() == ::getpid(), buffer->address);
}

void Playback::noteCode(const Runtime& runtime, Word executable) {
  for (const Word handle : runtime.loader.executables.get(executable).symbols) {
    const Symbol& symbol = runtime.loader.symbols.get(handle);
    if (symbol.external || !knownSymbols_.insert(handle).second) continue;
    if (symbol.code.kernel) {
      reader_.addKernel(symbol.address, {symbol.code.name, symbol.code.kernargSize, symbol.code.metadata});
    } else if (symbol.code.size > 0) {
      noteBuffer(
          &reader_.memory().addVariable(executable, symbol.code.name, {symbol.address, symbol.code.size}));
    }
  }
}

// Work that the queue never completes must hold no other back.
void Playback::forgetQueue(Word queue) {
  queues_.erase(queue);
  for (auto& [ticket, pending] : pending_) {
    if (pending.live.form.queue == queue) stopChanging(ticket, pending);
  }
}

void Playback::stopChanging(Ticket ticket, Pending& pending) {
  for (const Word buffer : std::exchange(pending.changedBuffers, {})) {
    changers_[buffer].erase(ticket);
    if (changers_[buffer].empty()) changers_.erase(buffer);
  }
}

void Playback::beforeCall(const Runtime& runtime, const Function& function, const Args& args) {
  if (isInstant_ && (function.role == Role::Store || function.role == Role::Copy))
    context_.scheduler().beginOwnWork();
  for (const trace::ProgramBuffer* buffer : reader_.memory().endedBy(function, args))
    reader_.removeBuffer(*buffer);
  if (function.destroys(Type::Queue)) {
    const mock::Queue* queue = runtime.queues.find(args[0]);
    if (queue != nullptr && queue->users == 1) forgetQueue(args[0]);
  }
  if (const Executable* executable =
          function.destroys(Type::Executable) ? runtime.loader.executables.find(args[0]) : nullptr) {
    for (const Word symbol : executable->symbols) knownSymbols_.erase(symbol);
  }
  if (!function.movesBytes()) return;
  copiesOfCall_.clear();
  for (trace::SubmittedWork& copy : reader_.readCopies(ApiCall::live(function, args)))
    copiesOfCall_.push_back(submit(std::move(copy), caller()));
}

void Playback::afterCall(const Runtime& runtime, const Function& function, const Args& args, Word result) {
  if (writesIndex(function.role)) {
    const Word slots = valueAfterWrite(function.role, result, args[function.arity - 1], args[1]) - result;
    if (function.role != Role::StoreWriteIndex && slots != 0)
      (queues_[args[0]].reservations[result] = caller()).slots = slots;
  } else if (function.role == Role::LoadCode) {
    noteCode(runtime, args[0]);
  } else if (function.movesBytes()) {
    // No engine has taken those of a copy that is over when the call returns.
    for (const Ticket ticket : takeCopies()) finish(ticket);
  } else if (!accessesSignalOrIndex(function.role) && function.role != Role::Query) {
    noteBuffer(reader_.memory().afterCall(ApiCall::live(function, args),
                                          usesSpans_ ? context_.site().span : Span{}));
  }
  if (isInstant_) context_.scheduler().finishOwnWork();
  if (!heldFor_.empty()) awaitHeldWork();
}

void Playback::afterRefusal() {
  for (const Ticket ticket : takeCopies()) forget(ticket);
  context_.scheduler().finishOwnWork();
}

void Playback::forget(Ticket ticket) {
  const auto pending = pending_.extract(ticket);
  if (pending && pending.mapped().writesHost) --pendingHostWrites_;
  for (Task* thread : heldThreads_) context_.scheduler().wake(*thread);
}

// In real time, a thread that polls memory could see a flag before the results that it announces. The
// recording held that thread until the work had ended, and so does this. Under a seed, no thread runs while
// results are written.
void Playback::awaitHeldWork() {
  constexpr Nanoseconds kLongestHold = kSecond;
  Scheduler& scheduler = context_.scheduler();
  const auto held = heldFor_.extract(scheduler.currentThreadNumber());
  if (!held) return;
  heldThreads_.push_back(&scheduler.currentThread());
  const auto isOver = [&] {
    const auto found = pending_.find(held.mapped());
    return found == pending_.end() || found->second.hasWrittenChanges;
  };
  for (const Nanoseconds end = scheduler.now() + kLongestHold; !isOver() && scheduler.now() < end;)
    scheduler.block(end);
  std::erase(heldThreads_, &scheduler.currentThread());
}

// A thread's own packets are read at its doorbell, even behind a slot that another thread has yet to fill.
void Playback::onDoorbell(const Ring& ring, Word value) {
  const Word handle = toWord(&ring.abi);
  Queue& queue = queues_[handle];
  queue.lastRinger = caller();
  // The device may have taken a barrier that was filled after its doorbell.
  queue.firstUnread = std::max(queue.firstUnread, Word{ring.abi.read_dispatch_id});
  const Word end = std::min(Word{ring.abi.write_dispatch_id}, ring.abi.read_dispatch_id + ring.size);
  for (Word index = queue.firstUnread; index < end; ++index) {
    const auto reserved = entryAtOrBelow(queue.reservations, index);
    const bool isOwn = index <= value && reserved != queue.reservations.end() &&
                       reserved->second.site.thread == context_.site().thread;
    if (AqlPacket packet; (index == queue.firstUnread || isOwn) && packet.loadFrom(ring.slot(index)))
      readPacket(handle, index, packet);
  }
}

void Playback::readPacket(Word handle, Word index, const AqlPacket& packet) {
  Queue& queue = queues_[handle];
  if (index < queue.firstUnread || !queue.readAhead.insert(index).second) return;
  if (std::optional<trace::SubmittedWork> work = reader_.readPacket(packet)) {
    work->form.queue = handle;
    const auto reserved = entryAtOrBelow(queue.reservations, index);
    const bool isReserved =
        reserved != queue.reservations.end() && index - reserved->first < reserved->second.slots;
    queue.waiting[index] = {packet.words[AqlPacket::kKernelObject],
                            submit(std::move(*work), isReserved ? reserved->second : queue.lastRinger)};
  }
  while (queue.readAhead.erase(queue.firstUnread) > 0) ++queue.firstUnread;
  std::erase_if(queue.reservations,
                [&](const auto& one) { return one.first + one.second.slots <= queue.firstUnread; });
}

Playback::Ticket Playback::submit(trace::SubmittedWork submission, const Submitter& submitter) {
  Pending work{{std::move(submission), submitter.site, submitter.birthOrder}, {}};
  LiveWork& live = work.live;
  live.form.stream = submitter.site.span.stream;
  if (live.kernel && (!matcher_.isInOrder() || (pendingHostWrites_ == 0 && canAffordInputsOf(live))))
    live.form.inputs = reader_.hashOfInputs(live.form);
  auto found = matcher_.match(live);
  if (const auto* departure = std::get_if<Departure>(&found)) {
    if (!isPastFailure(*departure)) diverge(*departure);
    return 0;
  }
  work.match = std::get<WorkMatcher::Match>(std::move(found));
  const RecordedWork& recorded = *work.match.work;
  ++context_.jobCounters().playedWork;
  hasReachedFailure_ = hasReachedFailure_ || recorded.isEndless() || recorded.fault() != nullptr;
  if (matcher_.hasLookalikes() && live.birthOrder >= recorded.process->birthOrder.size())
    warn("threads",
         "some recorded threads send the same and get different results. The live program has further "
         "threads, so the order of creation does not tell them apart, and one may get another's results");
  if (work.match.isGuess)
    warn("guess",
         "a thread's work fits several places in the recording, and gets the results of the likeliest. Give "
         "each task something of its own in an argument or an upload, so that playback can tell them apart");
  if (work.match.isOutOfOrder)
    warn("order",
         "several threads work on one part of a buffer, in another order than they were recorded. Each gets "
         "its own recorded results, which are wrong if they depend on that order");
  delivery_.learnHostAddresses(recorded.form, live.form);
  const bool hasOtherValues = differenceInValues(recorded.form, live).has_value();
  if (hasOtherValues && !live.readsProgramsBuffer) reportOtherValues(work);
  work.comparesAgain = (hasOtherValues && live.readsProgramsBuffer) || hasOtherInputs(work);
  work.writesHost = live.writesHost() || !recorded.results.empty();
  pendingHostWrites_ += work.writesHost ? 1 : 0;

  const bool isPolledCopy =
      live.writesHost() && reader_.namedBufferAt(live.host.address) != nullptr && !recorded.results.empty();
  if (context_.runsInRealTime && (isPolledCopy || hasResults(recorded, fb::ResultForm::Changes)))
    heldFor_[submitter.site.thread] = lastTicket_ + 1;
  if (live.writesHost()) live.host.address = reader_.memory().toHost(live.host.address);
  for (const RecordedResult& result : recorded.results) {
    if (result.content.buffer != 0 && result.content.form == fb::ResultForm::Changes)
      work.changedBuffers.insert(work.match.buffers.at(result.content.buffer));
  }
  ++lastTicket_;
  for (const Word buffer : work.changedBuffers) changers_[buffer].insert(lastTicket_);
  pending_.emplace(lastTicket_, std::move(work));
  return lastTicket_;
}

// How much work a program submits behind a kernel that hangs or faults is a matter of timing.
bool Playback::isPastFailure(const Departure& departure) const {
  const auto faults = [](const RecordedProcess& process) { return !process.source.faults.empty(); };
  return departure.recorded == nullptr &&
         (hasReachedFailure_ || (!matcher_.isInOrder() && std::ranges::any_of(recorded_, faults)));
}

// In order, inputs serve only for a warning, which is not worth hashing megabytes at every launch.
bool Playback::canAffordInputsOf(const LiveWork& live) {
  constexpr Word kMostBytes = Word{64} << 20;
  Word bytes = 0;
  for (const AddressRange& input : reader_.inputsOf(live.form)) bytes += input.size;
  return bytes <= trace::kResultPieceBytes || (largeInputBytes_ += bytes) <= kMostBytes;
}

bool Playback::hasOtherInputs(const Pending& pending) {
  const Word recorded = pending.match.work->form.inputs;
  return pending.match.isUnambiguous && recorded != 0 && pending.live.form.inputs != 0 &&
         recorded != pending.live.form.inputs;
}

void Playback::reportOtherValues(const Pending& pending) {
  const LiveWork& live = pending.live;
  const RecordedWork& recorded = *pending.match.work;
  if (trace::has(recorded.process->contents, live.kernel ? fb::Contents::Kernargs : fb::Contents::Data))
    return diverge({live, &recorded});
  const std::string subject = subjectOf(live.form, live.kernel.get());
  warn(live.kernel ? "arguments" : "data",
       fmt::format(
           "{} has other {} than in the recording, and gets the recorded results all the same. Record with "
           "--with results,kernargs,data to make that a divergence",
           subject, live.kernel ? "arguments" : "data"));
}

Playback::Ticket Playback::startKernel(Word queue, Word index, const AqlPacket& packet,
                                       DispatchOutcome& outcome) {
  Queue& known = queues_[queue];
  // A slot may be filled after its doorbell.
  readPacket(queue, index, packet);
  const auto found = known.waiting.find(index);
  if (found == known.waiting.end() || found->second.first != packet.words[AqlPacket::kKernelObject]) return 0;
  const Ticket ticket = known.waiting.extract(found).mapped().second;
  const auto pending = pending_.find(ticket);
  if (pending == pending_.end()) return 0;
  const RecordedWork& recorded = *pending->second.match.work;
  if (const protocol::GpuFault* fault = recorded.fault()) outcome.gpuFault = *fault;
  if (isInstant_ && outcome.duration == 0) outcome.duration = 1;
  const bool isLate = hasResults(recorded, fb::ResultForm::LateChanges);
  if (!isLate && !outcome.gpuFault && !isEndless(ticket)) return ticket;

  // The host gets time to make those of the late changes that are its own.
  constexpr Nanoseconds kMillisecond = kSecond / 1000;
  const Nanoseconds shortest =
      hasResults(recorded, fb::ResultForm::Changes) ? 50 * kMillisecond : kMillisecond;
  if (isLate)
    outcome.duration = std::max(outcome.duration, std::clamp(2 * recorded.lateness, shortest, kSecond));
  writeEarlyChanges(ticket, pending->second);
  context_.scheduler().progress();
  return ticket;
}

bool Playback::isEndless(Ticket ticket) const {
  const auto found = pending_.find(ticket);
  return found != pending_.end() && found->second.match.work->isEndless();
}

bool Playback::replaces(Ticket ticket) const {
  const auto found = pending_.find(ticket);
  return found != pending_.end() && ResultDelivery::hasWholeDownload(*found->second.match.work);
}

bool Playback::awaitsEarlierKernel(Ticket ticket) const {
  const auto found = pending_.find(ticket);
  return found != pending_.end() && std::ranges::any_of(found->second.changedBuffers, [&](Word buffer) {
           return *changers_.at(buffer).begin() < ticket;
         });
}

void Playback::writeEarlyChanges(Ticket ticket, Pending& pending) {
  if (std::exchange(pending.hasWrittenChanges, true)) return;
  stopChanging(ticket, pending);
  LiveWork& live = pending.live;
  if (pending.comparesAgain) live.form.inputs = reader_.hashOfInputs(live.form);
  // With several threads, those of them that have nothing to do with the kernel may write near its inputs.
  if (hasOtherInputs(pending) && !warned_.contains("inputs") &&
      (matcher_.isInOrder() ? !ProgramThreads::areSeveral() : pending.match.hasOwnInputs))
    warn("inputs",
         fmt::format("the host memory that {} is given differs from the recording's, and the kernel gets "
                     "the recorded results all the same",
                     subjectOf(live.form, live.kernel.get())));
  // A thread that submits work is taken to own the buffers that no other thread's kernels use.
  const auto isKernelsOwn = [&] {
    return matcher_.isInOrder() ? !ProgramThreads::areSeveral() : !pending.match.isOfSeveralThreads;
  };
  delivery_.writeChanges(pending.match, fb::ResultForm::Changes, hasOtherInputs(pending), isKernelsOwn);
  for (Task* thread : heldThreads_) context_.scheduler().wake(*thread);
}

void Playback::finish(Ticket ticket) {
  const auto found = pending_.find(ticket);
  if (found == pending_.end()) return;
  Pending& pending = found->second;
  LiveWork& live = pending.live;
  if (live.kernel) {
    writeEarlyChanges(ticket, pending);
    delivery_.writeChanges(pending.match, fb::ResultForm::LateChanges, false, [] { return false; });
  } else if (replaces(ticket)) {
    if (isMapped(live.host.address, live.extent.spanIn(live.host)))
      delivery_.writeDownload(pending.match, live.host, live.extent);
  } else if (live.form.kind == fb::WorkKind::Download) {
    warn("download",
         "the recording did not see a copy to the host end, so that copy brings no recorded result");
  } else if (pending.comparesAgain) {
    reader_.readUploaded(live);
    if (differenceInValues(pending.match.work->form, live)) reportOtherValues(pending);
  }
  forget(ticket);
}

void Playback::diverge(const Departure& departure) {
  const Departure* cause = matcher_.causeOf(departure);
  protocol::ProcessResult result{.verdict = protocol::Verdict::Diverged};
  protocol::Divergence& divergence =
      result.divergence.emplace(cause != nullptr ? describe(*cause, liveBuffers_, {})
                                                 : describe(departure, liveBuffers_, matcher_.pairs()));
  if (divergence.trace.empty()) divergence.trace = recorded_.front().source.trace;
  if (cause != nullptr) {
    result.message = "Playback went on from there, until " +
                     (departure.live ? "this did not fit: " + describe(departure, liveBuffers_, {}).call
                                     : "the program ended without the recorded work");
  } else if (departure.recorded == nullptr && !std::ranges::all_of(recorded_, &RecordedProcess::isWhole)) {
    result.message = "The recording stops before the program's end";
  }
  context_.onDivergence(std::move(result));
}

void Playback::atExit() {
  if (const std::optional<Departure> missing = matcher_.firstMissing()) diverge(*missing);
}

}  // namespace hsareplay::mock
