#include "capture/tap/tap.h"

#include <hsa/hsa.h>

#include "capture/handshake.h"
#include "capture/tap/callbacks.h"
#include "capture/tap/code_probe.h"
#include "capture/tap/machine_probe.h"
#include "capture/tap/process_header.h"
#include "trace/attributes.h"
#include "trace/error.h"
#include "trace/pointees.h"

namespace hsareplay::capture {
namespace {

using namespace trace;

File connect(const RootTable& table, const Origins& origins) {
  const char* recorder = std::getenv(kRecorderVariable);
  if (recorder == nullptr) throw Error("there is no recorder; start the program with `hsareplay record`");
  return requestRingFile(recorder, describeProcess(table, origins.runtime().name));
}

Bytes pointeeAt(Word address, Type type, Word count) {
  if (address == 0) return {};
  return {toPointer<const std::uint8_t>(address),
          std::min(count, kMaxPointeeBytes / sizeOf(type)) * sizeOf(type)};
}

// The handle that a call left in its last parameter.
Word createdBy(const Function& function, const Args& args) {
  return *toPointer<const Word>(args[function.arity - 1]);
}

void logUnseenInit(ThreadLog& log) {
  CallScope(log, Kind::Enter, Origin::Program, describe(FunctionId::hsa_init), {}).end(HSA_STATUS_SUCCESS);
}

// While this exists, what a tool below calls on this thread is not taken for the program's.
class Probing {
 public:
  explicit Probing(ThreadLog& log) : log_(log), wasInsideCall_(std::exchange(log.insideCall, true)) {}
  Probing(const Probing&) = delete;
  Probing& operator=(const Probing&) = delete;
  ~Probing() { log_.insideCall = wasInsideCall_; }

 private:
  ThreadLog& log_;
  bool wasInsideCall_;
};

}  // namespace

Tap::Tap(const RootTable& table, const ApiEntries& wrappers)
    : wrappers_(wrappers),
      origins_(&table),
      logs_(connect(table, origins_)),
      objects_(next_, requestedPacketMode() == fb::PacketMode::Copy) {}

void Tap::load(const RootTable& table) {
  std::vector<std::pair<Entry*, FunctionId>> slots;
  for (const Function& function : kFunctions) {
    TableVersion* version = table.find(function.table);
    const std::optional<std::size_t> slot =
        version != nullptr ? slotIn(function, version->slotCount()) : std::nullopt;
    if (!slot || version->slots()[*slot] == nullptr) continue;
    slots.emplace_back(&version->slots()[*slot], function.id);
    next_[function.id] = version->slots()[*slot];
  }
  fetchLoaderExtension(next_);
  origins_ = Origins(&table);

  // A tool is loaded inside the first hsa_init, and so never sees that call.
  ThreadLog& log = logs_.current();
  logUnseenInit(log);
  log.writeDetail(Origin::Program, origins_.runtime());
  for (const fb::ModuleT& tool : origins_.tools()) log.writeDetail(Origin::Program, tool);
  logMachine(next_, log);

  sampler_ = std::make_unique<Sampler>(logs_, objects_);
  for (const auto& [slot, id] : slots) *slot = wrappers_[id];
}

void Tap::unload() {
  // The child of a fork has no sampler to join.
  if (logs_.abandoned()) return;
  sampler_.reset();
  objects_.clear(logs_.current());
  logs_.current().unloadedRuntime = true;
}

Word Tap::record(const Function& function, Args args, Word caller) {
  ThreadLog& log = logs_.current();
  const Origin origin = origins_.of(log, caller);
  Args words{};
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.keepsValue()) args[i] = narrowed(param.type, args[i]);
    words[i] = param.keepsValue() ? args[i] : Word{args[i] != 0};
  }
  CallbackWrap callback(logs_, function, origin, args);
  if (callback.number() != 0) words[function.callbackParam] = callback.number();

  appendInputs(log.scratch, function, args);
  CallScope scope(log, Kind::Enter, origin, function, std::span(words).first(function.arity), log.scratch);
  beforeCall(log, function, args);
  const Word result = next_.call(function, args);
  if (!function.succeeded(result)) {
    scope.end(result);
    return result;
  }
  callback.keep();
  countInitializations(log, function.id);
  appendOutputs(log.scratch, function, args);
  scope.end(result, log.scratch);
  afterSuccess(log, origin, function, args);
  return result;
}

// An hsa_init that began while the first was under way has passed the table before it was wrapped. It shows
// only as one hsa_shut_down more than there should be, and is written down inside that.
void Tap::countInitializations(ThreadLog& log, FunctionId function) {
  if (function == FunctionId::hsa_init) ++furtherInitializations_;
  if (function != FunctionId::hsa_shut_down || std::exchange(log.unloadedRuntime, false)) return;
  int count = furtherInitializations_;
  while (count > 0 && !furtherInitializations_.compare_exchange_weak(count, count - 1)) {
  }
  if (count == 0) logUnseenInit(log);
}

void Tap::appendInputs(Buffer& data, const Function& function, const Args& args) {
  data.clear();
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (!param.isInput()) continue;
    Word count = param.length(args);
    if (param.perGroupMember) count = objects_.membersOf(args[0]);
    if (param.form == Form::Text && args[i] != 0)
      count = strnlen(toPointer<const char>(args[i]), kMaxPointeeBytes);
    // The runtime refuses a negative count before it reads the array.
    if (count > std::numeric_limits<std::int32_t>::max()) count = 0;
    appendPointee(data, pointeeAt(args[i], param.type, count));
  }
}

Bytes Tap::attributeWritten(const Function& function, std::size_t param, const Args& args) const {
  const std::size_t selector = function.storage[param].lengthParam;
  const AttributeInfo* info = findAttribute(function.storage[param].domain, args[selector]);
  // A code object's URI is a path, and not one that replay could use.
  if (info == nullptr || (info->lengthAttribute && info->check == Check::Timing)) return {};
  Word length = 0;
  if (info->lengthAttribute) {
    Args query = args;
    query[selector] = *info->lengthAttribute;
    query[param] = toWord(&length);
    next_.call(function, query);
  }
  return attributeAt(*info, toPointer<const void>(args[param]), std::min(length, kMaxPointeeBytes));
}

void Tap::appendOutputs(Buffer& data, const Function& function, const Args& args) const {
  Bytes attribute;
  // Before the buffer is touched: a tool below may make calls of its own in there.
  if (function.arity > 0 && function.params().back().form == Form::Attribute && args[function.arity - 1] != 0)
    attribute = attributeWritten(function, function.arity - 1, args);
  data.clear();
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.form == Form::Attribute) appendPointee(data, attribute);
    if (param.form != Form::Output) continue;
    const Word count = param.type == Type::Opaque            ? 0
                       : param.lifetime == Lifetime::Created ? 1
                                                             : param.length(args);
    appendPointee(data, pointeeAt(args[i], param.type, count));
  }
}

void Tap::beforeCall(ThreadLog& log, const Function& function, const Args& args) {
  // In the child of a fork, the sampler may have held the objects' lock.
  if (logs_.abandoned()) return;
  switch (function.id) {
    case FunctionId::hsa_signal_destroy: objects_.removeSignal(args[0]); break;
    case FunctionId::hsa_signal_group_destroy: objects_.removeGroup(args[0]); break;
    case FunctionId::hsa_queue_destroy: objects_.removeQueue(log, args[0]); break;
    default: break;
  }
}

void Tap::afterSuccess(ThreadLog& log, Origin origin, const Function& function, const Args& args) {
  if (logs_.abandoned()) return;
  const Probing probing(log);
  switch (function.id) {
    case FunctionId::hsa_signal_create:
    case FunctionId::hsa_amd_signal_create:
      // ROCr and tools have ways round the table, so their signals and queues may go without notice.
      if (origin == Origin::Program) objects_.addSignal(createdBy(function, args), args[0]);
      break;
    case FunctionId::hsa_signal_group_create: objects_.addGroup(createdBy(function, args), args[0]); break;
    case FunctionId::hsa_queue_create:
    case FunctionId::hsa_amd_queue_intercept_create: {
      if (origin != Origin::Program) break;
      auto* queue = toPointer<hsa_queue_t>(createdBy(function, args));
      fb::QueueInfoT info;
      info.queue = toWord(queue);
      info.agent = args[0];
      info.doorbell = queue->doorbell_signal.handle;
      info.id = queue->id;
      info.size = queue->size;
      info.write_index = objects_.addQueue(queue).currentWriteIndex();
      info.intercept = function.id == FunctionId::hsa_amd_queue_intercept_create;
      log.writeDetail(origin, info);
      break;
    }
    case FunctionId::hsa_system_get_extension_table:
      if (constexpr std::array<std::size_t, 4> kSlotsByMinor{3, 5, 6, 7};
          args[0] == kLoaderExtension && args[2] < 4)
        wrapLoaderTable(args[3], kSlotsByMinor[args[2]]);
      break;
    case FunctionId::hsa_system_get_major_extension_table:
      if (args[0] == kLoaderExtension) wrapLoaderTable(args[3], args[2] / sizeof(Entry));
      break;
    default:
      if (function.role == Role::LoadCode) logLoadedCode(next_, log, origin, function, args);
  }
}

void Tap::wrapLoaderTable(Word table, std::size_t slots) const {
  for (const Function& function : kFunctions) {
    if (function.table == Table::Loader && function.slot < slots && next_[function.id] != nullptr)
      toPointer<Entry>(table)[function.slot] = wrappers_[function.id];
  }
}

}  // namespace hsareplay::capture
