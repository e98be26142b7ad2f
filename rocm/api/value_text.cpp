#include "rocm/api/value_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "os/error.h"
#include "os/text/printable.h"
#include "os/text/quantities.h"

namespace hsareplay::inline rocm {
namespace {

constexpr std::pair<Word, std::string_view> kStatuses[] = {
    {0, "HSA_STATUS_SUCCESS"},
    {1, "HSA_STATUS_INFO_BREAK"},
    {40, "HSA_STATUS_ERROR_INVALID_MEMORY_POOL"},
    {41, "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION"},
    {42, "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION"},
    {43, "HSA_STATUS_ERROR_MEMORY_FAULT"},
    {44, "HSA_STATUS_CU_MASK_REDUCED"},
    {45, "HSA_STATUS_ERROR_OUT_OF_REGISTERS"},
    {46, "HSA_STATUS_ERROR_RESOURCE_BUSY"},
    {47, "HSA_STATUS_ERROR_NOT_SUPPORTED"},
    {0x1000, "HSA_STATUS_ERROR"},
    {0x1001, "HSA_STATUS_ERROR_INVALID_ARGUMENT"},
    {0x1002, "HSA_STATUS_ERROR_INVALID_QUEUE_CREATION"},
    {0x1003, "HSA_STATUS_ERROR_INVALID_ALLOCATION"},
    {0x1004, "HSA_STATUS_ERROR_INVALID_AGENT"},
    {0x1005, "HSA_STATUS_ERROR_INVALID_REGION"},
    {0x1006, "HSA_STATUS_ERROR_INVALID_SIGNAL"},
    {0x1007, "HSA_STATUS_ERROR_INVALID_QUEUE"},
    {0x1008, "HSA_STATUS_ERROR_OUT_OF_RESOURCES"},
    {0x1009, "HSA_STATUS_ERROR_INVALID_PACKET_FORMAT"},
    {0x100a, "HSA_STATUS_ERROR_RESOURCE_FREE"},
    {0x100b, "HSA_STATUS_ERROR_NOT_INITIALIZED"},
    {0x100c, "HSA_STATUS_ERROR_REFCOUNT_OVERFLOW"},
    {0x100d, "HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS"},
    {0x100e, "HSA_STATUS_ERROR_INVALID_INDEX"},
    {0x100f, "HSA_STATUS_ERROR_INVALID_ISA"},
    {0x1010, "HSA_STATUS_ERROR_INVALID_CODE_OBJECT"},
    {0x1011, "HSA_STATUS_ERROR_INVALID_EXECUTABLE"},
    {0x1012, "HSA_STATUS_ERROR_FROZEN_EXECUTABLE"},
    {0x1013, "HSA_STATUS_ERROR_INVALID_SYMBOL_NAME"},
    {0x1014, "HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED"},
    {0x1015, "HSA_STATUS_ERROR_VARIABLE_UNDEFINED"},
    {0x1016, "HSA_STATUS_ERROR_EXCEPTION"},
    {0x1017, "HSA_STATUS_ERROR_INVALID_ISA_NAME"},
    {0x1018, "HSA_STATUS_ERROR_INVALID_CODE_SYMBOL"},
    {0x1019, "HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL"},
    {0x1020, "HSA_STATUS_ERROR_INVALID_FILE"},
    {0x1021, "HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER"},
    {0x1022, "HSA_STATUS_ERROR_INVALID_CACHE"},
    {0x1023, "HSA_STATUS_ERROR_INVALID_WAVEFRONT"},
    {0x1024, "HSA_STATUS_ERROR_INVALID_SIGNAL_GROUP"},
    {0x1025, "HSA_STATUS_ERROR_INVALID_RUNTIME_STATE"},
    {0x1026, "HSA_STATUS_ERROR_FATAL"},
    {0x2000, "HSA_EXT_STATUS_ERROR_INVALID_PROGRAM"},
    {0x2001, "HSA_EXT_STATUS_ERROR_INVALID_MODULE"},
    {0x2002, "HSA_EXT_STATUS_ERROR_INCOMPATIBLE_MODULE"},
    {0x2003, "HSA_EXT_STATUS_ERROR_MODULE_ALREADY_INCLUDED"},
    {0x2004, "HSA_EXT_STATUS_ERROR_SYMBOL_MISMATCH"},
    {0x2005, "HSA_EXT_STATUS_ERROR_FINALIZATION_FAILED"},
    {0x2006, "HSA_EXT_STATUS_ERROR_DIRECTIVE_MISMATCH"},
    {0x3000, "HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED"},
    {0x3001, "HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED"},
    {0x3002, "HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED"},
    {0x3003, "HSA_EXT_STATUS_ERROR_SAMPLER_DESCRIPTOR_UNSUPPORTED"},
};

}  // namespace

std::string_view knownStatusName(Word status) {
  const auto* found = std::ranges::find(kStatuses, status, [](const auto& entry) { return entry.first; });
  return found == std::end(kStatuses) ? std::string_view{} : found->second;
}

Word parseStatus(std::string_view text) {
  constexpr Word kFirstFailure = 2;
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) != 0) {
    if (const Word status = parseCount(text); status >= kFirstFailure && status <= UINT32_MAX) return status;
  }
  const std::string wanted = inCapitals(text);
  std::vector<std::string_view> choices;
  for (const auto& [status, name] : kStatuses) {
    const std::size_t error = name.find("ERROR");
    if (error == std::string_view::npos) continue;
    choices.push_back(name.ends_with("ERROR") ? name.substr(error) : name.substr(error + std::size("ERROR")));
    if (wanted == name || wanted == choices.back()) return status;
  }
  throw Error(
      fmt::format("'{}' is not a status to fail with; the choices are {}", text, fmt::join(choices, ", ")));
}

std::string_view nameOf(Type handleType) {
  constexpr std::string_view kNames[] = {
      "agent",  "cache", "isa",         "wavefront",  "region",      "pool",   "signal", "group", "queue",
      "reader", "code",  "code_symbol", "executable", "loaded_code", "symbol", "vmem",   "image", "sampler"};
  constexpr auto kFirst = static_cast<std::size_t>(Type::Agent);
  static_assert(std::size(kNames) == kTypeCount - kFirst);
  return kNames[static_cast<std::size_t>(handleType) - kFirst];
}

std::string valueText(Type type, Word value) {
  constexpr std::string_view kConditions[] = {"EQ", "NE", "LT", "GTE"};
  switch (type) {
    case Type::Void: return "void";
    case Type::Bool: return value != 0 ? "true" : "false";
    case Type::U8:
    case Type::U16:
    case Type::U32:
    case Type::U64: return fmt::to_string(value);
    case Type::I32:
    case Type::File: return fmt::to_string(static_cast<std::int32_t>(value));
    case Type::I64: return fmt::to_string(static_cast<std::int64_t>(value));
    case Type::Opaque: return value != 0 ? "set" : "null";
    case Type::Status:
      if (const std::string_view name = knownStatusName(value); !name.empty()) return std::string(name);
      break;
    case Type::Condition:
      if (value < std::size(kConditions)) return std::string(kConditions[value]);
      break;
    default: break;
  }
  return fmt::format("{:#x}", value);
}

std::string arrayText(Type type, Bytes elements, const std::function<std::string(Word)>& elementText) {
  if (type == Type::Char) return inQuotes(stringOf(elements));
  std::vector<std::string> parts(elements.size() / sizeOf(type));
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = elementText(elementOf(elements, type, i));
  return parts.size() == 1 ? parts.front() : fmt::format("[{}]", fmt::join(parts, ", "));
}

}  // namespace hsareplay::inline rocm
