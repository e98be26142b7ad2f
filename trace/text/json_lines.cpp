#include "trace/text/json_lines.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <istream>
#include <optional>
#include <unordered_map>
#include <vector>

#include "os/text/user_text.h"
#include "rocm/api/attributes.h"
#include "rocm/api/value_text.h"
#include "trace/format/kept_event.h"
#include "trace/format/share_name.h"
#include "trace/state/collective_log.h"
#include "trace/text/event_fields.h"
#include "trace/text/event_json.h"
#include "trace/text/json_reading.h"

namespace hsareplay::trace {
namespace {

// ---- One event, from what event_json.h prints. Errors give the cause alone.

FunctionId functionIn(const Json& json) {
  static const std::unordered_map<std::string_view, FunctionId> kByName = [] {
    std::unordered_map<std::string_view, FunctionId> byName;
    for (const Function& function : kFunctions) byName[function.name] = function.id;
    return byName;
  }();
  if (const auto found = kByName.find(textIn(json)); found != kByName.end()) return found->second;
  std::vector<std::string> names;
  for (const Function& function : kFunctions) names.emplace_back(function.name);
  throw Error(fmt::format("{} is unknown; the nearest are {}", textIn(json),
                          fmt::join(nearestTo(textIn(json), names), ", ")));
}

Word argumentIn(const Json& json, const Function& function, std::size_t i) {
  const Param& last = function.params().back();
  if (last.form != Form::Attribute || last.lengthParam != i || !json.is_string())
    return wordIn(json, function.storage[i].type);
  std::vector<std::string_view> names;
  for (const AttributeInfo& info : allAttributes()) {
    if (info.domain == last.domain && info.name == textIn(json)) return info.id;
    if (info.domain == last.domain) names.push_back(info.name);
  }
  return placeAmong(json, names);
}

void appendIfFits(Buffer& data, const Buffer& pointee) {
  if (pointee.size() > kMaxPointeeBytes)
    throw Error(fmt::format("it is longer than {} bytes", kMaxPointeeBytes));
  appendPointee(data, pointee);
}

// An output pointer is set unless the JSON gives it as null. A null input pointer is given as false.
void readArguments(const Json& json, const Function& function, KeptEvent& event) {
  JsonObject args(json);
  for (std::size_t i = 0; i < function.arity; ++i) {
    const Param& param = function.storage[i];
    if (param.isOutput()) {
      event.words.push_back(args.valueOr(param.name, Type::Opaque, 1));
      continue;
    }
    event.words.push_back(args.read(param.name, [&](const Json& value) -> Word {
      if (!param.isInput()) return argumentIn(value, function, i);
      appendIfFits(event.data, value == false ? Buffer() : elementsIn(value, param.type));
      return value == false ? 0 : 1;
    }));
  }
  args.refuseOtherKeys();
}

void readOutputs(const Json& json, const OpenCall& entry, KeptEvent& event) {
  JsonObject outputs(json);
  for (const Param& param : describe(entry.function).params()) {
    if (!param.isOutput()) continue;
    const Type type = param.form == Form::Attribute
                          ? attributeField(param.domain, entry.args[param.lengthParam], {}).type
                          : param.type;
    const auto elements = [&](const Json& value) { return elementsIn(value, type); };
    appendIfFits(event.data,
                 outputs.find(param.name) != nullptr ? outputs.read(param.name, elements) : Buffer());
  }
  if (describe(entry.function).shares() && outputs.find(kShareNameField) != nullptr)
    appendIfFits(event.data, outputs.read(kShareNameField,
                                          [](const Json& list) { return elementsIn(list, Type::Flags64); }));
  outputs.refuseOtherKeys();
}

// Reads a value for each field of an event of this shape.
void readFields(JsonObject& object, const std::vector<Field>& fields, std::span<Word> words) {
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = object.value(fields[i].name, fields[i].type);
}

void readCallbackArguments(const Json& json, KeptEvent& event) {
  JsonObject args(json);
  readFields(args, callbackArgumentsOf(event.view()), std::span(event.words).subspan(1));
  if (args.find("event") != nullptr)
    event.data = args.read("event", [](const Json& list) { return elementsIn(list, Type::Flags64); });
  args.refuseOtherKeys();
}

void readCall(JsonObject& line, KeptEvent& event, const OpenCall* entry) {
  const Function& function = describe(event.shape.function);
  const Kind kind = event.shape.kind;
  const auto readArgs = [&] {
    line.read("args", [&](const Json& json) { readArguments(json, function, event); });
  };
  if ((kind == Kind::CallbackEnter || kind == Kind::CallbackReturn) && function.callback() == nullptr)
    throw Error(fmt::format("{} takes no callback", function.name));
  if (kind == Kind::Repeat && !canRepeat(function.role))
    throw Error(fmt::format("{} is no poll, so it cannot be a repeat", function.name));
  if (kind == Kind::Enter) return readArgs();
  if (kind == Kind::Repeat) {
    event.words = {line.value("count", Type::U64), line.valueOr("last_time", Type::U64, event.shape.time),
                   line.value("result", function.result)};
    return readArgs();
  }
  if (kind == Kind::CallbackEnter) {
    event.words.resize(1U + signatureOf(function.callback()->callback).arity);
    event.words[0] = line.value("registration", Type::U64);
    return line.read("args", [&](const Json& json) { readCallbackArguments(json, event); });
  }
  if (entry == nullptr || entry->function != function.id)
    throw Error(fmt::format("{} returns, but thread {} is in {}", function.name, number(event.shape.thread),
                            entry != nullptr ? describe(entry->function).name : "no call"));
  const Type result =
      kind == Kind::Return ? function.result : signatureOf(function.callback()->callback).result;
  if (result != Type::Void || kind == Kind::CallbackReturn)
    event.words.assign(1, result != Type::Void ? line.value("result", result) : 0);
  if (kind == Kind::Return && line.find("outputs") != nullptr)
    line.read("outputs", [&](const Json& json) { readOutputs(json, *entry, event); });
}

// The named fields are written over the bytes.
AqlPacket readPacket(JsonObject& line) {
  AqlPacket packet;
  const std::span bytes(reinterpret_cast<std::uint8_t*>(packet.words.data()), sizeof packet.words);
  const auto overlay = [&](const PacketField& field) {
    if (line.find(field.name) == nullptr) return;
    Buffer given = line.read(field.name, [&](const Json& json) {
      return field.name == "bytes" ? bytesInHex(json) : elementsIn(json, field.type);
    });
    const std::size_t size = field.count * sizeOf(field.type);
    if (field.name == "dependencies" && given.size() < size) given.resize(size);
    if (given.size() != size)
      throw Error(fmt::format("{}: it should have {} elements", field.name, field.count));
    std::ranges::copy(given, bytes.subspan(field.offset).begin());
  };
  if (line.find("bytes") == nullptr) line.value("header", Type::U16);
  overlay({"bytes", Type::U8, 0, bytes.size()});
  overlay({"header", Type::U16, 0});
  if (packet.type() == PacketType::Vendor) overlay({"format", Type::U8, 2});
  if (packet.type() == PacketType::Vendor) overlay({"dimensions", Type::U8, 3});
  const std::string type =
      line.find("type") != nullptr ? line.read("type", textIn) : std::string(packet.typeName());
  if (type != packet.typeName() && !(type == "vendor" && packet.isExtendedDispatch()))
    throw Error(fmt::format("type: the header makes it a {}", packet.typeName()));
  // Without bytes, a dispatch has three dimensions.
  if (packet.type() == PacketType::Dispatch && line.find("bytes") == nullptr) bytes[2] = 3;
  if (packet.type() == PacketType::Dispatch) std::ranges::for_each(kDispatchFields, overlay);
  if (packet.isExtendedDispatch()) std::ranges::for_each(kExtendedDispatchFields, overlay);
  if (packet.isBarrierValue()) std::ranges::for_each(kBarrierValueFields, overlay);
  if (packet.dependencies().size() > 1)
    overlay({"dependencies", Type::Signal, 8, packet.dependencies().size()});
  overlay({"completion", Type::Signal, 56});
  return packet;
}

void readSpan(JsonObject& line, KeptEvent& event) {
  std::vector<std::string_view> names;
  for (const SpanFunction& function : SpanFunction::kAll) names.push_back(function.name);
  event.words = {SpanFunction::kAll[line.choice("span", names)].id, line.valueOr("site", Type::Flags64, 0),
                 line.valueOr("stream", Type::I64, asWord(Span::kNoStream)),
                 line.valueOr("detail", Type::U64, 0)};
  if (SpanFunction::find(event.words[0])->isRccls() && line.find("communicator") != nullptr) {
    const auto defaults = std::bit_cast<std::array<Word, kCollectiveFields.size()>>(
        CollectiveArguments{.group = event.words[3]});
    std::vector<Word> words;
    words.reserve(defaults.size());
    for (const auto& [name, type] : kCollectiveFields)
      words.push_back(line.valueOr(name, type, defaults.at(words.size())));
    std::ranges::copy(bytesOf<Word>(words), std::back_inserter(event.data));
    return;
  }
  if (line.find("name") == nullptr) return;
  event.data = line.read("name", [](const Json& name) { return elementsIn(name, Type::Char); });
}

void readHeaderSample(JsonObject& line, KeptEvent& event) {
  const Word firstValid = line.value("first_valid", Type::U64);
  const std::array indices{firstValid, line.valueOr("taken_end", Type::U64, firstValid)};
  std::ranges::copy(bytesOf<Word>(indices), std::back_inserter(event.data));
  if (line.find("beneath") == nullptr) return;
  std::ranges::copy(line.read("beneath", [](const Json& list) { return elementsIn(list, Type::Flags64); }),
                    std::back_inserter(event.data));
}

void readDetail(JsonObject& line, KeptEvent& event) {
  line.read("fact_type", textIn);
  line.read("fact", [](const Json& /*json*/) { return 0; });
  const Buffer loose = tableIn(line, *fb::DetailTypeTable());
  // The detail is packed again, so that its bytes are those that the recorder would write.
  event.data = packTable(unpack(detailIn(loose)));
}

void readRaw(const Json& json, KeptEvent& event) {
  JsonObject raw(json);
  const Buffer words = raw.read("words", [](const Json& list) { return elementsIn(list, Type::Flags64); });
  for (std::size_t i = 0; i < words.size() / sizeof(Word); ++i)
    event.words.push_back(elementOf(words, Type::U64, i));
  event.data = raw.read("data", bytesInHex);
  raw.refuseOtherKeys();
  if (!isWellFormed(event.shape.kind, event.shape.function, event.words.size()) ||
      (event.shape.kind == Kind::Detail && !isValidDetail(event.data)))
    throw Error("it does not fit an event of this kind");
}

// `entryOn` gives a thread's innermost open call, which a return's outputs depend on; or null.
KeptEvent parseEvent(const Json& json, Nanoseconds lastTime,
                     const std::function<const OpenCall*(ThreadId)>& entryOn) {
  JsonObject line(json);
  KeptEvent event;
  Event& shape = event.shape;
  shape.kind = static_cast<Kind>(line.choice("kind", kKindNames));
  shape.time = line.valueOr("time", Type::U64, lastTime);
  shape.thread = static_cast<ThreadId>(line.valueOr("thread", Type::U32, 0));
  if (line.find("origin") != nullptr) shape.origin = static_cast<Origin>(line.choice("origin", kOriginNames));
  constexpr std::string_view kTapNames[] = {"upper", "lower"};
  if (line.find("tap") != nullptr) shape.tap = static_cast<Tap>(line.choice("tap", kTapNames));
  // These keys follow from other events, so their values are not needed.
  for (const char* key : {"event", "parent", "entry", "kernel"}) line.find(key);
  const bool isCall = shape.kind <= Kind::CallbackReturn && shape.kind != Kind::Packet;
  if (isCall) shape.function = line.read("function", functionIn);
  if (line.find("raw") != nullptr)
    return line.read("raw", [&](const Json& raw) { return readRaw(raw, event), event; });

  if (isCall) {
    readCall(line, event, entryOn(shape.thread));
  } else if (shape.kind == Kind::SpanEnter) {
    readSpan(line, event);
  } else if (shape.kind == Kind::Detail) {
    readDetail(line, event);
  } else {
    while (!isWellFormed(shape.kind, shape.function, event.words.size())) event.words.push_back(0);
    const bool hasPacket = event.words.size() > kPacketWords;
    const std::span words(event.words);
    readFields(line, fieldsOf(event.view()), words.first(words.size() - (hasPacket ? kPacketWords : 0)));
    if (hasPacket) std::ranges::copy(readPacket(line).words, words.last(kPacketWords).begin());
    if (shape.kind == Kind::QueueSample && line.find("first_valid") != nullptr) readHeaderSample(line, event);
  }
  line.refuseOtherKeys();
  return event;
}

// ---- Whole lines

bool hasReplacedBytes(const std::string& text) { return text.find("\ufffd") != std::string::npos; }

// "raw" overrides the other keys, so an edit to one of those would be ignored.
void checkAgreesWithRaw(const Json& given, const Json& implied) {
  const Json plain = Json::parse(serialize(implied));
  for (const auto& [key, value] : plain.items()) {
    const bool isDerived = key == "event" || key == "parent" || key == "entry";
    if (!isDerived && given.contains(key) && nlohmann::json(given[key]) != nlohmann::json(value))
      throw Error(fmt::format(R"("{}" disagrees with "raw"; take "raw" out to edit this line)", key));
  }
}

template <class Native>
std::string tableLine(Json json, const Json& fields, const Native& native) {
  json.update(fields);
  if (hasReplacedBytes(serialize(json))) json["raw"] = inHex(packTable(native));
  return serialize(json) + '\n';
}

template <class Table, class ToJson>
typename Table::NativeTableType tableOfLine(const Json& json, JsonObject& line,
                                            const flatbuffers::TypeTable& type, ToJson toJson) {
  const bool isRaw = line.find("raw") != nullptr;
  const Buffer bytes = isRaw ? line.read("raw", bytesInHex) : tableIn(line, type);
  if (flatbuffers::Verifier verifier(bytes.data(), bytes.size());
      bytes.size() < sizeof(Word) || !verifier.VerifyBuffer<Table>(nullptr))
    throw Error("raw: it is not a valid FlatBuffer");
  auto native = unpack(*flatbuffers::GetRoot<Table>(bytes.data()));
  isRaw ? checkAgreesWithRaw(json, toJson(native)) : line.refuseOtherKeys();
  return native;
}

fb::HeaderT headerIn(const Json& given) {
  Json json = given;
  if (json.contains("id") && json["id"].is_string()) json["id"] = "0x" + textIn(json["id"]);
  JsonObject line(json);
  line.find("kind");
  if (const Word version = line.valueOr("format_version", Type::U32, kFormatVersion);
      version == 0 || version > kFormatVersion)
    throw Error(fmt::format("format_version: this hsareplay knows 1 to {}", kFormatVersion));
  return tableOfLine<fb::Header>(given, line, *fb::HeaderTypeTable(), headerJson);
}

void appendEvent(const Json& json, Nesting& nesting, TraceWriter& writer) {
  const KeptEvent parsed =
      parseEvent(json, writer.lastTime(), [&](ThreadId thread) { return nesting.innermost(thread); });
  const Event event = parsed.view();
  if (event.data.size() > kMaxFrameBytes / 2) throw Error("the event is too large for a frame");
  const NestedEvent nested = nesting.see(event, EventId{writer.events()});
  if (json.contains("raw")) checkAgreesWithRaw(json, eventJson(nested, TraceState()));
  writer.append(event);
}

// A key that is there twice would lose one of its values.
Json parseLine(std::string_view text) {
  std::vector<std::vector<std::string>> keys;
  const auto watch = [&](int /*depth*/, Json::parse_event_t event, const Json& parsed) {
    constexpr std::size_t kDeepest = 16;
    using enum Json::parse_event_t;
    if (event == object_start || event == array_start) keys.emplace_back();
    if (event == object_end || event == array_end) keys.pop_back();
    if (keys.size() > kDeepest) throw Error("it nests too deeply");
    if (event != key) return true;
    if (std::ranges::count(keys.back(), textIn(parsed)) > 0)
      throw Error(serialize(parsed) + " is given twice");
    keys.back().push_back(textIn(parsed));
    return true;
  };
  try {
    return Json::parse(text, watch);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    const std::size_t column = what.find("column");
    throw Error(
        fmt::format("it is not JSON: {}",
                    what.substr(column != std::string_view::npos ? column : what.find(']') + 2, 200)));
  }
}

}  // namespace

std::string headerLine(const fb::HeaderT& header, std::uint32_t formatVersion) {
  return tableLine({{"kind", "header"}, {"format_version", formatVersion}}, headerJson(header), header);
}

std::string endingLine(const fb::EndingT& ending) {
  return tableLine({{"kind", "ending"}}, endingJson(ending), ending);
}

std::string eventLine(const NestedEvent& nested, const TraceState& state) {
  const Event& event = nested.event;
  Json json = eventJson(nested, state);
  std::string text = serialize(json);
  const auto saysAll = [&](const Json& said) {
    try {
      const KeptEvent parsed = parseEvent(said, 0, [&](ThreadId) { return nested.entry; });
      return std::ranges::equal(parsed.words, event.words) && std::ranges::equal(parsed.data, event.data);
    } catch (const Error&) {
      return false;
    }
  };
  if (hasReplacedBytes(text) ? saysAll(Json::parse(text)) : saysAll(json)) return text += '\n';
  Json words = Json::array();
  for (const Word word : event.words) words.push_back(valueText(Type::Flags64, word));
  json["raw"] = {{"words", words}, {"data", inHex(event.data)}};
  return serialize(json) + '\n';
}

std::uint64_t assemble(std::istream& lines, const std::string& name, const TraceWriter::Output& output) {
  std::optional<TraceWriter> writer;
  Nesting nesting;
  bool hasEnded = false;
  const auto take = [&](const Json& json) {
    JsonObject line(json);
    const std::string kind = line.read("kind", textIn);
    if (hasEnded) throw Error("nothing can follow the ending");
    if (!writer && kind == "header") return static_cast<void>(writer.emplace(output, headerIn(json)));
    if (!writer) throw Error("the first line should be the header; dump prints it unless it has a filter");
    if (kind == "header") throw Error("there is a header already");
    if (kind != "ending") return appendEvent(json, nesting, *writer);
    writer->finish(tableOfLine<fb::Ending>(json, line, *fb::EndingTypeTable(), endingJson));
    hasEnded = true;
  };

  std::uint64_t number = 0;
  try {
    for (std::string line; std::getline(lines, line);) {
      if (++number == 1 && (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff")))
        throw Error("the file is in UTF-16; save it as UTF-8");
      if (number == 1 && elementOf(bytesOf(line), Type::U32) == Preamble().magic)
        throw Error("this is a trace already; dump --format jsonl prints one as text");
      constexpr std::string_view kByteOrderMark = "\ufeff";
      if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
      if (!trimmed(line).empty()) take(parseLine(line));
    }
    if (lines.bad()) throw systemError("cannot read it");
    if (!writer) throw Error("there is no header, nor anything else");
    writer->flush();
    return writer->events();
  } catch (const Error& error) {
    throw Error(fmt::format("{}:{}: {}", name, std::max<std::uint64_t>(number, 1), error.what()));
  }
}

}  // namespace hsareplay::trace
