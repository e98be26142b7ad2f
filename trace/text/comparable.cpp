#include "trace/text/comparable.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "os/text/printable.h"
#include "rocm/api/attributes.h"
#include "rocm/api/value_text.h"
#include "trace/format/detail.h"

namespace hsareplay::trace {
namespace {

using Sort = Comparable::Class;

Sort sortOf(const Function& function) {
  using enum FunctionId;
  if (isPoll(function.role) || function.id == hsa_amd_memory_copy_engine_status) return Sort::Observation;
  const bool isAboutSignal =
      function.role != Role::Copy && std::ranges::count(function.params(), Type::Signal, &Param::type) > 0;
  return isAboutSignal || writesIndex(function.role) || function.registersHandler() ||
                 function.id == hsa_system_get_info
             ? Sort::Ordering
             : Sort::Work;
}

std::string plainValue(Type type, Word value, const StableNames& names) {
  std::string text = names(type, value);
  const bool isAddress =
      type == Type::Address || type == Type::File || (isHandle(type) && text.starts_with("0x"));
  // Structures hold addresses among other things, and no size or flag is in the range of the process's
  // mappings.
  const bool looksLikeAddress = type == Type::Flags64 && value >> 44 != 0 && value >> 47 == 0;
  return (isAddress && value != 0) || looksLikeAddress ? "an address" : text;
}

void addFields(Comparable& comparable, const std::vector<Field>& fields, const StableNames& names) {
  for (const Field& field : fields) {
    std::string value(field.label);
    if (value.empty() && !field.elements) value = plainValue(field.type, field.value, names);
    if (field.elements && field.type == Type::Char) value = arrayText(field.type, *field.elements);
    const Bytes elements = field.type != Type::Char ? field.elements.value_or(Bytes{}) : Bytes{};
    for (std::size_t i = 0; !elements.empty() && i < elements.size() / sizeOf(field.type); ++i)
      value += (i > 0 ? ", " : "") + plainValue(field.type, elementOf(elements, field.type, i), names);
    constexpr std::string_view kOrdering[] = {"index", "header", "num_dep_signals", "dep_signals",
                                              "engine_id"};
    if (field.name != "timeout_hint" && field.name != "callback")
      comparable.parts.push_back(
          {std::string(field.name), std::move(value),
           field.type == Type::Signal || std::ranges::count(kOrdering, field.name) > 0});
  }
}

bool isComparedOutput(const Function& function, const Args& args, std::string_view name) {
  const Param& param = function.storage[function.indexOf(name)];
  if (param.form != Form::Attribute) return param.check != Check::Timing;
  const AttributeInfo* info = findAttribute(param.domain, args[param.lengthParam]);
  return info != nullptr && info->check == Check::Compared;
}

void addReturn(Comparable& comparable, const NestedEvent& nested, const StableNames& names) {
  const Function& function = describe(nested.event.function);
  comparable.parts.push_back({"result", valueText(function.result, resultOf(nested.event))});
  if (comparable.kind == Sort::Observation)
    addFields(comparable, argumentsOf(function, nested.entry->args, nested.entry->inputs), names);
  std::vector<Field> outputs = outputsOf(function, nested.entry->args, nested.event.data);
  if (comparable.kind != Sort::Observation)
    std::erase_if(outputs, [&](const Field& field) {
      return !isComparedOutput(function, nested.entry->args, field.name);
    });
  addFields(comparable, outputs, names);
}

std::optional<Comparable> comparablePacket(const Event& event, const StableNames& names) {
  const AqlPacket packet = packetOf(event);
  Comparable comparable{
      packet.isDispatch() ? Sort::Work : Sort::Ordering,
      names(Type::Queue, event.words[0]) + (event.tap == Tap::Lower ? ", beneath the tool," : ""),
      {}};
  addFields(comparable, fieldsOf(event), names);
  const std::string* kernel = names.numbered().kernelOf(packet);
  if (packet.isDispatch()) {
    comparable.parts.push_back({"kernel", kernel != nullptr ? *kernel : "unknown"});
    comparable.parts.push_back({"dimensions", std::to_string(packet.words[0] >> 16 & 3)});
  }
  return comparable;
}

}  // namespace

void StableNames::observe(const NestedEvent& nested) {
  numbered_.observe(nested);
  if (const auto* code = factOf<fb::CodeObject>(nested.event)) {
    for (const auto& symbol : unpack(*code).symbols)
      symbols_[symbol->handle] = "symbol " + inQuotes(symbol->name);
  }
}

std::string StableNames::operator()(Type type, Word value) const {
  const auto symbol = type == Type::Symbol ? symbols_.find(value) : symbols_.end();
  return symbol != symbols_.end() ? symbol->second : valueText(type, value, &numbered_);
}

std::optional<Comparable> comparableOf(const NestedEvent& nested, const StableNames& names) {
  const Event& event = nested.event;
  if (event.origin == Origin::Runtime) return std::nullopt;
  if (event.kind == Kind::Packet || event.kind == Kind::Rewrite) return comparablePacket(event, names);
  Comparable comparable{Sort::Work, fmt::format("thread {}", number(event.thread)), {}};
  if (const auto* code = factOf<fb::CodeObject>(event)) {
    for (const auto& symbol : unpack(*code).symbols)
      comparable.parts.push_back(
          {symbol->name, fmt::format("{} bytes, {} of arguments, {} of LDS and {} of scratch", symbol->size,
                                     symbol->kernarg_size, symbol->group_size, symbol->private_size)});
    std::ranges::sort(comparable.parts, {}, &Comparable::Part::name);
    return comparable;
  }
  if (const auto* error = factOf<fb::DeviceError>(event))
    return Comparable{Sort::Work, "the device", {{"error", valueText(Type::Status, error->status())}}};
  if (event.function == FunctionId::None || event.kind == Kind::Repeat) return std::nullopt;

  const Function& function = describe(event.function);
  comparable.kind = sortOf(function);
  // An iteration meets symbols in any order, so each is a stream of its own.
  const std::span<const Word> args = nested.entry != nullptr ? nested.entry->args : event.words;
  const bool isCall = event.kind == Kind::Enter || event.kind == Kind::Return;
  if (isCall && function.arity > 0 && function.storage[0].type == Type::Symbol)
    comparable.stream = names(Type::Symbol, args[0]);
  if (const CallbackSignature signature =
          isCall ? CallbackSignature{} : signatureOf(function.callback()->callback);
      signature.arity > 0 && signature.params.at(signature.arity - 1) == Type::Symbol)
    comparable.stream = names(Type::Symbol, args[signature.arity]);
  // A handler's calls are on whichever thread the runtime chooses, whenever it does.
  if (!isCall && !isIterator(function.callback()->callback)) comparable.kind = Sort::Observation;
  // A runtime may pick an engine for a copy, or leave that to ROCr.
  const bool isPlainCopy =
      function.role == Role::Copy && function.movesBytes() && !function.copiesRectangle();
  comparable.parts = {{"event", std::string(nameOf(event.kind))},
                      {"function", std::string(function.name), isPlainCopy},
                      {"origin", std::string(nameOf(event.origin))}};
  if (event.kind == Kind::Enter && comparable.kind == Sort::Observation) return std::nullopt;
  if (event.kind == Kind::Enter) addFields(comparable, argumentsOf(function, event.words, event.data), names);
  if (event.kind == Kind::Return) addReturn(comparable, nested, names);
  if (event.kind == Kind::CallbackEnter) addFields(comparable, callbackArgumentsOf(event), names);
  if (isPlainCopy)
    std::erase_if(comparable.parts,
                  [](const Comparable::Part& part) { return part.name == "force_copy_on_sdma"; });
  return comparable;
}

}  // namespace hsareplay::trace
