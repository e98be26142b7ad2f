#include "trace/text/json_reading.h"

#include <flatbuffers/minireflect.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "os/text/quantities.h"
#include "rocm/api/value_text.h"

namespace hsareplay::trace {
namespace {

std::string briefly(const Json& json) {
  constexpr std::size_t kMost = 40;
  return json.is_structured() ? json.type_name() : serialize(json).substr(0, kMost);
}

Word wordInText(const std::string& text, Type type) {
  if (type == Type::Status && text == knownStatusName(0)) return 0;
  if (type == Type::Status && text == knownStatusName(1)) return 1;
  if (type == Type::Status && !text.starts_with("0x")) return parseStatus(text);
  constexpr std::string_view kConditions[] = {"EQ", "NE", "LT", "GTE"};
  if (type == Type::Condition && !text.starts_with("0x")) return placeAmong(text, kConditions);
  return parseCount(text);
}

class TableBuilder {
 public:
  Buffer finish(JsonObject& object, const flatbuffers::TypeTable& table) {
    builder_.Finish(Offset(build(object, table)));
    return {builder_.GetBufferPointer(), builder_.GetBufferPointer() + builder_.GetSize()};
  }

 private:
  using Offset = flatbuffers::Offset<void>;

  struct Slot {
    flatbuffers::voffset_t field;
    std::size_t bytes;  // 0 for an offset.
    Word value;
  };

  static Type typeOf(flatbuffers::TypeCode code) {
    switch (code.base_type) {
      case flatbuffers::ET_BOOL: return Type::Bool;
      case flatbuffers::ET_UTYPE:
      case flatbuffers::ET_UCHAR: return Type::U8;
      case flatbuffers::ET_USHORT: return Type::U16;
      case flatbuffers::ET_INT: return Type::I32;
      case flatbuffers::ET_UINT: return Type::U32;
      case flatbuffers::ET_LONG: return Type::I64;
      case flatbuffers::ET_ULONG: return Type::U64;
      default: return Type::Void;
    }
  }

  static Word scalarIn(const Json& json, Type type, const flatbuffers::TypeTable* enumeration) {
    if (enumeration == nullptr || !json.is_string()) return wordIn(json, type);
    const std::vector<std::string_view> names(enumeration->names,
                                              enumeration->names + enumeration->num_elems);
    const std::size_t place = placeAmong(json, names);
    return enumeration->values != nullptr ? static_cast<Word>(enumeration->values[place]) : place;
  }

  flatbuffers::uoffset_t buildWhole(const Json& json, const flatbuffers::TypeTable& table) {
    JsonObject object(json);
    const flatbuffers::uoffset_t offset = build(object, table);
    object.refuseOtherKeys();
    return offset;
  }

  flatbuffers::uoffset_t buildVector(const Json& json, Type type, const flatbuffers::TypeTable* table) {
    if (type != Type::Void) {
      const Buffer bytes = type == Type::U8 && json.is_string() ? bytesInHex(json) : elementsIn(json, type);
      std::uint8_t* elements = nullptr;
      const std::size_t size = sizeOf(type);
#if FLATBUFFERS_VERSION_MAJOR >= 23
      const auto offset = builder_.CreateUninitializedVector(bytes.size() / size, size, size, &elements);
#else
      const auto offset = builder_.CreateUninitializedVector(bytes.size() / size, size, &elements);
#endif
      std::ranges::copy(bytes, elements);
      return offset;
    }
    if (!json.is_array() || table == nullptr) throw Error("it should be a list");
    std::vector<Offset> elements;
    for (const Json& element : json) elements.emplace_back(buildWhole(element, *table));
    return builder_.CreateVector(elements).o;
  }

  // A union's type is the field before it.
  Slot slotOf(const Json& json, const flatbuffers::TypeTable& table, std::size_t field, Word previous) {
    const flatbuffers::TypeCode code = table.type_codes[field];
    const flatbuffers::TypeTable* inner =
        code.sequence_ref >= 0 ? table.type_refs[code.sequence_ref]() : nullptr;
    const auto place = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
    const Type type = typeOf(code);
    if (code.is_repeating != 0) return {place, 0, buildVector(json, type, inner)};
    if (type != Type::Void) return {place, sizeOf(type), scalarIn(json, type, inner)};
    if (inner == nullptr) return {place, 0, builder_.CreateString(textIn(json)).o};
    if (inner->st != flatbuffers::ST_UNION) return {place, 0, buildWhole(json, *inner)};
    if (previous == 0 || previous >= inner->num_elems) throw Error("its type is missing or unknown");
    return {place, 0, buildWhole(json, *inner->type_refs[inner->type_codes[previous].sequence_ref]())};
  }

  flatbuffers::uoffset_t build(JsonObject& object, const flatbuffers::TypeTable& table) {
    std::vector<Slot> slots;
    for (std::size_t field = 0; field < table.num_elems; ++field) {
      if (object.find(table.names[field]) == nullptr) continue;
      const Word previous = slots.empty() ? 0 : slots.back().value;
      slots.push_back(object.read(table.names[field],
                                  [&](const Json& json) { return slotOf(json, table, field, previous); }));
    }
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const auto& [field, bytes, value] : slots) {
      if (bytes == 0) builder_.AddOffset(field, Offset(static_cast<flatbuffers::uoffset_t>(value)));
      if (bytes == 1) builder_.AddElement(field, static_cast<std::uint8_t>(value));
      if (bytes == 2) builder_.AddElement(field, static_cast<std::uint16_t>(value));
      if (bytes == 4) builder_.AddElement(field, static_cast<std::uint32_t>(value));
      if (bytes == 8) builder_.AddElement(field, value);
    }
    return builder_.EndTable(start);
  }

  flatbuffers::FlatBufferBuilder builder_;
};

}  // namespace

JsonObject::JsonObject(const Json& json) : json_(json) {
  if (!json.is_object()) throw Error("it should be an object, in braces");
}

const Json* JsonObject::find(std::string_view key) {
  if (std::ranges::count(asked_, key) == 0) asked_.push_back(key);
  for (const auto& [name, value] : json_.get_ref<const Json::object_t&>()) {
    if (name == key) return &value;
  }
  return nullptr;
}

void JsonObject::refuseOtherKeys() const {
  for (const auto& [name, value] : json_.get_ref<const Json::object_t&>()) {
    if (std::ranges::count(asked_, name) == 0)
      throw Error(fmt::format("unknown key \"{}\"; the choices are {}", name,
                              asked_.empty() ? "none" : fmt::to_string(fmt::join(asked_, ", "))));
  }
}

Word wordIn(const Json& json, Type type) {
  if (json.is_boolean()) return json.get<bool>() ? 1 : 0;
  if (!json.is_string() && !json.is_number_integer())
    throw Error(fmt::format("{} is not a whole number", briefly(json)));
  const bool isSigned = type == Type::I32 || type == Type::I64 || type == Type::File;
  const bool isNegative = !json.is_string() && !json.is_number_unsigned() && json.get<std::int64_t>() < 0;
  const Word word = json.is_string() ? wordInText(textIn(json), type) : json.get<Word>();
  const bool fits = isNegative ? isSigned && (type == Type::I64 || json.get<std::int64_t>() >= INT32_MIN)
                               : narrowed(type, word) == word;
  if (!fits)
    throw Error(fmt::format("{} does not fit into {} bits{}", briefly(json), 8 * sizeOf(type),
                            isSigned ? "" : " without a sign"));
  return narrowed(type, word);
}

Buffer elementsIn(const Json& json, Type type) {
  if (type == Type::Char) return {textIn(json).begin(), textIn(json).end()};
  if (json.is_object() || json.is_null()) throw Error("it should be a number, or a list of them");
  Buffer bytes;
  for (const Json& element : json) {
    const Word word = wordIn(element, type);
    std::ranges::copy(bytesOf(std::span(&word, 1)).first(sizeOf(type)), std::back_inserter(bytes));
  }
  return bytes;
}

const std::string& textIn(const Json& json) {
  if (!json.is_string()) throw Error(fmt::format("{} should be a string, in quotes", briefly(json)));
  return json.get_ref<const std::string&>();
}

Buffer bytesInHex(const Json& json) {
  const std::string& text = textIn(json);
  Buffer bytes(text.size() / 2);
  bool isValid = text.size() % 2 == 0;
  for (std::size_t i = 0; isValid && i < bytes.size(); ++i) {
    const char* pair = &text[2 * i];
    isValid = std::from_chars(pair, pair + 2, bytes[i], 16).ptr == pair + 2;
  }
  if (!isValid) throw Error("it should be pairs of hexadecimal digits");
  return bytes;
}

std::size_t placeAmong(const Json& json, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, textIn(json));
  if (found == names.end())
    throw Error(fmt::format("{} is not one of {}", briefly(json), fmt::join(names, ", ")));
  return static_cast<std::size_t>(found - names.begin());
}

Buffer tableIn(JsonObject& object, const flatbuffers::TypeTable& table) {
  return TableBuilder().finish(object, table);
}

}  // namespace hsareplay::trace
