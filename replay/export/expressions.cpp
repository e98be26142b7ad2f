#include "replay/export/expressions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "os/error.h"
#include "replay/plan/call_plan.h"
#include "replay/plan/queue_indices.h"
#include "rocm/api/table_layout.h"
#include "rocm/api/value_text.h"
#include "rocm/rocr_versions.h"

namespace hsareplay::replay {
namespace {

using namespace trace;

// The API table knows these parameters as numbers, which C++ does not convert.
struct Enumeration {
  std::string_view param;
  std::string_view type;
  std::array<std::string_view, 4> values;
};
constexpr Enumeration kEnumerations[] = {
    {"profile", "hsa_profile_t", {"HSA_PROFILE_BASE", "HSA_PROFILE_FULL"}},
    {"executable_state",
     "hsa_executable_state_t",
     {"HSA_EXECUTABLE_STATE_UNFROZEN", "HSA_EXECUTABLE_STATE_FROZEN"}},
    {"default_float_rounding_mode",
     "hsa_default_float_rounding_mode_t",
     {"HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT"}},
    {"priority",
     "hsa_amd_queue_priority_t",
     {"HSA_AMD_QUEUE_PRIORITY_LOW", "HSA_AMD_QUEUE_PRIORITY_NORMAL", "HSA_AMD_QUEUE_PRIORITY_HIGH"}},
    {"direction",
     "hsa_amd_copy_direction_t",
     {"hsaHostToHost", "hsaHostToDevice", "hsaDeviceToHost", "hsaDeviceToDevice"}},
    {"access", "hsa_access_permission_t", {}},
    {"access_permission",
     "hsa_access_permission_t",
     {"", "HSA_ACCESS_PERMISSION_RO", "HSA_ACCESS_PERMISSION_WO", "HSA_ACCESS_PERMISSION_RW"}},
    {"image_data_layout",
     "hsa_ext_image_data_layout_t",
     {"HSA_EXT_IMAGE_DATA_LAYOUT_OPAQUE", "HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR"}},
};
constexpr Enumeration kQueueType{
    "type", "hsa_queue_type32_t", {"HSA_QUEUE_TYPE_MULTI", "HSA_QUEUE_TYPE_SINGLE"}};
constexpr Enumeration kWaitState{{}, "hsa_wait_state_t", {"HSA_WAIT_STATE_BLOCKED", "HSA_WAIT_STATE_ACTIVE"}};
constexpr Enumeration kCoherencyType{"type", "hsa_amd_coherency_type_t", {}};

const Enumeration* enumerationOf(const Function& function, const Param& param) {
  if (isNewerFunction(function)) return nullptr;
  if (param.usage == Usage::WaitState) return &kWaitState;
  if (param.name == "type")
    return function.id == FunctionId::hsa_amd_coherency_set_type ? &kCoherencyType : &kQueueType;
  const auto* found = std::ranges::find(kEnumerations, param.name, &Enumeration::param);
  return found != std::end(kEnumerations) ? found : nullptr;
}

// Of a handle, an address or an element of an array.
std::string_view cppTypeOf(Type type) {
  switch (type) {
    case Type::Address: return "Address";
    case Type::Agent: return "hsa_agent_t";
    case Type::Region:
    case Type::Pool: return "hsa_amd_memory_pool_t";
    case Type::Signal: return "hsa_signal_t";
    case Type::SignalGroup: return "hsa_signal_group_t";
    case Type::Queue: return "Queue";
    case Type::Reader: return "hsa_code_object_reader_t";
    case Type::CodeObject: return "hsa_code_object_t";
    case Type::Executable: return "hsa_executable_t";
    case Type::LoadedCodeObject: return "hsa_loaded_code_object_t";
    case Type::Symbol: return "hsa_executable_symbol_t";
    case Type::Image: return "hsa_ext_image_t";
    case Type::Sampler: return "hsa_ext_sampler_t";
    case Type::Condition: return "hsa_signal_condition_t";
    case Type::I64: return "int64_t";
    default: return sizeOf(type) == sizeof(Word) ? "uint64_t" : "uint32_t";
  }
}

std::string numberLiteral(Type type, Word value) {
  switch (type) {
    case Type::Bool: return value != 0 ? "true" : "false";
    case Type::Condition: return conditionLiteral(asCondition(value));
    case Type::I64: return signedLiteral(asSigned(value));
    case Type::I32: return std::to_string(static_cast<std::int32_t>(value));
    default: value = narrowed(type, value);
  }
  if (value == ~Word{0}) return "UINT64_MAX";
  if (type == Type::U32 && value == UINT32_MAX) return "UINT32_MAX";
  const bool hexadecimal =
      (value > 9 && (type == Type::Flags32 || type == Type::Flags64)) || asSigned(value) < 0;
  return hexadecimal ? fmt::format("{:#x}", value) : std::to_string(value);
}

}  // namespace

bool isExportable(const Function& function) {
  return function.kind != Class::Unsupported && !function.shares() &&
         !isOneOf<FunctionId::hsa_amd_ipc_memory_detach, FunctionId::hsa_amd_interop_unmap_buffer,
                  FunctionId::hsa_amd_portable_close_dmabuf>(function.id) &&
         function.table != Table::Loader && function.queueKind != QueueKind::Intercept &&
         function.id != FunctionId::hsa_amd_queue_intercept_register &&
         function.id != FunctionId::hsa_amd_runtime_queue_create_register;
}

std::string stringLiteral(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < ' ' || byte > '~') {
      literal += fmt::format("\\{:03o}", byte);
      continue;
    }
    // Two question marks start a trigraph.
    if (letter == '"' || letter == '\\' || letter == '?') literal += '\\';
    literal += letter;
  }
  return literal + '"';
}

std::string signedLiteral(Value value) { return value == INT64_MIN ? "INT64_MIN" : std::to_string(value); }

std::string conditionLiteral(Condition condition) {
  const Word number = static_cast<Word>(condition);
  return isValidCondition(condition) ? "HSA_SIGNAL_CONDITION_" + valueText(Type::Condition, number)
                                     : fmt::format("hsa_signal_condition_t({})", number);
}

bool isNewerFunction(const Function& function) {
  constexpr std::size_t kSlotsOfOldestRocr = 48;
  if (function.table == Table::Image) return function.slot >= kRocrVersions[0].imageTable.slots;
  return function.table == Table::Amd && function.kind != Class::Batch &&
         !slotIn(function, kSlotsOfOldestRocr);
}

// Weak, so that the program links against an older runtime too.
std::string declarationOf(const Function& newer) {
  const std::vector<std::string_view> params(newer.arity, "Word");
  const char* result = newer.result == Type::Status ? "hsa_status_t"
                       : sizeOf(newer.result) == 4  ? "uint32_t"
                                                    : "int64_t";
  return fmt::format("extern \"C\" {2} newer_{0}({1})\n    __asm__(\"{0}\") __attribute__((weak));\n",
                     newer.name, fmt::join(params, ", "), result);
}

std::string Variables::declare(std::string_view type, std::string_view stem, std::optional<Word> ordinal) {
  Word& count = counts_[std::string(stem)];
  const Word number = std::max(count, ordinal.value_or(0));
  count = number + 1;
  return byType_[type].emplace_back(fmt::format("{}{}", stem, number));
}

void Variables::introduce(const ObjectPtr& object, std::string_view stem) {
  if (names_.contains(object.get())) return;
  const Type type = object->type == Type::Region ? Type::Pool : object->type;
  // The program's code objects are image0 and so on.
  if (stem.empty()) stem = type == Type::Address ? "memory" : type == Type::Image ? "texture" : nameOf(type);
  names_[object.get()] = declare(cppTypeOf(type), stem, object->ordinal);
  byHandle_[{type, object->recorded}] = object;
}

std::string Variables::operator()(const ObjectPtr& object) {
  if (object->queue) return (*this)(object->queue) + "->doorbell_signal";
  introduce(object);
  return names_[object.get()];
}

std::string Variables::operator()(const std::shared_ptr<Registration>& handler) {
  std::string& name = names_[handler.get()];
  if (name.empty()) name = declare("Handler", "handler", std::nullopt);
  return name;
}

std::string Variables::startOf(const ObjectPtr& queue) {
  std::string& name = starts_[queue.get()];
  if (name.empty()) name = declare("uint64_t", "start", queue->ordinal);
  return name;
}

std::string Variables::indexIn(const ObjectPtr& queue, Word index) {
  if (index == 0) return startOf(queue);
  return asSigned(index) < 0 ? fmt::format("{} - {}u", startOf(queue), Word{0} - index)
                             : fmt::format("{} + {}", startOf(queue), index);
}

std::string Variables::operator()(const Patch& patch) {
  if (!patch.object) return fmt::format("heap({})", patch.amount);
  const std::string name = (*this)(patch.object);
  return patch.amount == 0 ? name : fmt::format("at({}, {})", name, patch.amount);
}

ObjectPtr Variables::lastNamed(Type type, Word handle) const {
  const auto found = byHandle_.find({type, handle});
  return found != byHandle_.end() ? found->second : nullptr;
}

std::string Variables::declarations() const {
  constexpr std::size_t kWidth = 100;
  std::string text;
  for (const auto& [type, names] : byType_) {
    std::string line;
    for (const std::string& name : names) {
      if (line.size() + name.size() > kWidth && !line.empty()) text += std::exchange(line, {}) + ";\n";
      line += (line.empty() ? std::string(type) + ' ' : ", ") + name;
    }
    text += line + ";\n";
  }
  return text;
}

CallExpression::CallExpression(const Step& step, Variables& variables)
    : step_(step), function_(describe(step.function)), variables_(variables) {
  if (function_.shares())
    throw Error(fmt::format(
        "event {} calls {}, so this process depends on another one, and an exported program is one process; "
        "`hsareplay replay` runs a rank alone or with its peers",
        number(step.event), function_.name));
  if (!isExportable(function_))
    throw Error(fmt::format("event {} calls {}, which an exported program cannot do", number(step.event),
                            function_.name));
  for (std::size_t i = 0; i < function_.arity; ++i) arguments_.push_back(argument(i));
  if (const ObjectPtr& queue = indexedQueueOf(step)) {
    for (std::size_t i = 1; i < endOfIndexParams(function_); ++i)
      arguments_[i] = variables.indexIn(queue, indexArgument(step, i));
  }
  if (function_.callback() != nullptr && step.args[function_.callbackParam] != 0) setCallback();
  // A trace does not hold the colour.
  if (const std::size_t colour = 2; function_.id == FunctionId::hsa_ext_image_clear && step.args[colour] != 0)
    arguments_[colour] = "Unused{}";
  if (const std::size_t data = 2; function_.id == FunctionId::hsa_ext_image_create) {
    const ObjectPtr& memory = objectAt(step, data);
    arguments_[data] =
        fmt::format("imageData({}, {}, {}, {})", arguments_[0], arguments_[1], arguments_[data],
                    memory ? memory->recorded + memory->size - step.args[data] : 0);
  }
}

std::string CallExpression::text() const {
  // The prelude does the same with older functions.
  if (function_.kind == Class::Batch)
    return fmt::format("one_{}({})", function_.name, fmt::join(arguments_, ", "));
  if (isNewerFunction(function_))
    return fmt::format("NEWER({})({})", function_.name, fmt::join(arguments_, ", "));
  return fmt::format("{}({})", function_.name, fmt::join(arguments_, ", "));
}

std::string CallExpression::argument(std::size_t i) {
  const Param& param = function_.storage[i];
  if (param.keepsValue()) return valueArgument(i);
  if (step_.args[i] == 0 || param.form == Form::Value || param.form == Form::Callback) return "nullptr";
  if (param.usage == Usage::SeenValue && param.lengthParam != Param::kNone) return "nullptr";
  if (param.form == Form::Text) return stringLiteral(stringOf(Pointees::inputs(function_, step_.inputs)[i]));
  if (param.form == Form::Input) return arrayArgument(i);
  const auto binding = std::ranges::find(step_.bindings, i, &Binding::param);
  return binding != step_.bindings.end() ? '&' + variables_(binding->object) : "Unused{}";
}

std::string CallExpression::valueArgument(std::size_t i) {
  const Param& param = function_.storage[i];
  const Word value = param.isHint ? 0 : step_.args[i];
  if (param.type != Type::Address && !isHandle(param.type)) {
    const Enumeration* enumeration = enumerationOf(function_, param);
    if (enumeration == nullptr) return numberLiteral(param.type, value);
    const bool named = value < enumeration->values.size() && !enumeration->values[value].empty();
    return named ? std::string(enumeration->values[value]) : fmt::format("{}({})", enumeration->type, value);
  }
  std::string name;
  if (const auto patch = std::ranges::find(step_.patches, i, &Patch::param); patch != step_.patches.end()) {
    name = variables_(*patch);
  } else if (const auto host = std::ranges::find(step_.bindings, i, &Binding::param);
             host != step_.bindings.end()) {
    variables_.introduce(host->object, "host");
    name = fmt::format("{} = hostMemory({})", variables_(host->object), host->object->size);
  } else if (const ObjectPtr gone = variables_.lastNamed(param.type, value)) {
    name = variables_(gone);
  } else {
    return param.type == Type::Address || param.type == Type::Queue ? "nullptr" : "{}";
  }
  return param.type == Type::Region ? fmt::format("hsa_region_t{{{}.handle}}", name) : name;
}

std::string CallExpression::arrayArgument(std::size_t i) {
  const Type type = function_.storage[i].type;
  const Bytes bytes = Pointees::inputs(function_, step_.inputs)[i];
  std::vector<std::string> elements;
  elements.reserve(bytes.size() / sizeOf(type));
  for (std::size_t index = 0; index < bytes.size() / sizeOf(type); ++index)
    elements.push_back(isHandle(type) || type == Type::Address
                           ? fmt::format("{}{{}}", cppTypeOf(type))
                           : numberLiteral(type, elementOf(bytes, type, index)));
  for (const Patch& patch : step_.patches) {
    if (patch.param != i || patch.offsetInPointee / sizeof(Word) >= elements.size()) continue;
    elements[patch.offsetInPointee / sizeof(Word)] = isHandle(type) || type == Type::Address
                                                         ? variables_(patch)
                                                         : fmt::format("Word({})", variables_(patch));
  }
  return fmt::format("Many<{}>{{{}}}", cppTypeOf(type), fmt::join(elements, ", "));
}

void CallExpression::setCallback() {
  const CallbackKind kind = function_.callback()->callback;
  std::string& callback = arguments_[function_.callbackParam];
  if (!step_.registration) {
    callback = kind == CallbackKind::QueueError ? "onQueueError" : "Ignore{}";
    return;
  }
  callback = kind == CallbackKind::SignalHandler ? "onSignal" : "onFunction";
  arguments_.at(function_.callbackParam + 1) = '&' + variables_(step_.registration);
}

}  // namespace hsareplay::replay
