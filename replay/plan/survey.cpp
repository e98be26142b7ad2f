#include "replay/plan/survey.h"

#include <fmt/core.h>

#include "os/error.h"
#include "trace/format/recorded_call.h"
#include "trace/format/share_name.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

class Surveyor {
 public:
  Surveyor(const TraceSource& source, const ReplayOptions& options) : source_(source) {
    survey_.options = options;
    if (options.recordedKernels) survey_.contents = ContentStore(fb::Contents::ANY);
  }

  Survey run() && {
    TraceView view = survey_.view();
    Summarizer summarizer(source_, view.tracking());
    isInCheckpoint_ = summarizer.header().first_event > 0;
    const bool isTimed = has(summarizer.header().contents, fb::Contents::KernelTimes);
    while (const std::optional<NestedEvent> nested = summarizer.next()) {
      if (isTimed) noteDuration(*nested);
      if (!survey_.options.recordedTool) {
        if (TraceView::isProgramsOwn(*nested)) observe(*nested);
      } else if (const std::optional<NestedEvent> seen = view.see(*nested, summarizer.state())) {
        observe(*seen);
      }
    }
    survey_.summary = std::move(summarizer).finish();
    std::ranges::sort(survey_.durations);
    checkLimits();
    for (const CallInFlight& open : survey_.summary.inFlight) {
      if (!open.pollResult) survey_.longCalls[open.call.id].packets = packetsIn(open.call);
    }
    for (const auto& [entry, hash] : imageHashes_) {
      if (ContentStore::Blob image = survey_.contents.find(hash)) survey_.images[entry] = std::move(image);
    }
    survey_.diedOfQueueError = inQueueError_ && !survey_.summary.complete && !survey_.summary.isStuck();
    survey_.declinedFaults = hadFault_ && !tookFault_;
    if (survey_.summary.isStuck() || hadError_) surveyDevice();
    return std::move(survey_);
  }

 private:
  struct PacketCount {
    EventId call{};
    std::uint32_t packets = 0;
  };

  struct SignalUse {
    Word key = 0;
    bool isExposed = false;
  };

  void checkLimits() const {
    constexpr Word kLongestGap = Word{1} << 24;
    if (longestGap_ > kLongestGap)
      throw Error(fmt::format("{} cannot be replayed: it lacks more than {} packets in a row", source_.name(),
                              kLongestGap));
    if (!survey_.options.recordedKernels) return;
    const fb::HeaderT& header = survey_.summary.header;
    if (!has(header.contents, fb::Contents::Code) || !has(header.contents, fb::Contents::Kernargs))
      throw Error(
          "--kernels recorded: this trace lacks code or arguments; record it with --with code,kernargs,data");
    if (header.first_event > 0)
      throw Error("--kernels recorded: this trace lacks its front, and so what its kernels work on");
  }

  void surveyDevice() {
    // The first device error stops a queue or the process, so no job survives many.
    constexpr std::size_t kMostTraced = 1024;
    std::size_t traced = 0;
    const diagnosis::RecordedState state(
        source_, [&](const diagnosis::RecordedState& then, EventId event, const fb::DeviceError& error) {
          if (++traced > kMostTraced) return;
          if (const auto dispatch = diagnosis::inferFaultedDispatch(then, error))
            survey_.faultedDispatches[event] = *dispatch;
        });
    if (survey_.summary.isStuck()) surveyEnd(state);
    for (const auto& [event, dispatch] : survey_.faultedDispatches) {
      survey_.holds.byEvent[dispatch.packet.event] = true;
      if (dispatch.packet.original) survey_.holds.byEvent[*dispatch.packet.original] = true;
    }
  }

  void surveyEnd(const diagnosis::RecordedState& state) {
    survey_.holds = diagnosis::inferHolds(state, survey_.summary);
    survey_.metInWaits = state.metInWaits;
    for (const auto& [event, slot] : state.unseen) {
      if (slot.state != protocol::HangSnapshot::Work::State::Unpublished)
        survey_.unseenPackets[event] = slot.state == protocol::HangSnapshot::Work::State::Behind;
    }
    for (const auto& [handle, queue] : state.objects.queues()) {
      for (const TracedPacket& packet : queue.packets) {
        if (packet.position >= queue.firstUnrung())
          survey_.unrungPackets.insert({packet.event, packet.original.value_or(packet.event)});
      }
    }
    // Under a tool, a signal's last value may be the tool's doing.
    for (const auto& [handle, signal] : state.objects.signals()) {
      if ((signal.isExposed || signal.isShared) && !survey_.leavesToolOut() &&
          survey_.summary.withoutProgress > 0)
        survey_.exposedSamples[handle] = signal.sampled();
    }
    for (const TracedShare& share : state.objects.shares()) {
      const TracedSignal* signal = state.objects.signal(share.signal);
      if (signal != nullptr && signal->sampled() > 0 && survey_.shares.contains(share.key))
        survey_.shares[share.key].endsAboveZero = true;
    }
    for (const auto& [id, copy] : state.objects.copies()) {
      if (!state.blockersOf(copy).empty()) survey_.blockedCopies.insert(copy.event);
    }
    if (!survey_.options.recordedTool) return;
    for (const auto& [handle, queue] : state.objects.queues()) {
      if (queue.isRewritten) survey_.rewrittenQueues.insert(handle);
    }
    std::ranges::copy_if(state.stuckThreads(survey_.summary), std::back_inserter(survey_.threadsInTool),
                         [](const protocol::HangSnapshot::Thread& thread) { return thread.inTool; });
  }

  std::uint32_t packetsIn(const OpenCall& call) {
    const PacketCount& count = packetCounts_[call.thread];
    return count.call == call.id ? count.packets : 0;
  }

  [[gnu::always_inline]] void observe(const NestedEvent& nested) {
    const Event& event = nested.event;
    survey_.endsInMachine = false;
    if (sharesSignals_) noteSharedWork(nested);
    if (event.kind == Kind::Enter && !survey_.functions[indexOf(event.function)])
      survey_.functions.set(indexOf(event.function));
    if (event.kind == Kind::Enter && describe(event.function).role == Role::Copy) beginCopy(nested.id);
    if (event.kind == Kind::Return && nested.entry != nullptr) {
      if (!openCopies_.empty()) endCopies(nested);
      if (number(nested.id) - number(nested.entry->id) >= Survey::kLookAhead)
        survey_.longCalls[nested.entry->id] = {true,
                                               nested.id,
                                               resultOf(event),
                                               {event.data.begin(), event.data.end()},
                                               packetsIn(*nested.entry)};
      if (!event.data.empty()) noteCodeSource(event, nested.entry->id);
      if (!accessesSignalOrIndex(describe(event.function).role)) noteSharing(nested);
    } else if (event.kind == Kind::Packet && nested.parent != nullptr) {
      PacketCount& count = packetCounts_[event.thread];
      count = {nested.parent->id, packetsIn(*nested.parent) + 1};
    } else if (event.kind == Kind::Detail) {
      observeDetail(nested);
    } else if (event.kind == Kind::CallbackReturn) {
      const CallbackKind kind = describe(event.function).callback()->callback;
      if (kind == CallbackKind::QueueError) inQueueError_ = false;
      if (kind == CallbackKind::SystemEvent && resultOf(event) == 0) tookFault_ = true;
    }
  }

  void noteSharing(const NestedEvent& returned) {
    const OpenCall& entry = *returned.entry;
    const Function& function = describe(entry.function);
    if (!function.succeeded(resultOf(returned.event))) return;
    if (function.id == FunctionId::hsa_amd_signal_value_pointer) {
      SignalUse& signal = signalUses_[entry.args[0]];
      signal.isExposed = true;
      if (signal.key != 0) survey_.shares[signal.key].isExposed = true;
    } else if (function.id == FunctionId::hsa_signal_destroy) {
      signalUses_.erase(entry.args[0]);
    } else if (function.id == FunctionId::hsa_amd_vmem_map && importedHandles_.contains(entry.args[3])) {
      Word& bytes = survey_.importedBytes[importedHandles_[entry.args[3]]];
      bytes = std::max(bytes, entry.args[2] + entry.args[1]);
    } else if (function.shares()) {
      const Word key = survey_.shareKeys[entry.id] = shareKeyOf(returned.event, returned.id);
      Survey::ShareUse& use = survey_.shares[key];
      use.isExported = use.isExported || function.exports();
      const Usage subject = function.exports() ? Usage::Exported : Usage::Created;
      const Word handle =
          recordedCall(function, entry.args, entry.inputs, returned.event.data).value(subject);
      if (function.creates(Type::VmemHandle)) importedHandles_[handle] = entry.id;
      if (function.typeOf(subject) != Type::Signal) return;
      signalUses_[handle].key = key;
      use.isSignal = sharesSignals_ = true;
      use.isExposed = use.isExposed || signalUses_[handle].isExposed;
    }
  }

  void noteSharedWork(const NestedEvent& nested) {
    const Event& event = nested.event;
    const bool isCopy = event.kind == Kind::Enter && describe(event.function).role == Role::Copy;
    if (isCopy || event.kind == Kind::Packet) {
      const auto signal =
          signalUses_.find(isCopy ? describe(event.function).argument(event.words, Usage::Completion)
                                  : packetOf(event).completion());
      if (signal == signalUses_.end() || signal->second.key == 0) return;
      survey_.shares[signal->second.key].lastWork = {nested.id, event.time};
      keysWithWork_.insert(signal->second.key);
    }
    if (event.kind != Kind::Return || nested.entry == nullptr) return;
    const Function& function = describe(event.function);
    const bool hasWaited =
        isWait(function.role) && waitWasSatisfied(function, nested.entry->args, resultOf(event));
    if (hasWaited) survey_.endOfLastWait = event.time;
    if (!hasWaited && !function.destroys(Type::Queue) && function.id != FunctionId::hsa_shut_down) return;
    for (const Word key : std::exchange(keysWithWork_, {})) survey_.shares[key].lastWork.reset();
  }

  void beginCopy(EventId entry) {
    openCopies_.push_back(entry);
    if (isInCheckpoint_) restatedCopies_.push_back(entry);
    if (openCopies_.size() == 1) return;
    // The others have been noted already. Any later copy may pass one whose call never returns.
    for (const EventId open : std::span(openCopies_).last(2))
      survey_.overlappedCopies.try_emplace(open, EventId{~Word{0}});
  }

  // A checkpoint does not say which calls overlapped. So its copies count as open until the first return
  // after it, and then overlap each other and the calls that were in flight.
  void endCopies(const NestedEvent& returned) {
    if (isInCheckpoint_) return;
    restatedCopies_.push_back(returned.entry->id);
    for (const EventId entry : restatedCopies_) {
      if (std::erase(openCopies_, entry) > 0 && survey_.overlappedCopies.contains(entry))
        survey_.overlappedCopies[entry] = returned.id;
    }
    restatedCopies_.clear();
  }

  // Pairs each measured time with the packet or copy that it is of, which comes earlier in the trace.
  void noteDuration(const NestedEvent& nested) {
    constexpr std::size_t kLargestRing = 1 << 17;
    constexpr Nanoseconds kLongestTime = 86'400'000'000'000;
    const Event& event = nested.event;
    if (event.tap != Tap::Upper) return;
    if (event.kind == Kind::Packet) {
      std::map<Word, EventId>& packets = untimed_[event.words[0]];
      packets.insert_or_assign(packets.end(), event.words[1], nested.id);
      if (packets.size() > kLargestRing) packets.erase(packets.begin());
    } else if (event.kind == Kind::Enter && describe(event.function).role == Role::Copy) {
      untimed_[0][describe(event.function).argument(event.words, Usage::Completion)] = nested.id;
    } else if (const auto* queue = factOf<fb::QueueInfo>(event)) {
      untimed_.erase(queue->queue());
    } else if (const auto* time = factOf<fb::DeviceTime>(event)) {
      if (const auto work =
              untimed_[time->queue()].extract(time->queue() != 0 ? time->index() : time->signal()))
        survey_.durations.emplace_back(work.mapped(),
                                       std::clamp<Nanoseconds>(time->end() - time->start(), 1, kLongestTime));
    }
  }

  void observeDetail(const NestedEvent& nested) {
    const Event& event = nested.event;
    survey_.endsInMachine = factOf<fb::Entity>(event) != nullptr;
    if (factOf<fb::Checkpoint>(event) != nullptr) isInCheckpoint_ = false;
    if (const auto* queue = factOf<fb::QueueInfo>(event)) survey_.gpusInUse.insert(queue->agent());
    if (const auto* missed = factOf<fb::MissedPackets>(event))
      longestGap_ = std::max(longestGap_, missed->count());
    if (const auto* code = factOf<fb::CodeObject>(event)) noteCode(unpack(*code));
    if (factOf<fb::ThreadEnd>(event) != nullptr) packetCounts_.erase(event.thread);
    noteContent(event);
    if (const auto* error = factOf<fb::DeviceError>(event)) {
      hadError_ = true;
      (error->status() != 0 ? inQueueError_ : hadFault_) = true;
    }
  }

  void noteContent(const Event& event) {
    try {
      survey_.contents.observe(event);
    } catch (const Error& error) {
      throw Error(source_.name() + " cannot be replayed: " + error.what());
    }
    const auto* content = factOf<fb::Content>(event);
    if (content != nullptr && content->kind() == fb::Contents::Code &&
        sourceByBase_.contains(content->address()))
      imageHashes_[sourceByBase_[content->address()]] = ContentStore::hashIn(content->hash());
  }

  void noteCodeSource(const Event& event, EventId entry) {
    const Function& function = describe(event.function);
    const bool isReader = function.creates(Type::Reader);
    if (isReader || function.creates(Type::CodeObject))
      sources_[{isReader, recordedCall(function, {}, {}, event.data).value(Usage::Created)}] = entry;
  }

  // Code that is loaded for several GPUs has the same symbols each time.
  void noteCode(fb::CodeObjectT code) {
    const auto source = sources_.find({code.from_reader, code.source});
    if (source == sources_.end()) return;
    sourceByBase_[code.load_base] = source->second;
    const auto known = survey_.code.find(source->second);
    if (known == survey_.code.end()) {
      survey_.code[source->second] = std::move(code);
    } else if (known->second.loaded == code.loaded && code.part == known->second.part + 1) {
      known->second.part = code.part;
      std::ranges::move(code.symbols, std::back_inserter(known->second.symbols));
    }
  }

  const TraceSource& source_;
  Survey survey_;
  PerThread<PacketCount> packetCounts_;
  std::map<std::pair<bool, Word>, EventId> sources_;
  std::map<Word, EventId> sourceByBase_;
  std::map<Word, std::map<Word, EventId>> untimed_;  // By queue and index; copies are under 0, by signal.
  std::map<EventId, ContentHash> imageHashes_;
  std::map<Word, SignalUse> signalUses_;
  std::set<Word> keysWithWork_;
  bool sharesSignals_ = false;
  std::map<Word, EventId> importedHandles_;
  std::vector<EventId> openCopies_;
  std::vector<EventId> restatedCopies_;
  bool isInCheckpoint_ = false;
  Word longestGap_ = 0;
  bool hadError_ = false;
  bool inQueueError_ = false;
  bool hadFault_ = false;
  bool tookFault_ = false;
};

}  // namespace

Survey survey(const TraceSource& source, const ReplayOptions& options) {
  return Surveyor(source, options).run();
}

}  // namespace hsareplay::replay
