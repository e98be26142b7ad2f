#include "trace/text/event_json.h"

#include <flatbuffers/minireflect.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "rocm/api/value_text.h"
#include "trace/format/machine.h"
#include "trace/text/event_fields.h"

namespace hsareplay::trace {
namespace {

// Any table of the schema, by its field names. Vectors of bytes become hexadecimal strings.
class TableToJson : public flatbuffers::IterationVisitor {
 public:
  Json takeResult() { return std::move(open_.front().value.front()); }

 private:
  struct Level {
    Json value;
    const char* key = nullptr;
    Buffer bytes{};
  };

  void add(Json value) {
    Level& level = open_.back();
    if (level.value.is_object()) {
      level.value[level.key] = std::move(value);
    } else {
      level.value.push_back(std::move(value));
    }
  }
  void close() {
    Level level = std::move(open_.back());
    open_.pop_back();
    add(level.bytes.empty() ? std::move(level.value) : Json(inHex(level.bytes)));
  }
  template <class T>
  void addEnum(T value, const char* name) {
    add(name != nullptr ? Json(name) : Json(value));
  }

  void StartSequence() override { open_.push_back({Json::object()}); }
  void EndSequence() override { close(); }
  void StartVector() override { open_.push_back({Json::array()}); }
  void EndVector() override { close(); }
  void Field(std::size_t /*index*/, std::size_t /*setIndex*/, flatbuffers::ElementaryType /*type*/,
             bool /*isVector*/, const flatbuffers::TypeTable* /*table*/, const char* name,
             const std::uint8_t* /*value*/) override {
    open_.back().key = name;
  }
  void UType(std::uint8_t value, const char* name) override { addEnum(value, name); }
  void Bool(bool value) override { add(value); }
  void UChar(std::uint8_t value, const char* name) override {
    if (open_.back().value.is_array()) {
      open_.back().bytes.push_back(value);
    } else {
      addEnum(value, name);
    }
  }
  void UShort(std::uint16_t value, const char* name) override { addEnum(value, name); }
  void Int(std::int32_t value, const char* name) override { addEnum(value, name); }
  void UInt(std::uint32_t value, const char* name) override { addEnum(value, name); }
  void Long(std::int64_t value) override { add(value); }
  void ULong(std::uint64_t value) override { add(value); }
  void String(const flatbuffers::String* value) override { add(value->str()); }

  std::vector<Level> open_{{Json::array()}};
};

// The fact is packed again with its defaults, so that every key is always there.
template <class Native>
Json tableJson(const Native& native, const flatbuffers::TypeTable* type) {
  flatbuffers::FlatBufferBuilder builder;
  builder.ForceDefaults(true);
  builder.Finish(Native::TableType::Pack(builder, &native));
  TableToJson visitor;
  flatbuffers::IterateFlatBuffer(builder.GetBufferPointer(), type, &visitor);
  return visitor.takeResult();
}

Json valueJson(Type type, Word value) {
  switch (type) {
    case Type::Bool:
    case Type::Opaque: return value != 0;
    case Type::U8:
    case Type::U16:
    case Type::U32:
    case Type::U64: return value;
    case Type::I32:
    case Type::File: return static_cast<std::int32_t>(value);
    case Type::I64: return asSigned(value);
    default: return valueText(type, value);
  }
}

Json fieldJson(const Field& field) {
  if (!field.label.empty()) return field.label;
  if (!field.elements) return valueJson(field.type, field.value);
  if (field.type == Type::Char) return stringOf(*field.elements);
  Json list = Json::array();
  for (std::size_t i = 0; i < field.elements->size() / sizeOf(field.type); ++i)
    list.push_back(valueJson(field.type, elementOf(*field.elements, field.type, i)));
  return list.size() == 1 && !field.isList ? list.front() : list;
}

Json fieldsJson(const std::vector<Field>& fields) {
  Json object = Json::object();
  for (const Field& field : fields) object[std::string(field.name)] = fieldJson(field);
  return object;
}

void addResult(Json& json, Type type, Word result) {
  if (type != Type::Void) json["result"] = valueJson(type, result);
}

void addCall(Json& json, const NestedEvent& nested) {
  const Event& event = nested.event;
  const Function& function = describe(event.function);
  json["function"] = function.name;
  if (nested.entry != nullptr) json["entry"] = number(nested.entry->id);
  if (event.kind == Kind::Enter) {
    json["args"] = fieldsJson(argumentsOf(function, event.words, event.data));
  } else if (nested.entry != nullptr && event.kind == Kind::Return) {
    addResult(json, function.result, resultOf(event));
    if (!event.data.empty())
      json["outputs"] = fieldsJson(outputsOf(function, nested.entry->args, event.data));
  } else if (event.kind == Kind::Repeat) {
    json["args"] = fieldsJson(argumentsOf(function, event.words.subspan(kRepeatPrefix), event.data));
    addResult(json, function.result, event.words[2]);
    json["count"] = event.words[0];
    json["last_time"] = event.words[1];
  } else if (event.kind == Kind::CallbackEnter) {
    json["registration"] = event.words[0];
    json["args"] = fieldsJson(callbackArgumentsOf(event));
  } else {
    addResult(json, signatureOf(function.callback()->callback).result, event.words[0]);
  }
}

}  // namespace

std::string inHex(Bytes bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

Json headerJson(const fb::HeaderT& header) {
  Json json = tableJson(header, fb::HeaderTypeTable());
  json["id"] = fmt::format("{:016x}", header.id);
  return json;
}

Json endingJson(const fb::EndingT& ending) {
  Json json = tableJson(ending, fb::EndingTypeTable());
  if (ending.time == 0) json.erase("time");
  return json;
}

Json eventJson(const NestedEvent& nested, const TraceState& state) {
  const Event& event = nested.event;
  Json json = Json::object();
  json["event"] = number(nested.id);
  json["time"] = event.time;
  json["thread"] = number(event.thread);
  json["kind"] = nameOf(event.kind);
  json["origin"] = nameOf(event.origin);
  if (event.tap == Tap::Lower) json["tap"] = "lower";
  if (nested.parent != nullptr) json["parent"] = number(nested.parent->id);

  if (event.function != FunctionId::None) {
    addCall(json, nested);
  } else if (event.kind == Kind::Detail) {
    json.update(tableJson(unpack(detailIn(event.data)), fb::DetailTypeTable()));
  } else {
    json.update(fieldsJson(fieldsOf(event)));
    if (event.words.size() <= kPacketWords) return json;
    if (const std::string* kernel = state.kernelOf(packetOf(event))) json["kernel"] = *kernel;
    json["bytes"] = inHex(bytesOf(event.words.last(kPacketWords)));
  }
  return json;
}

}  // namespace hsareplay::trace
