#include "agents/trace/call_text.h"

#include <fmt/compile.h>
#include <fmt/ranges.h>

#include "os/process/own_memory.h"
#include "os/text/printable.h"
#include "rocm/api/attributes.h"
#include "rocm/api/batches.h"
#include "rocm/api/decoding.h"
#include "rocm/api/value_text.h"

namespace hsareplay::agents {
namespace {

constexpr Word kMostElements = 64;
constexpr Word kLongestText = 4096;

struct Enumeration {
  std::string_view parameter;
  std::string_view prefix;
  std::array<std::string_view, 4> names;
};

constexpr Enumeration kEnumerations[] = {
    {"wait_state_hint", "HSA_WAIT_STATE_", {"BLOCKED", "ACTIVE"}},
    {"wait_hint", "HSA_WAIT_STATE_", {"BLOCKED", "ACTIVE"}},
    {"profile", "HSA_PROFILE_", {"BASE", "FULL"}},
    {"executable_state", "HSA_EXECUTABLE_STATE_", {"UNFROZEN", "FROZEN"}},
    {"default_float_rounding_mode", "HSA_DEFAULT_FLOAT_ROUNDING_MODE_", {"DEFAULT", "ZERO", "NEAR"}},
    {"access", "HSA_ACCESS_PERMISSION_", {"NONE", "RO", "WO", "RW"}},
    {"access_permission", "HSA_ACCESS_PERMISSION_", {"NONE", "RO", "WO", "RW"}},
    {"priority", "HSA_AMD_QUEUE_PRIORITY_", {"LOW", "NORMAL", "HIGH"}},
    {"direction", "hsa", {"HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice"}},
    {"operation", "HSA_AMD_MEMORY_COPY_OP_", {"LINEAR", "LINEAR_BROADCAST", "LINEAR_SWAP"}},
};
constexpr Enumeration kQueueTypes{"type", "HSA_QUEUE_TYPE_", {"MULTI", "SINGLE", "COOPERATIVE"}};

// By domain.
constexpr std::string_view kAttributePrefixes[] = {
    "SYSTEM",           "AGENT",       "CACHE",           "ISA",
    "WAVEFRONT",        "REGION",      "AMD_MEMORY_POOL", "AMD_AGENT_MEMORY_POOL",
    "AMD_QUEUE",        "CODE_OBJECT", "EXECUTABLE",      "VEN_AMD_LOADER_LOADED_CODE_OBJECT",
    "EXECUTABLE_SYMBOL"};

// Null unless the function asks for one that this build knows.
const AttributeInfo* attributeAskedBy(const Function& function, const Args& args) {
  if (function.arity == 0 || function.params().back().form != Form::Attribute) return nullptr;
  const Param& output = function.params().back();
  return findAttribute(output.domain, narrowed(Type::U32, args.at(output.lengthParam)));
}

std::string attributeName(const AttributeInfo& info) {
  const std::string_view domain = kAttributePrefixes[static_cast<std::size_t>(info.domain)];
  if (info.name.starts_with("AMD_")) return fmt::format("HSA_AMD_{}_INFO_{}", domain, info.name.substr(4));
  if (info.name.starts_with("STORAGE_")) return fmt::format("HSA_{}_INFO_CODE_OBJECT_{}", domain, info.name);
  return fmt::format("HSA_{}{}_INFO_{}", info.name.starts_with("IMAGE_") ? "EXT_" : "", domain, info.name);
}

// Empty unless the parameter is an enumeration, and the value one of its own.
std::string enumeratorOf(const Function& function, const Param& param, const Args& args, Word value) {
  if (const AttributeInfo* info = param.name == "attribute" ? attributeAskedBy(function, args) : nullptr)
    return attributeName(*info);
  const Enumeration* found = std::ranges::find(kEnumerations, param.name, &Enumeration::parameter);
  if (param.name == kQueueTypes.parameter && function.name.find("queue") != std::string_view::npos)
    found = &kQueueTypes;
  if (param.name == "operation") value &= ~Word{kListed};
  if (found == std::end(kEnumerations) || value >= found->names.size() || found->names.at(value).empty())
    return {};
  return std::string(found->prefix) + std::string(found->names.at(value));
}

}  // namespace

Word lengthOfTextAttribute(const ApiEntries& api, const Function& function, Args args) {
  const AttributeInfo* info = attributeAskedBy(function, args);
  if (info == nullptr || !info->lengthAttribute) return 0;
  Word length = 0;
  args.at(function.params().back().lengthParam) = *info->lengthAttribute;
  args.at(function.arity - 1) = toWord(&length);
  api.call(function, args);
  return std::min(length, kLongestText);
}

void CallText::observe(const Function& function, const Args& args) {
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage.at(i);
    if (param.usage == Usage::Destroyed) ids_.freed(args.at(i));
    if (param.usage != Usage::Created || args.at(i) == 0 || function.role == Role::Lock) continue;
    const Word created = *toPointer<const Word>(args.at(i));
    ids_.created(created, param.type == Type::Address ? createdBytes(ApiCall::live(function, args)) : 1);
    if (param.type == Type::SignalGroup) groupSizes_[created] = narrowed(Type::U32, args[0]);
  }
}

std::string CallText::value(Type type, Word word) {
  word = narrowed(type, word);
  switch (type) {
    case Type::Void: return {};
    case Type::Condition: return "HSA_SIGNAL_CONDITION_" + valueText(type, word);
    case Type::Flags32:
    case Type::Flags64:
    case Type::U64: return fmt::to_string(ids_.ifAddress(word));
    case Type::Opaque: return word == 0 ? "NULL" : fmt::format(FMT_COMPILE("0x{:X}"), ids_.opaque(word));
    case Type::Address:
    case Type::Queue: return word == 0 ? "NULL" : fmt::format(FMT_COMPILE("0x{:X}"), ids_.address(word));
    default: break;
  }
  if (!isHandle(type)) return valueText(type, word);
  const auto device =
      type == Type::Agent ? std::ranges::find(devices_, word, &Device::handle) : devices_.end();
  return device != devices_.end()
             ? fmt::format("{{handle={},name={}}}", ids_.address(word), printable(device->name))
             : fmt::format("{{{}}}", ids_.address(word));
}

std::string CallText::elements(Type type, Bytes bytes) {
  if (type == Type::Char) {
    // A code object's URI has the process's id and an address in it.
    const std::string_view text = stringOf(bytes);
    return inQuotes(ids_.areStable() && text.starts_with("memory://") ? "memory://" : text);
  }
  std::vector<std::string> parts(std::min(bytes.size() / sizeOf(type), kMostElements));
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = value(type, elementOf(bytes, type, i));
  if (parts.size() * sizeOf(type) < bytes.size()) parts.emplace_back("...");
  return parts.size() == 1 ? parts.front() : fmt::format("{{{}}}", fmt::join(parts, ","));
}

std::string CallText::argument(const Function& function, std::size_t index, const Args& args, bool succeeded,
                               Word textLength) {
  const Param& param = function.storage.at(index);
  const Word word = args.at(index);
  if (param.form == Form::Value) {
    const std::string enumerator = isOneOf<Type::U32, Type::Flags32>(param.type)
                                       ? enumeratorOf(function, param, args, narrowed(param.type, word))
                                       : "";
    return enumerator.empty() ? value(param.type, word) : enumerator;
  }
  const AttributeInfo* attribute = param.form == Form::Attribute ? attributeAskedBy(function, args) : nullptr;
  if (param.form == Form::Callback) return value(Type::Address, word);
  if (word == 0 || !succeeded || (param.form == Form::Attribute && attribute == nullptr))
    return value(Type::Opaque, word);
  const auto* start = toPointer<const std::uint8_t>(word);
  if (attribute != nullptr)
    return '[' + elements(attribute->type, attributeAt(*attribute, start, textLength)) + ']';
  // The runtime may have ignored the pointer, so success does not make it a good one.
  std::array<std::uint8_t, kLongestText> copy;
  const auto readable = [&](Word bytes) {
    const auto into = std::span(copy).first(std::min(bytes, kLongestText));
    return Bytes(into).first(readOwnMemory(word, into, DeviceMemory::Unreadable));
  };
  if (param.form == Form::Text) {
    const Bytes text = readable(kLongestText);
    return text.empty() ? value(Type::Opaque, word) : elements(Type::Char, text);
  }
  if (param.usage == Usage::Created) return '[' + elements(param.type, {start, sizeOf(param.type)}) + ']';

  Args narrow = args;
  for (std::size_t i = 0; i < function.arity; ++i)
    narrow.at(i) =
        narrowed(function.storage.at(i).keepsValue() ? function.storage.at(i).type : Type::U64, args.at(i));
  Word count = param.perGroupMember ? groupSizes_[args[0]] : param.length(narrow);
  // A negative count means none to the runtime.
  if (count > INT32_MAX) count = 0;
  // One element more than is printed shows that there are more.
  const Word size =
      std::min(count, param.type == Type::Char ? kLongestText : kMostElements + 1) * sizeOf(param.type);
  const Bytes bytes = readable(size);
  return bytes.size() < size ? value(Type::Opaque, word) : '[' + elements(param.type, bytes) + ']';
}

std::string CallText::batchArguments(const Function& function, const Args& arguments) {
  const std::size_t array = function.creates(Type::Queue) ? 1 : 0;
  return fmt::format("{}descriptors={};num_descriptors={}",
                     array == 1 ? "agent=" + value(Type::Agent, arguments[0]) + ';' : "",
                     value(Type::Opaque, arguments.at(array)), value(Type::U32, arguments.at(array + 1)));
}

std::string CallText::arguments(const Function& function, const Args& args, bool succeeded, Word textLength) {
  std::string text;
  for (std::size_t i = 0; i < function.arity; ++i)
    text.append(i == 0 ? "" : ";")
        .append(function.storage.at(i).name)
        .append("=")
        .append(argument(function, i, args, succeeded, textLength));
  return text;
}

std::string CallText::packet(const AqlPacket& packet) {
  // Each letter is a field: one, two, four or eight bytes, an address, a pointer, or a signal.
  std::string_view fields = "224888888s";
  if (packet.isDispatch()) fields = "22222244444ap8s";
  if (packet.isExtendedDispatch()) fields = "2112222422111144apss";
  if (packet.type() == PacketType::AgentDispatch) fields = "224p88888s";
  if (packet.dependencies().size() > 1) fields = "224sssss8s";
  if (packet.isBarrierValue()) fields = "224s884488s";

  Bytes rest = bytesOf(std::span<const Word>(packet.words));
  std::vector<std::string> parts;
  for (const char field : fields) {
    const Type type = field == '1'   ? Type::U8
                      : field == '2' ? Type::U16
                      : field == '4' ? Type::U32
                      : field == 's' ? Type::Signal
                      : field == 'p' ? Type::Address
                                     : Type::U64;
    const Word word = elementOf(rest, type);
    parts.push_back(field == 'a' ? fmt::to_string(ids_.address(word)) : value(type, word));
    rest = rest.subspan(sizeOf(type));
  }
  return fmt::format("{{{}}}", fmt::join(parts, ","));
}

}  // namespace hsareplay::agents
