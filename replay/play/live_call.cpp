#include "replay/play/live_call.h"

#include <hsa/hsa.h>

#include <thread>

#include "os/error.h"
#include "replay/plan/call_plan.h"
#include "replay/plan/queue_indices.h"
#include "replay/play/stand_in_code.h"
#include "replay/real/tiled_image.h"
#include "rocm/api/attributes.h"
#include "rocm/api/value_text.h"
#include "trace/format/pointees.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

// For an attribute, or anything else whose size the table does not give.
constexpr std::size_t kGenerousBytes = 1024;

// The end of a wait, and a load, depend on timing. An update's result is the value before it, which its
// turn fixes unless the device was counting the signal down meanwhile.
bool isResultCompared(const Step& step, const Function& function, Word replayed) {
  // This query fails while every engine is busy.
  if (function.id == FunctionId::hsa_amd_memory_copy_engine_status)
    return !reallyFailed(step) && (replayed != kOutOfResources || !succeeded(step));
  if (function.result == Type::Status) return true;
  return function.result != Type::Void && !isPoll(function.role) && !step.access.racesWithDevice;
}

// Some answers depend on the libraries that lie beside ROCr, and on which extensions and statuses its version
// knows. Returns the status by which such a function says that the node lacks what was asked for.
std::optional<Word> statusForNotInstalled(FunctionId id) {
  using enum FunctionId;
  if (isOneOf<hsa_system_get_extension_table, hsa_system_get_major_extension_table>(id))
    return HSA_STATUS_ERROR;
  if (isOneOf<hsa_system_extension_supported, hsa_system_major_extension_supported,
              hsa_agent_extension_supported, hsa_agent_major_extension_supported, hsa_extension_get_name,
              hsa_status_string>(id))
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  return std::nullopt;
}

// ROCr 7's own hsa_amd_signal_wait_any crashes at a timeout and can write outside its memory. This has the
// same arguments and result, and looks at one signal after the other.
Word pollAny(const ApiEntries& api, const ApiCall& wait) {
  const std::vector<AwaitedSignal> awaited = awaitedSignals(wait);
  for (;; std::this_thread::sleep_for(std::chrono::microseconds(20))) {
    for (std::size_t i = 0; i < awaited.size(); ++i) {
      const auto& [signal, condition, operand] = awaited[i];
      if (signal != 0 &&
          holds(condition, asSigned(api.call<FunctionId::hsa_signal_load_scacquire>(signal)), operand))
        return i;
    }
    // Replay either does not wait, or waits for ever.
    if (wait.value(Usage::Timeout) == 0) return UINT32_MAX;
  }
}

Buffer codeForMock(const Survey& survey, EventId source) {
  return survey.images.contains(source) ? *survey.images.at(source) : buildStandInCode(survey.codeOf(source));
}

}  // namespace

LiveCall::LiveCall(ReplaySession& session, const Step& step)
    : session_(session), step_(step), function_(describe(step.function)), args_(step.args) {
  if (step.violation) throw *step.violation;
  if (!step.impossible.empty()) throw mismatchAt(step, "arguments", "valid", step.impossible);
  if (session.backend.api[step.function] == nullptr &&
      (!session.real || (function_.role != Role::Query && !function_.shares())))
    throw mismatchAt(step, "function", "present", "the runtime does not have it");
  if (!function_.valuesOnly) {
    for (std::size_t i = 0; i < function_.arity; ++i) preparePointee(i);
  }
  for (const Patch& patch : step.patches) {
    const Word live = session.liveValueOf(patch);
    if (patch.offsetInPointee == Patch::kTheArgument) {
      args_[patch.param] = live;
    } else if (std::vector<Word>& pointee = pointees_[patch.param];
               patch.offsetInPointee / sizeof(Word) < pointee.size()) {
      pointee[patch.offsetInPointee / sizeof(Word)] = live;
    }
  }
  if (const ObjectPtr& queue = indexedQueueOf(step)) {
    queueStart_ = queue->liveStart;
    for (std::size_t i = 1; i < endOfIndexParams(function_); ++i)
      args_[i] = queueStart_ + indexArgument(step, i);
  }
  if (function_.valuesOnly) return;
  prepareSpecial();
  if (function_.params().back().form == Form::Attribute) prepareAttribute(function_.arity - 1);
}

std::uint8_t* LiveCall::allocate(std::size_t param, std::size_t bytes) {
  // With a word to spare, which ends a text and keeps an empty array from being null.
  pointees_[param].assign(wordsFor(bytes) + 1, 0);
  args_[param] = toWord(pointees_[param].data());
  return reinterpret_cast<std::uint8_t*>(pointees_[param].data());
}

void LiveCall::preparePointee(std::size_t i) {
  const Param& param = function_.storage[i];
  if (param.isHint || param.form == Form::Callback) args_[i] = 0;
  if (param.keepsValue() || args_[i] == 0) return;
  if (param.type == Type::Opaque || param.form == Form::Attribute) {
    allocate(i, kGenerousBytes);
    return;
  }
  const Bytes recorded = Pointees::inputs(function_, step_.inputs)[i];
  Word count = param.usage == Usage::Created ? 1 : param.length(step_.args);
  if (param.form == Form::Text) count = recorded.size();
  if (const ObjectPtr& group = objectAt(step_, Usage::Awaited); param.perGroupMember && group)
    count = group->members.size();
  const bool overflows = param.lengthParam != Param::kNone && param.usage != Usage::Created &&
                         step_.args[param.lengthParam] >> 32 != 0;
  if (overflows || count > kMaxPointeeBytes / sizeOf(param.type))
    throw mismatchAt(step_, std::string(param.name), std::to_string(count) + " elements",
                     "more than a trace holds");
  const std::size_t bytes = count * sizeOf(param.type);
  std::copy_n(recorded.begin(), std::min(bytes, recorded.size()), allocate(i, bytes));
}

void LiveCall::prepareAttribute(std::size_t i) {
  const Param& param = function_.storage[i];
  const AttributeInfo* info = findAttribute(param.domain, args_[param.lengthParam]);
  if (info == nullptr || args_[i] == 0 || session_.backend.api[function_.id] == nullptr) return;
  if (info->lengthAttribute) {
    Word length = 0;
    Args query = args_;
    query[param.lengthParam] = *info->lengthAttribute;
    query[i] = toWord(&length);
    session_.backend.api.call(function_, query);
    allocate(i, length);
  } else if (info->type != Type::Char) {
    // Of some arrays, some GPUs fill in the first element only. The rest was whatever the program had there.
    const Bytes recorded = Pointees::outputs(function_, step_.outcome.outputs)[i];
    const std::size_t first = sizeOf(info->type);
    if (recorded.size() == info->bytes())
      std::ranges::copy(recorded.subspan(first), toPointer<std::uint8_t>(args_[i]) + first);
  }
}

void LiveCall::prepareCode() {
  Buffer built =
      session_.real ? session_.real->codeFor(step_.event) : codeForMock(session_.survey, step_.event);
  const Word size = built.size();
  if (function_.storage[0].isCode) {
    const std::lock_guard lock(session_.mutex);
    args_[0] = toWord(session_.code.emplace_back(std::move(built)).data());
    args_[1] = size;
    return;
  }
  codeFile_ = File::inMemory("hsareplay-stand-in");
  codeFile_.writeAt(0, built);
  args_[0] = static_cast<Word>(codeFile_.descriptor());
  if (function_.arity == 2) return;
  args_[function_.indexOf("offset")] = 0;
  args_[function_.indexOf("size")] = size;
}

void LiveCall::prepareSpecial() {
  if (function_.creates(Type::Reader) || function_.creates(Type::CodeObject)) prepareCode();
  if (function_.role == Role::Lock && !step_.bindings.empty() && step_.bindings.front().param == 0) {
    Object& host = *step_.bindings.front().object;
    args_[0] = host.live = session_.memory.take(host.size);
  }
  if (step_.function == FunctionId::hsa_amd_pointer_info) {
    // The structure starts with its own size. The list of agents would have to be freed, and is not compared.
    if (args_[1] != 0)
      pointees_[1][0] = !reallyFailed(step_) ? function_.storage[1].multiplier * sizeof(Word) : 0;
    args_[function_.indexOf("alloc")] = 0;
  }
  if (step_.function == FunctionId::hsa_ven_amd_loader_query_segment_descriptors && !reallyFailed(step_))
    args_[0] = 0;
  if (step_.function == FunctionId::hsa_system_get_major_extension_table)
    args_[2] = std::min<Word>(args_[2], kGenerousBytes);
}

Word LiveCall::invokeOn(RealMachine& machine) {
  const ApiEntries& api = session_.backend.api;
  const auto isMissing = [](const Patch& patch) { return patch.object && patch.object->live == 0; };
  if (function_.role == Role::Query &&
      (api[function_.id] == nullptr || std::ranges::any_of(step_.patches, isMissing)))
    return step_.outcome.result;
  for (const Patch& patch : step_.patches) {
    if (isMissing(patch) && isOneOf<Type::Agent, Type::Pool, Type::Region>(patch.object->type) &&
        succeeded(step_))
      throw Unsuitable(
          fmt::format("{} uses an NPU or a memory pool that ROCr does not find", function_.name));
  }
  // The fault came with hsa_amd_signal_wait_all.
  if (function_.id == FunctionId::hsa_amd_signal_wait_any &&
      api[FunctionId::hsa_amd_signal_wait_all] != nullptr)
    return pollAny(api, ApiCall::live(function_, args_));
  if (function_.id == FunctionId::hsa_amd_memory_pool_allocate && !step_.bindings.empty()) {
    const Word recorded = step_.bindings.front().object->recorded;
    if (machine.allocateAt(recorded, args_[0], args_[1]))
      return pointees_[function_.arity - 1].front() = recorded, 0;
  }
  const bool frees =
      function_.id == FunctionId::hsa_amd_memory_pool_free || function_.id == FunctionId::hsa_memory_free;
  if (frees && machine.isPlaced(args_[0])) return machine.release(args_[0]), 0;
  if (function_.id == FunctionId::hsa_amd_agents_allow_access &&
      machine.isPlaced(args_[function_.indexOf("ptr")]))
    return 0;
  // A GPU faults on memory that it has not been told of. The lock lasts, as scratch memory does.
  for (const Patch& patch : step_.patches) {
    Word& address = patch.offsetInPointee == Patch::kTheArgument
                        ? args_[patch.param]
                        : pointees_[patch.param].at(patch.offsetInPointee / sizeof(Word));
    if ((function_.role == Role::Copy || function_.table == Table::Image) && !patch.object &&
        patch.amount > 0)
      api.call<FunctionId::hsa_amd_memory_lock>(address, patch.amount, nullptr, 0, &address);
  }
  if (function_.id == FunctionId::hsa_ext_image_create) placeTiledImage(api, step_, args_, session_.memory);
  const Word result = api.call(function_, args_);
  // This GPU may lack the recorded engine. The copy that names no engine has the same first parameters.
  if (function_.has(Usage::Engine) && result != 0 && succeeded(step_))
    return api.call(describe(FunctionId::hsa_amd_memory_async_copy), args_);
  if (function_.id == FunctionId::hsa_init && result != 0 && succeeded(step_))
    throw Unsuitable("ROCr does not start, as when there is no GPU: " + valueText(Type::Status, result));
  return result;
}

Word LiveCall::invoke() {
  const Word result = session_.real ? invokeOn(*session_.real) : session_.backend.api.call(function_, args_);
  if (function_.role == Role::Unlock && step_.destroys)
    session_.memory.giveBack(step_.destroys->live, step_.destroys->size);
  return countFrom(queueStart_, result);
}

void LiveCall::compare(Word result) const {
  // Another machine has other answers, and the mock does not tile images as a GPU does.
  if (!step_.outcome.returned ||
      (function_.role == Role::Query && (session_.real || function_.table == Table::Image)))
    return;
  // A stand-in does not have the properties that the exporter chose.
  if (const ObjectPtr& subject = objectAt(step_, 0);
      function_.role == Role::Query && subject && subject->isStandIn)
    return;
  try {
    compareAll(result);
  } catch (const Mismatch&) {
    const std::optional<Word> lacking = statusForNotInstalled(function_.id);
    const auto isAnswer = [&](Word status) { return status == HSA_STATUS_SUCCESS || status == lacking; };
    if (!lacking || !isAnswer(result) || !isAnswer(step_.outcome.result)) throw;
    ++session_.otherInstallation;
  }
}

void LiveCall::compareAll(Word result) const {
  if (isResultCompared(step_, function_, result) && result != step_.outcome.result)
    throw mismatchAt(step_, "result", valueText(function_.result, step_.outcome.result),
                     valueText(function_.result, result));
  if (step_.outcome.outputs.empty() || !function_.succeeded(result)) return;
  const Pointees recorded = Pointees::outputs(function_, step_.outcome.outputs);
  for (std::size_t i = 0; i < function_.arity; ++i) {
    if (function_.storage[i].isOutput() && !pointees_[i].empty()) compareOutput(i, recorded[i]);
  }
}

void LiveCall::compareOutput(std::size_t i, Bytes recorded) const {
  const Param& param = function_.storage[i];
  Bytes replayed = bytesOf<Word>(pointees_[i]);
  Type type = param.type;
  std::string_view name = param.name;
  if (param.form == Form::Attribute) {
    const AttributeInfo* info = findAttribute(param.domain, step_.args[param.lengthParam]);
    if (info == nullptr || info->check != Check::Compared) return;
    replayed = attributeAt(*info, replayed.data(), replayed.size());
    type = info->type;
    name = info->name;
  } else if (param.check == Check::Compared) {
    replayed = replayed.first(param.length(step_.args) * sizeOf(type));
  } else {
    return;
  }
  if (!std::ranges::equal(recorded, replayed))
    throw mismatchAt(step_, std::string(name), arrayText(type, recorded), arrayText(type, replayed));
}

void LiveCall::bind() const {
  for (const Binding& binding : step_.bindings) {
    if (!pointees_[binding.param].empty()) binding.object->live = pointees_[binding.param].front();
    if (step_.outcome.ordinal) session_.backend.control->number(binding.object->live, *step_.outcome.ordinal);
  }
}

}  // namespace hsareplay::replay
