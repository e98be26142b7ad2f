#include "trace/text/event_fields.h"

#include "rocm/api/attributes.h"
#include "rocm/api/value_text.h"
#include "trace/format/header_sample.h"
#include "trace/format/share_name.h"
#include "trace/state/collective_log.h"

namespace hsareplay::trace {
namespace {

std::string_view attributeName(const Function& function, std::size_t param, Word id) {
  for (const Param& output : function.params()) {
    if (output.form != Form::Attribute || output.lengthParam != param) continue;
    if (const AttributeInfo* info = findAttribute(output.domain, id)) return info->name;
  }
  return {};
}

Field listField(std::string_view name, Type type, Bytes elements) {
  return {.name = name, .type = type, .elements = elements, .isList = true};
}

std::vector<Field> packetFields(const Event& event) {
  const AqlPacket packet = packetOf(event);
  const Bytes bytes = bytesOf(event.words.last(kPacketWords));
  std::vector<Field> fields{{"queue", Type::Queue, event.words[0]}, {"index", Type::U64, event.words[1]}};
  if (event.kind == Kind::Rewrite) fields.push_back({"position", Type::U64, event.words[2]});
  fields.push_back(
      {.name = "type", .type = Type::U8, .value = packet.words[0] & 0xff, .label = packet.typeName()});
  fields.push_back({"header", Type::Flags32, packet.header()});
  const auto add = [&](const PacketField& field) {
    const Bytes value = bytes.subspan(field.offset, field.count * sizeOf(field.type));
    fields.push_back(field.count > 1 ? listField(field.name, field.type, value)
                                     : Field{field.name, field.type, elementOf(value, field.type)});
  };
  if (packet.isExtendedDispatch()) {
    std::ranges::for_each(kExtendedDispatchFields, add);
  } else if (packet.isDispatch()) {
    std::ranges::for_each(kDispatchFields, add);
  } else if (packet.isBarrierValue()) {
    std::ranges::for_each(kBarrierValueFields, add);
  } else if (packet.type() == PacketType::Vendor) {
    fields.push_back({"format", Type::U8, packet.vendorFormat()});
  } else if (std::span used = packet.dependencies(); !used.empty()) {
    while (!used.empty() && used.back() == 0) used = used.first(used.size() - 1);
    fields.push_back(listField("dependencies", Type::Signal, bytes.subspan(sizeof(Word), used.size_bytes())));
  }
  fields.push_back({"completion", Type::Signal, packet.completion()});
  return fields;
}

std::vector<Field> spanFields(const Event& event) {
  const SpanFunction* function = SpanFunction::find(event.words[0]);
  std::vector<Field> fields{{.name = "span",
                             .type = Type::U64,
                             .value = event.words[0],
                             .label = function != nullptr ? function->name : ""},
                            {"site", Type::Flags64, event.words[1]},
                            {"stream", Type::I64, event.words[2]},
                            {"detail", Type::U64, event.words[3]}};
  if (collectiveOf(event)) {
    for (std::size_t i = 0; const auto& [name, type] : kCollectiveFields)
      fields.push_back({name, type, elementOf(event.data, Type::U64, i++)});
  } else if (!event.data.empty()) {
    fields.push_back({.name = "name", .type = Type::Char, .elements = event.data});
  }
  return fields;
}

std::vector<Field> queueSampleFields(const Event& event) {
  std::vector<Field> fields{{"queue", Type::Queue, event.words[0]},
                            {"read_index", Type::U64, event.words[1]},
                            {"write_index", Type::U64, event.words[2]}};
  const std::optional<HeaderSample> headers = HeaderSample::of(event);
  if (!headers) return fields;
  fields.push_back({"first_valid", Type::U64, headers->firstValid});
  fields.push_back({"taken_end", Type::U64, headers->takenEnd});
  if (headers->beneath)
    fields.push_back(
        listField("beneath", Type::Flags64, event.data.subspan(HeaderSample::kIndexWords * sizeof(Word))));
  return fields;
}

}  // namespace

std::vector<Field> argumentsOf(const Function& function, std::span<const Word> args, Bytes inputs) {
  const Pointees pointees = Pointees::inputs(function, inputs);
  std::vector<Field> fields;
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.form != Form::Value && args[i] == 0) {
      fields.push_back({param.name, Type::Opaque, 0});
    } else if (param.isInput()) {
      const bool isList = param.lengthParam != Param::kNone || param.perGroupMember;
      fields.push_back({.name = param.name, .type = param.type, .elements = pointees[i], .isList = isList});
    } else if (!param.isOutput()) {
      fields.push_back({.name = param.name,
                        .type = param.type,
                        .value = args[i],
                        .label = attributeName(function, i, args[i])});
    }
  }
  return fields;
}

std::vector<Field> outputsOf(const Function& function, std::span<const Word> args, Bytes outputs) {
  const Pointees pointees = Pointees::outputs(function, outputs);
  std::vector<Field> fields;
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (pointees[i].empty()) continue;
    Field field = param.form == Form::Attribute
                      ? attributeField(param.domain, args[param.lengthParam], pointees[i])
                      : Field{.type = param.type, .elements = pointees[i]};
    field.name = param.name;
    fields.push_back(field);
  }
  if (const Bytes name = shareNameIn(function, outputs); !name.empty())
    fields.push_back(listField(kShareNameField, Type::Flags64, name));
  return fields;
}

std::vector<Field> callbackArgumentsOf(const Event& event) {
  const CallbackSignature signature = signatureOf(describe(event.function).callback()->callback);
  std::vector<Field> fields;
  for (std::size_t i = 0; i < signature.arity; ++i) {
    const Type type = signature.params[i];
    const std::string_view name = isHandle(type) ? nameOf(type) : type == Type::Status ? "status" : "value";
    fields.push_back({name, type, event.words[1 + i]});
  }
  if (!event.data.empty()) fields.push_back(listField("event", Type::Flags64, event.data));
  return fields;
}

std::vector<Field> fieldsOf(const Event& event) {
  const std::span words = event.words;
  switch (event.kind) {
    case Kind::SignalSample: return {{"signal", Type::Signal, words[0]}, {"value", Type::I64, words[1]}};
    case Kind::SpanEnter: return spanFields(event);
    case Kind::SpanExit: return {{"status", Type::U32, words[0]}, {"created", Type::U64, words[1]}};
    case Kind::QueueSample: return queueSampleFields(event);
    case Kind::Packet:
    case Kind::Rewrite:
    case Kind::SlotSample: return packetFields(event);
    default: return {};
  }
}

Field attributeField(Domain domain, Word id, Bytes value) {
  const AttributeInfo* info = findAttribute(domain, id);
  if (info == nullptr) return listField({}, Type::U8, value);
  return {.name = info->name, .type = info->type, .elements = value};
}

}  // namespace hsareplay::trace
