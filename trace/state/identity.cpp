// Which object a handle or an address names.
#include <fmt/core.h>

#include "os/address_ranges.h"
#include "rocm/api/attributes.h"
#include "rocm/api/value_text.h"
#include "rocm/code/kernel_name.h"
#include "trace/format/detail.h"
#include "trace/format/recorded_call.h"
#include "trace/state/trace_state.h"

namespace hsareplay::trace {
namespace {

constexpr std::size_t slotOf(Type type) { return static_cast<std::size_t>(type); }

bool isPartOfMachine(Type type) {
  using enum Type;
  return isOneOf<Agent, Cache, Isa, Wavefront, Region, Pool>(type);
}

}  // namespace

const TracedObject* TraceState::lastNamed(Type type, Word handle) const {
  const auto& objects = objects_[slotOf(type)];
  const auto found = objects.find(handle);
  return found != objects.end() ? &found->second : nullptr;
}

const TracedObject* TraceState::find(Type type, Word handle) const {
  const TracedObject* object = lastNamed(type, handle);
  return object != nullptr && object->isAlive ? object : nullptr;
}

bool TraceState::isLoaded(const TracedSymbol& symbol) const {
  return idOf<Type::Symbol>(symbol.handle).object == symbol.memory.id;
}

const TracedMemory* TraceState::findSymbol(Word address, Word bytes) const {
  const auto found = entryAtOrBelow(symbols_, address);
  if (found == symbols_.end()) return nullptr;
  const TracedMemory& memory = found->second.memory;
  return liesWithin(address, bytes, memory.base, memory.size) && isLoaded(found->second) ? &memory : nullptr;
}

const TracedMemory* TraceState::findMemory(Word address, Word bytes) const {
  const auto holdsRange = [&](const TracedMemory& memory) {
    return liesWithin(address, bytes, memory.base, memory.size);
  };
  if (const TracedMemory* symbol = findSymbol(address, bytes)) return symbol;
  if (const auto found = entryAtOrBelow(allocations_, address);
      found != allocations_.end() && holdsRange(found->second))
    return &found->second;
  const auto locked = nearestEntry(lockedMemory_, address, longestLock_, holdsRange);
  return locked != lockedMemory_.end() ? &locked->second : nullptr;
}

std::string TraceState::nameOf(Type type, Word handle) const {
  if (handle == 0) return "null";
  const TracedObject* object = lastNamed(type, handle);
  if (object == nullptr) return fmt::format("{:#x}", handle);
  return object->doorbellOf != 0 ? nameOf(Type::Queue, object->doorbellOf) + ".doorbell"
                                 : fmt::format("{}#{}", rocm::nameOf(type), object->ordinal);
}

const std::string* TraceState::kernelAt(Word kernelObject) const {
  const auto found = symbols_.find(kernelObject);
  return found != symbols_.end() && found->second.isKernel ? &found->second.kernel : nullptr;
}

const TracedQueue* TraceState::queue(Word handle) const {
  const auto found = queues_.find(handle);
  return found != queues_.end() ? &found->second : nullptr;
}

Word TraceState::queueOfDoorbell(Word signal) const {
  const TracedObject* doorbell = find(Type::Signal, signal);
  return doorbell != nullptr ? doorbell->doorbellOf : 0;
}

Word TraceState::rewrittenQueueOf(const OpenCall& call) const {
  if (call.kind != Kind::Enter) return 0;
  const Role role = describe(call.function).role;
  const bool usesQueue =
      writesIndex(role) || readsIndex(role) || call.function == FunctionId::hsa_amd_queue_intercept_register;
  const TracedQueue* used = role == Role::Store ? queue(queueOfDoorbell(call.args[0]))
                            : usesQueue         ? queue(call.args[0])
                                                : nullptr;
  return used != nullptr && used->isRewritten ? used->handle : 0;
}

bool TraceState::isTwin(const NestedEvent& entry) {
  const OpenCall* parent = entry.parent;
  return parent != nullptr && parent->kind == entry.event.kind && parent->function == entry.event.function &&
         parent->tap != entry.event.tap && parent->origin == entry.event.origin;
}

void TraceState::observeObjects(const NestedEvent& nested) {
  const Event& event = nested.event;
  lastChange_ = nested.id;
  introduced_.clear();
  destroyed_.clear();
  if (event.kind == Kind::Detail) return observeDescription(event);
  if (event.kind == Kind::Rewrite) {
    // The program's work now depends on the signals that a tool has put among it.
    const AqlPacket packet = trace::packetOf(event);
    const auto share = [&](Word handle) {
      if (TracedObject* signal = handle != 0 ? lookUp(Type::Signal, handle) : nullptr)
        signal->isPrivate = false;
    };
    share(packet.completion());
    std::ranges::for_each(packet.dependencies(), share);
    return;
  }
  if (event.kind != Kind::Return) return;
  const Function& function = describe(event.function);
  if (!function.succeeded(resultOf(event))) return;
  if (function.has(Usage::Created)) create(*nested.entry, event.data);
  if (function.shares()) return share(nested);
  if (function.has(Usage::Created)) return;
  if (changesMappings(function.id)) return observeMapping(*nested.entry);
  function.role == Role::Unlock ? unlock(*nested.entry) : destroy(*nested.entry);
}

TracedObject& TraceState::introduce(Type type, Word handle) {
  // The handle can be given out again before the call that destroyed its last object has returned.
  if (TracedObject* previous = lookUp(type, handle)) end(*previous);
  return objects_[slotOf(type)][handle] = {
             .id = ObjectId{++lastId_}, .type = type, .handle = handle, .created = lastChange_};
}

void TraceState::setOwner(TracedObject& object, Origin origin) {
  object.isPrivate = origin != Origin::Program;
  hasPrivateObjects_ = hasPrivateObjects_ || object.isPrivate;
}

void TraceState::create(const OpenCall& call, Bytes outputs) {
  const Function& function = describe(call.function);
  const ApiCall decoded = recordedCall(function, call.args, call.inputs, outputs);
  if (decoded.count(Usage::Created) == 0) return;
  const Type type = function.typeOf(Usage::Created);
  const Word handle = decoded.value(Usage::Created);
  if (function.role == Role::Lock) return lock(call, handle);

  TracedObject* object = lookUp(type, handle);
  // What a tool hands up has been seen beneath it.
  const bool isSeenTwice = object != nullptr && call.tap == Tap::Upper && wraps(call.function);
  if (!isSeenTwice) {
    if (object == nullptr || !object->isCooperative) object = &introduce(type, handle);
    object->ordinal = ordinals_[slotOf(type)]++;
  }
  if (type == Type::Signal) setOwner(*object, call.origin);
  if (type == Type::Queue) object->isCooperative = createdQueue(decoded).isCooperative;
  if (object->isCooperative && !isSeenTwice) ++object->users;
  if (type == Type::Address && !isSeenTwice) {
    object->size = createdBytes(decoded);
    allocate(*object);
  }
  introduced_.push_back(*object);
}

// The runtime frees some memory unseen, so new memory replaces whatever it overlaps.
void TraceState::allocate(const TracedObject& memory) {
  auto next = entryAtOrBelow(allocations_, memory.handle);
  if (next == allocations_.end() || memory.handle - next->first >= next->second.size)
    next = allocations_.upper_bound(memory.handle);
  while (next != allocations_.end() &&
         (next->first < memory.handle || next->first - memory.handle < memory.size))
    end(*lookUp(Type::Address, (next++)->first));
  allocations_[memory.handle] = {memory.id, memory.handle, memory.size};
}

void TraceState::lock(const OpenCall& call, Word agentAddress) {
  const Word host = call.args[0];
  const auto [first, last] = locks_.equal_range(host);
  if (first != last && !reachesRuntime(call) && std::prev(last)->second.object.created > call.id)
    return introduced_.push_back(std::prev(last)->second.object);
  const Word size =
      describe(call.function).storage[describe(call.function).indexOf(Usage::Created)].length(call.args);
  const TracedObject object{.id = ObjectId{++lastId_},
                            .type = Type::Address,
                            .handle = host,
                            .size = size,
                            .ordinal = ordinals_[slotOf(Type::Address)]++,
                            .created = lastChange_};
  locks_.emplace(host, Lock{object, agentAddress});
  for (const Word base : {host, agentAddress})
    lockedMemory_.emplace(base, TracedMemory{object.id, base, size});
  longestLock_ = std::max(longestLock_, size);
  introduced_.push_back(object);
}

// An unlock does not say which of an address's locks it ends, so it is taken to end the oldest.
void TraceState::unlock(const OpenCall& call) {
  const auto oldest = locks_.lower_bound(call.args[0]);
  if (oldest == locks_.end() || oldest->first != call.args[0] ||
      (call.tap == Tap::Upper && wraps(call.function)))
    return;
  const Lock& lock = oldest->second;
  for (const Word base : {oldest->first, lock.agentAddress}) {
    auto view = lockedMemory_.lower_bound(base);
    while (view->second.id != lock.object.id) ++view;
    lockedMemory_.erase(view);
  }
  destroyed_.push_back(lock.object);
  locks_.erase(oldest);
}

void TraceState::destroy(const OpenCall& call) {
  const Function& function = describe(call.function);
  TracedObject* object =
      lookUp(function.typeOf(Usage::Destroyed), function.argument(call.args, Usage::Destroyed));
  // Another thread may have been given the handle before this call returned.
  if (object == nullptr || object->created >= call.id) return;
  const bool isSeenTwice = call.tap == Tap::Upper && wraps(call.function);
  if (!object->isCooperative || (!isSeenTwice && --object->users == 0)) end(*object);
}

void TraceState::end(TracedObject& object) {
  object.isAlive = false;
  const TracedObject ended = destroyed_.emplace_back(object);
  while (const auto part = parts_.extract(ended.id)) {
    TracedObject* current = lookUp(part.mapped().type, part.mapped().handle);
    if (current != nullptr && current->id == part.mapped().id) end(*current);
  }
  if (!shares_.empty()) shares_.erase(ended.id);
  if (ended.type == Type::Address) {
    allocations_.erase(ended.handle);
    objects_[slotOf(Type::Address)].erase(ended.handle);
  } else if (ended.type == Type::Signal) {
    forgetSignal(ended);
  } else if (ended.type == Type::SignalGroup) {
    groups_.erase(ended.handle);
  } else if (ended.type == Type::Queue) {
    forgetQueue(ended.handle);
  } else if (ended.type == Type::Executable) {
    while (const auto code = code_.extract(ended.id)) proveUnloaded(code.mapped());
  }
}

void TraceState::observeDescription(const Event& event) {
  if (const auto* entity = factOf<fb::Entity>(event)) {
    const auto domain = static_cast<Domain>(entity->domain());
    if (domain == Domain::System) return startRuntime();
    if (domain > Domain::Pool) return;
    // Agents share pools, caches and ISAs.
    const Type type = handleTypeOf(domain);
    if (find(type, entity->handle()) == nullptr)
      introduce(type, entity->handle()).ordinal = ordinals_[slotOf(type)]++;
    introduced_.push_back(*find(type, entity->handle()));
  } else if (const auto* wrapped = factOf<fb::Wrapped>(event)) {
    wrapped_.reset();
    for (const std::uint16_t function : unpack(*wrapped).functions) {
      if (function < wrapped_.size()) wrapped_.set(function);
    }
  } else if (const auto* info = factOf<fb::QueueInfo>(event)) {
    describeQueue(*info, event);
  } else if (const auto* code = factOf<fb::CodeObject>(event)) {
    describeCode(*code);
  }
}

// Each tap describes a queue after the call that created it, and the lower tap does so first.
void TraceState::describeQueue(const fb::QueueInfo& info, const Event& event) {
  TracedObject* object = lookUp(Type::Queue, info.queue());
  if (object == nullptr) {
    object = &introduce(Type::Queue, info.queue());
    object->ordinal = ordinals_[slotOf(Type::Queue)]++;
  }
  setOwner(*object, event.origin);
  introduced_.push_back(*object);

  TracedObject* doorbell = lookUp(Type::Signal, info.doorbell());
  if (doorbell == nullptr || doorbell->doorbellOf != info.queue()) {
    doorbell = &introduce(Type::Signal, info.doorbell());
    doorbell->doorbellOf = info.queue();
    parts_.emplace(object->id, *doorbell);
  }
  setOwner(*doorbell, event.origin);
  introduced_.push_back(*doorbell);

  // A cooperative queue that all its users had destroyed can be a new one at the same address.
  if (const TracedQueue* known = queue(info.queue());
      known != nullptr && known->owner(event.tap) && info.write_index() == 0 && info.first_index() == 0)
    forgetQueue(info.queue());
  const auto [entry, isNew] = queues_.try_emplace(info.queue());
  TracedQueue& queue = entry->second;
  if (isNew) queue.writeIndex = queue.readIndex = queue.nextIndex = queue.handled = info.write_index();
  queue.id = {object->id};
  queue.handle = info.queue();
  queue.agent = info.agent();
  queue.size = info.size();
  if (event.tap == Tap::Upper && !queue.owner(Tap::Upper)) {
    // An intercept queue shows a tool's first packets only as its handlers' output, which may be unfinished.
    queue.start = info.write_index();
    queue.nextIndex = std::max(queue.nextIndex, queue.start);
    queue.writeIndex = std::max(queue.writeIndex, queue.start);
  }
  queue.followsDoorbell = info.follows_doorbell();
  queue.owners.at(static_cast<std::size_t>(event.tap)) = event.origin;
  queue.isRewritten = queue.isRewritten || (event.tap == Tap::Lower && info.intercept());
}

void TraceState::describeCode(const fb::CodeObject& code) {
  const ObjectId executable = idOf<Type::Executable>(code.executable()).object;
  const auto addPart = [&](const TracedObject& part) {
    introduced_.push_back(part);
    if (executable != ObjectId::None) parts_.emplace(executable, part);
  };
  if (code.part() == 0) {
    if (executable != ObjectId::None)
      code_.emplace(executable, AddressRange{code.load_base(), code.load_size()});
    if (const TracedObject* loaded = find(Type::LoadedCodeObject, code.loaded())) addPart(*loaded);
  }
  if (code.symbols() == nullptr) return;
  for (const fb::Symbol* described : *code.symbols()) {
    TracedObject& symbol = introduce(Type::Symbol, described->handle());
    symbol.ordinal = ordinals_[slotOf(Type::Symbol)]++;
    symbol.size = described->kernel() ? kDescriptorBytes : described->size();
    addPart(symbol);
    // A label inside a live symbol must not hide it, and neither must the symbols of unloaded code.
    const Word address = described->address();
    if (!described->kernel() && findSymbol(address, symbol.size) != nullptr) continue;
    for (auto next = symbols_.upper_bound(address);
         next != symbols_.end() && next->first - address < symbol.size;)
      next = isLoaded(next->second) ? std::next(next) : symbols_.erase(next);
    const std::string_view name = described->kernel() ? flatbuffers::GetStringView(described->name()) : "";
    symbols_[address] = {{symbol.id, address, symbol.size},
                         symbol.handle,
                         std::string(kernelNameOf(name)),
                         described->kernel()};
  }
}

// The names of the last runtime's objects stay, for calls that still use them. The machine is described
// again, and its parts get the names that they had.
void TraceState::startRuntime() {
  TraceState next(tracking_);
  next.lastId_ = lastId_;
  next.acceptedCopies_ = acceptedCopies_;
  next.symbols_ = std::move(symbols_);
  for (std::size_t slot = 0; slot < kTypeCount; ++slot) {
    if (isPartOfMachine(static_cast<Type>(slot))) continue;
    next.ordinals_[slot] = ordinals_[slot];
    if (slot != slotOf(Type::Address)) next.objects_[slot] = std::move(objects_[slot]);
    for (auto& [handle, object] : next.objects_[slot]) object.isAlive = false;
  }
  *this = std::move(next);
}

std::string valueText(Type type, Word value, const TraceState* state) {
  return isHandle(type) && state != nullptr ? state->nameOf(type, value) : valueText(type, value);
}

std::string arrayText(Type type, Bytes elements, const TraceState* state) {
  return arrayText(type, elements, [&](Word element) { return valueText(type, element, state); });
}

}  // namespace hsareplay::trace
