#include "trace/text/json_lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <istream>
#include <optional>
#include <vector>

#include "os/text/user_text.h"
#include "rocm/api/value_text.h"
#include "trace/format/detail.h"
#include "trace/text/event_json.h"
#include "trace/text/event_parser.h"
#include "trace/text/json_reading.h"

namespace hsareplay::trace {
namespace {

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

class Assembler {
 public:
  explicit Assembler(const TraceWriter::Output& output) : output_(output) {}

  void take(const Json& json) {
    JsonObject line(json);
    const std::string kind = line.read("kind", textIn);
    if (hasEnded_) throw Error("nothing can follow the ending");
    if (!writer_ && kind == "header") return takeHeader(json);
    if (!writer_) throw Error("the first line should be the header; dump prints it unless it has a filter");
    if (kind == "header") throw Error("there is a header already");
    if (kind != "ending") return takeEvent(json);
    writer_->finish(tableOfLine<fb::Ending>(json, line, *fb::EndingTypeTable(), endingJson));
    hasEnded_ = true;
  }

  std::uint64_t finish() {
    if (!writer_) throw Error("there is no header, nor anything else");
    writer_->flush();
    return writer_->events();
  }

 private:
  void takeHeader(const Json& given) {
    Json json = given;
    if (json.contains("id") && json["id"].is_string()) json["id"] = "0x" + textIn(json["id"]);
    JsonObject line(json);
    line.find("kind");
    if (const Word version = line.valueOr("format_version", Type::U32, kFormatVersion);
        version == 0 || version > kFormatVersion)
      throw Error(fmt::format("format_version: this hsareplay knows 1 to {}", kFormatVersion));
    writer_.emplace(output_, tableOfLine<fb::Header>(given, line, *fb::HeaderTypeTable(), headerJson));
  }

  void takeEvent(const Json& json) {
    if (!writer_) return;
    const KeptEvent parsed =
        parseEvent(json, writer_->lastTime(), [&](ThreadId thread) { return nesting_.innermost(thread); });
    const Event event = parsed.view();
    if (event.data.size() > kMaxFrameBytes / 2) throw Error("the event is too large for a frame");
    const NestedEvent nested = nesting_.see(event, EventId{writer_->events()});
    if (json.contains("raw")) checkAgreesWithRaw(json, eventJson(nested, TraceState()));
    writer_->append(event);
  }

  const TraceWriter::Output& output_;
  std::optional<TraceWriter> writer_;
  Nesting nesting_;
  bool hasEnded_ = false;
};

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
  Assembler assembler(output);
  std::uint64_t number = 0;
  try {
    for (std::string line; std::getline(lines, line);) {
      if (++number == 1 && (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff")))
        throw Error("the file is in UTF-16; save it as UTF-8");
      if (number == 1 && elementOf(bytesOf(line), Type::U32) == Preamble().magic)
        throw Error("this is a trace already; dump --format jsonl prints one as text");
      constexpr std::string_view kByteOrderMark = "\ufeff";
      if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
      if (!trimmed(line).empty()) assembler.take(parseLine(line));
    }
    if (lines.bad()) throw systemError("cannot read it");
    return assembler.finish();
  } catch (const Error& error) {
    throw Error(fmt::format("{}:{}: {}", name, std::max<std::uint64_t>(number, 1), error.what()));
  }
}

}  // namespace hsareplay::trace
