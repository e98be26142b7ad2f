#include "harness/minimize/atoms.h"

#include "trace/format/pointees.h"

namespace hsareplay::harness {
namespace {

using namespace trace;

// One more than a run of polls needs to show in a summary: two polls, or a poll and its last repeat.
constexpr std::size_t kPollsThatShow = 3;

Part partOf(const Function& function) {
  if (function.role == Role::Query) return Part::Query;
  if (isWait(function.role)) return Part::Work;
  if (isPoll(function.role)) return Part::Poll;
  if (writesIndex(function.role)) return Part::Submission;
  if (function.has(Usage::Created) || function.role == Role::LoadCode) return Part::Creation;
  const bool configures = function.id == FunctionId::hsa_amd_queue_set_priority ||
                          function.id == FunctionId::hsa_amd_profiling_set_profiler_enabled ||
                          function.id == FunctionId::hsa_amd_queue_cu_set_mask;
  return function.has(Usage::Destroyed) || function.role == Role::Unlock || configures ? Part::Auxiliary
                                                                                       : Part::Work;
}

class Splitter {
 public:
  explicit Splitter(const TraceSource& source) : source_(source), summarizer_(source, Tracking::Packets) {}

  Atoms split() && {
    while (const std::optional<NestedEvent> nested = summarizer_.next()) {
      if (result_.ofEvent.size() == std::numeric_limits<AtomId>::max())
        throw Error(source_.name() + " has too many events to minimize");
      result_.ofEvent.push_back(place(*nested));
    }
    markEnding(std::move(summarizer_).finish());
    for (const auto& [reservation, queue, index] : reservations_)
      needEntry(reservation, result_.packets[queue], index);
    for (const auto& [first, second] : result_.needs) result_.neededBy.emplace_back(second, first);
    std::ranges::sort(result_.needs);
    std::ranges::sort(result_.neededBy);
    return std::move(result_);
  }

 private:
  // The handle tells apart the objects whose creation the trace lacks.
  using Object = std::pair<ObjectId, Word>;

  // A use of a destroyed object needs its creation too.
  Object objectOf(Type type, Word handle) const {
    const TracedObject* object = state_.lastNamed(type, handle);
    return {object != nullptr ? object->id : ObjectId::None, handle};
  }
  QueueId queueOf(Word handle) const { return state_.idOf<Type::Queue>(handle); }

  AtomId add(Part part) {
    result_.atoms.push_back({part});
    return static_cast<AtomId>(result_.atoms.size() - 1);
  }
  Part& part(AtomId atom) { return result_.atoms[atom].part; }
  AtomId atomOf(const OpenCall& call) const { return result_.ofEvent[number(call.id)]; }

  void need(AtomId atom, AtomId needed) {
    if (atom != needed) result_.needs.emplace_back(atom, needed);
  }
  // If the map has an atom for that key.
  template <class Key>
  void needEntry(AtomId atom, const std::map<Key, AtomId>& atoms, const Key& key) {
    if (const auto entry = atoms.find(key); entry != atoms.end()) need(atom, entry->second);
  }
  void join(AtomId one, AtomId other) {
    need(one, other);
    need(other, one);
  }

  void needObject(AtomId atom, ObjectId object) {
    needEntry(atom, makers_, object);
    if (const auto name = symbols_.find(object); name != symbols_.end())
      result_.usedSymbols.insert(name->second);
  }

  void needValue(AtomId atom, Type type, Word value) {
    if (isHandle(type)) needObject(atom, objectOf(type, value).first);
    if (const TracedMemory* memory = type == Type::Address ? state_.findMemory(value) : nullptr)
      needObject(atom, memory->id);
  }

  void needArguments(AtomId atom, const Function& function, std::span<const Word> args, Bytes data) {
    const Pointees inputs = Pointees::inputs(function, data);
    for (std::size_t i = 0; i < function.arity; ++i) {
      const Param& param = function.storage[i];
      if (param.form == Form::Value) needValue(atom, param.type, args[i]);
      if (param.form != Form::Input) continue;
      // A rectangle's pitched pointers begin with an address.
      if (function.copiesRectangle() && isOneOf<Usage::Source, Usage::Destination>(param.usage))
        needValue(atom, Type::Address, elementOf(inputs[i], param.type));
      const bool namesObjects = isHandle(param.type) || param.type == Type::Address;
      for (std::size_t index = 0; namesObjects && index < inputs[i].size() / sizeof(Word); ++index)
        needValue(atom, param.type, elementOf(inputs[i], param.type, index));
    }
  }

  AtomId place(const NestedEvent& nested) {
    switch (nested.event.kind) {
      case Kind::Enter: return placeCall(nested);
      case Kind::Return: return placeReturn(nested);
      case Kind::Repeat: return placeRepeat(nested.event);
      case Kind::CallbackEnter: return placeCallback(nested);
      case Kind::CallbackReturn: return atomOf(*nested.entry);
      case Kind::Packet:
      case Kind::SlotSample: return placePacket(nested);
      case Kind::Rewrite: return placeRewrite(nested);
      case Kind::SignalSample: return placeSample(Type::Signal, nested.event);
      case Kind::QueueSample: return placeSample(Type::Queue, nested.event);
      case Kind::Sweep: return sweeps_.emplace_back(nested.event.time, add(Part::Note)).second;
      case Kind::SpanEnter: return openSpans_[nested.event.thread] = add(Part::Note);
      case Kind::SpanExit:
        return openSpans_.contains(nested.event.thread) ? openSpans_[nested.event.thread] : add(Part::Note);
      default: return placeDetail(nested.event);
    }
  }

  AtomId placeCall(const NestedEvent& nested) {
    const Event& event = nested.event;
    const Function& function = describe(event.function);
    const AtomId atom = TraceState::isTwin(nested) ? atomOf(*nested.parent) : add(partOf(function));
    needArguments(atom, function, event.words, event.data);
    if (function.callback() != nullptr && !isIterator(function.callback()->callback))
      registrations_[event.words[function.callbackParam]] = atom;
    if (function.role == Role::Store && state_.queueOfDoorbell(event.words[0]) != 0)
      part(atom) = Part::Submission;
    if (writesSignal(function.role)) lastWrites_[objectOf(Type::Signal, event.words[0])] = atom;
    if (function.role == Role::LoadCode) lastLoad_[event.thread] = atom;
    if (canRepeat(function.role)) notePoll(event, event.words[0], atom);
    if (function.id == FunctionId::hsa_init) {
      if (!lastInit_) part(atom) = Part::Fixed;
      lastInit_ = atom;
    }
    return atom;
  }

  void notePoll(const Event& event, Word object, AtomId atom) {
    std::vector<AtomId>& polls = polls_[{event.thread, event.function, object}];
    polls.push_back(atom);
    if (polls.size() > kPollsThatShow) polls.erase(polls.begin());
    if (event.kind == Kind::Enter) lastPoll_[{event.thread, event.function, object}] = atom;
  }

  AtomId placeRepeat(const Event& event) {
    const AtomId atom = add(Part::Poll);
    const Word object = event.words[kRepeatPrefix];
    needEntry(atom, lastPoll_, {event.thread, event.function, object});
    notePoll(event, object, atom);
    return atom;
  }

  AtomId placeReturn(const NestedEvent& nested) {
    const OpenCall& call = *nested.entry;
    const Function& function = describe(call.function);
    const AtomId atom = atomOf(call);
    if (function.role == Role::AddWriteIndex && call.args[1] == 1)
      reservations_.emplace_back(atom, queueOf(call.args[0]), resultOf(nested.event));
    if (function.role == Role::AddWriteIndex && call.args[1] > 1)
      result_.longReservations[call.id] = resultOf(nested.event);
    if (!function.succeeded(resultOf(nested.event))) return atom;
    const Pointees outputs = Pointees::outputs(function, nested.event.data);
    for (std::size_t i = 0; i < function.arity; ++i) {
      const Param& param = function.storage[i];
      if (param.check == Check::Mapped && param.usage != Usage::Created && !outputs[i].empty())
        needValue(atom, param.type, elementOf(outputs[i], param.type));
    }
    for (const TracedObject& object : state_.introducedBy(nested.id)) {
      const auto maker = makers_.try_emplace(object.id, atom).first;
      // A tool made the object inside this very call, as it does an intercept queue.
      if (maker->second > atom) join(atom, maker->second);
      maker->second = atom;
    }
    tieToObject(call, atom);
    return atom;
  }

  // The mock does without these calls, but a GPU does not, so they stay as long as what they are for.
  void tieToObject(const OpenCall& call, AtomId atom) {
    if (call.function == FunctionId::hsa_executable_freeze) {
      part(atom) = Part::Creation;
      if (const auto maker = makers_.find(objectOf(Type::Executable, call.args[0]).first);
          maker != makers_.end())
        join(atom, maker->second);
    } else if (call.function == FunctionId::hsa_amd_agents_allow_access) {
      part(atom) = Part::Creation;
      const Word address = call.args[describe(call.function).indexOf("ptr")];
      if (const TracedMemory* memory = state_.findMemory(address);
          memory != nullptr && memory->base == address)
        makers_[memory->id] = atom;
    } else if (call.function == FunctionId::hsa_amd_signal_value_pointer) {
      // This call tells replay that plain stores may have changed the signal.
      part(atom) = Part::Auxiliary;
    }
  }

  AtomId placeCallback(const NestedEvent& nested) {
    const Event& event = nested.event;
    const CallbackKind kind = describe(event.function).callback()->callback;
    // Replay counts an iteration's callbacks.
    if (nested.parent != nullptr && (isIterator(kind) || TraceState::isTwin(nested))) {
      const AtomId atom = atomOf(*nested.parent);
      for (std::size_t i = 0; i < signatureOf(kind).arity; ++i)
        needValue(atom, signatureOf(kind).params.at(i), event.words[i + 1]);
      return atom;
    }
    const AtomId atom = add(Part::Work);
    needEntry(atom, registrations_, event.words[0]);
    return atom;
  }

  // Kernel arguments are not needed: a trace does not hold them, and stand-in kernels read none.
  AtomId addPacket(const Event& event) {
    const AtomId atom = add(Part::Work);
    const AqlPacket packet = packetOf(event);
    needValue(atom, Type::Queue, event.words[0]);
    needValue(atom, Type::Signal, packet.completion());
    for (const Word signal : packet.dependencies()) needValue(atom, Type::Signal, signal);
    if (packet.isDispatch()) needValue(atom, Type::Address, packet.words[AqlPacket::kKernelObject]);
    return atom;
  }

  AtomId placePacket(const NestedEvent& nested) {
    const Event& event = nested.event;
    const AtomId atom = addPacket(event);
    // Both taps see the packets of a plain queue.
    join(atom, result_.packets[queueOf(event.words[0])].try_emplace(event.words[1], atom).first->second);
    if (nested.parent != nullptr && part(atomOf(*nested.parent)) == Part::Submission)
      need(atomOf(*nested.parent), atom);
    return atom;
  }

  // What a tool added can go by itself. The program's own packet, passed on, cannot: that would be a tool
  // that swallows packets.
  AtomId placeRewrite(const NestedEvent& nested) {
    const Event& event = nested.event;
    const AtomId atom = addPacket(event);
    const auto& packets = result_.packets[queueOf(event.words[0])];
    const auto packet = packets.find(event.words[1]);
    if (packet == packets.end()) return atom;
    need(atom, packet->second);
    if (const TracedPacket* written = state_.packetOf(nested.id); written != nullptr && written->original)
      need(packet->second, atom);
    return atom;
  }

  AtomId placeSample(Type type, const Event& event) {
    const AtomId atom = add(Part::Sample);
    needValue(atom, type, event.words[0]);
    // Without that write, the sample would show a value that the remaining calls do not lead to.
    needEntry(atom, lastWrites_, objectOf(type, event.words[0]));
    const auto [last, isFirst] = lastSamples_[objectOf(type, event.words[0])].try_emplace(event.tap, atom);
    if (!isFirst) part(std::exchange(last->second, atom)) = Part::Note;
    return atom;
  }

  AtomId placeDetail(const Event& event) {
    if (const auto* queue = factOf<fb::QueueInfo>(event)) {
      const auto [maker, isNew] = makers_.try_emplace(queueOf(queue->queue()).object);
      if (isNew) maker->second = add(Part::Creation);
      return makers_[state_.idOf<Type::Signal>(queue->doorbell()).object] = maker->second;
    }
    if (const auto* code = factOf<fb::CodeObject>(event)) return placeCode(*code, event.thread);
    if (const auto* missed = factOf<fb::MissedPackets>(event)) {
      const AtomId atom = add(Part::Sample);
      needValue(atom, Type::Queue, missed->queue());
      return atom;
    }
    if (factOf<fb::Entity>(event) != nullptr && lastInit_) return *lastInit_;
    const bool isNote = factOf<fb::ThreadStart>(event) != nullptr ||
                        factOf<fb::ThreadEnd>(event) != nullptr || factOf<fb::Blob>(event) != nullptr ||
                        factOf<fb::Content>(event) != nullptr || factOf<fb::DeviceTime>(event) != nullptr ||
                        factOf<fb::Checkpoint>(event) != nullptr || factOf<fb::Place>(event) != nullptr ||
                        factOf<fb::Stacks>(event) != nullptr || factOf<fb::Work>(event) != nullptr ||
                        factOf<fb::WorkUpdate>(event) != nullptr ||
                        factOf<fb::MemoryBuffer>(event) != nullptr;
    return add(isNote ? Part::Note : Part::Fixed);
  }

  AtomId placeCode(const fb::CodeObject& code, ThreadId thread) {
    const auto load = lastLoad_.find(thread);
    const AtomId atom = load != lastLoad_.end() ? load->second : add(Part::Creation);
    needValue(atom, Type::Executable, code.executable());
    if (code.symbols() == nullptr) return atom;
    for (const fb::Symbol* symbol : *code.symbols()) {
      const ObjectId id = objectOf(Type::Symbol, symbol->handle()).first;
      symbols_[id] = flatbuffers::GetString(symbol->name());
      makers_[id] = atom;
    }
    return atom;
  }

  void markEnding(const Summary& summary) {
    for (const EventId callback : summary.openCallbacks)
      result_.atoms[result_.ofEvent[number(callback)]].showsEnding = true;
    for (const CallInFlight& open : summary.inFlight) {
      result_.atoms[atomOf(open.call)].showsEnding = true;
      if (!open.pollResult) continue;
      for (const AtomId poll : polls_[{open.call.thread, open.call.function, open.call.args[0]}])
        result_.atoms[poll].showsEnding = true;
    }
    Nanoseconds covered = 0;
    for (std::size_t last = sweeps_.size(); summary.isStuck() && last > 0;) {
      const auto [time, atom] = sweeps_[--last];
      result_.atoms[atom].showsEnding = true;
      if (covered >= Summary::kStuckAfter || last == 0) break;
      while (last > 1 && time - sweeps_[last - 2].first <= ProgressMeter::kLongestSweepGap &&
             covered + time - sweeps_[last - 1].first < Summary::kStuckAfter)
        --last;
      covered += std::min(time - sweeps_[last - 1].first, ProgressMeter::kLongestSweepGap);
    }
  }

  using PollKey = std::tuple<ThreadId, FunctionId, Word>;

  Atoms result_;
  const TraceSource& source_;
  Summarizer summarizer_;
  const TraceState& state_ = summarizer_.state();
  std::map<ObjectId, AtomId> makers_;
  std::map<ObjectId, std::string> symbols_;
  std::map<Word, AtomId> registrations_;
  std::vector<std::tuple<AtomId, QueueId, Word>> reservations_;
  std::map<Object, std::map<Tap, AtomId>> lastSamples_;
  std::map<Object, AtomId> lastWrites_;
  std::map<PollKey, std::vector<AtomId>> polls_;
  std::map<PollKey, AtomId> lastPoll_;
  std::map<ThreadId, AtomId> lastLoad_;
  std::map<ThreadId, AtomId> openSpans_;
  std::optional<AtomId> lastInit_;
  std::vector<std::pair<Nanoseconds, AtomId>> sweeps_;
};

// Gives `value` to all that the edges lead to from an atom that has it.
void spread(Selection& marks, bool value, const std::vector<Atoms::Need>& edges) {
  std::vector<AtomId> open;
  for (AtomId atom = 0; atom < marks.size(); ++atom) {
    if (marks[atom] == value) open.push_back(atom);
  }
  while (!open.empty()) {
    const AtomId atom = open.back();
    open.pop_back();
    for (const auto& [from, to] : std::ranges::equal_range(edges, atom, {}, &Atoms::Need::first)) {
      if (marks[to] == value) continue;
      marks[to] = value;
      open.push_back(to);
    }
  }
}

}  // namespace

void Atoms::dropDependents(Selection& kept) const { spread(kept, false, neededBy); }

void Atoms::dropUnused(Selection& kept) const {
  Selection used = kept;
  for (AtomId atom = 0; atom < atoms.size(); ++atom) {
    const Part part = atoms[atom].part;
    if ((part == Part::Creation || part == Part::Sample || part == Part::Auxiliary) &&
        !atoms[atom].showsEnding)
      used[atom] = false;
  }
  spread(used, true, needs);
  for (AtomId atom = 0; atom < atoms.size(); ++atom) {
    if (atoms[atom].part == Part::Creation && !used[atom]) kept[atom] = false;
  }
  dropDependents(kept);
}

Atoms atomsOf(const TraceSource& source) { return Splitter(source).split(); }

}  // namespace hsareplay::harness
