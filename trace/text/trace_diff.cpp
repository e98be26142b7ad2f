#include "trace/text/trace_diff.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "os/text/printable.h"
#include "rocm/api/attributes.h"
#include "trace/format/share_name.h"
#include "trace/text/event_fields.h"
#include "trace/text/event_text.h"

namespace hsareplay::trace {
namespace {

enum class Sort : std::uint8_t {
  Work,         // What the program does, however fast the device is.
  Ordering,     // How the program orders its work. Runtimes vary this by what they see complete.
  Observation,  // What the program sees of the device's progress.
};

// An event without what differs between two runs of one program: addresses, times and the number of polls.
struct Comparable {
  struct Part {
    std::string name;
    std::string value;
    bool isOrdering = false;  // A dispatch's completion signal is ordering, for example.
  };

  Sort kind = Sort::Work;
  std::string stream;  // "thread 0", "queue#1"
  std::vector<Part> parts;
};

// The order of a code object's symbols can depend on addresses, so they go by their own names.
struct StableNames {
  TraceState numbered;
  std::unordered_map<Word, std::string> symbols;

  void observe(const NestedEvent& nested) {
    numbered.observe(nested);
    if (const auto* code = factOf<fb::CodeObject>(nested.event)) {
      for (const auto& symbol : unpack(*code).symbols)
        symbols[symbol->handle] = "symbol " + inQuotes(symbol->name);
    }
  }

  std::string operator()(Type type, Word value) const {
    const auto symbol = type == Type::Symbol ? symbols.find(value) : symbols.end();
    return symbol != symbols.end() ? symbol->second : valueText(type, value, &numbered);
  }
};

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
  if (name == kShareNameField) return false;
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

Comparable comparablePacket(const Event& event, const StableNames& names) {
  const AqlPacket packet = packetOf(event);
  Comparable comparable{
      packet.isDispatch() ? Sort::Work : Sort::Ordering,
      names(Type::Queue, event.words[0]) + (event.tap == Tap::Lower ? ", beneath the tool," : ""),
      {}};
  addFields(comparable, fieldsOf(event), names);
  const std::string* kernel = names.numbered.kernelOf(packet);
  if (packet.isDispatch()) {
    comparable.parts.push_back({"kernel", kernel != nullptr ? *kernel : "unknown"});
    comparable.parts.push_back({"dimensions", std::to_string(packet.dimensions())});
  }
  return comparable;
}

// Empty for an event that says nothing of the program. A call's entry and return are compared separately.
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

struct Mark {
  Word hash;
  EventId event;
};
using Marks = std::vector<Mark>;

struct Stream {
  Marks work;
  Marks all;  // Work and ordering.
};

struct Digest {
  std::map<std::string, Stream> streams;
  // By thread, without those that repeat a recent one.
  std::map<std::string, Marks> observations;
  std::string ending;
  bool releasesInHandler = false;
};

// The entry or the return of a call that frees or unlocks memory.
bool isRelease(const Event& event) {
  if (event.kind != Kind::Enter && event.kind != Kind::Return) return false;
  const Function& function = describe(event.function);
  return function.role == Role::Unlock || std::ranges::any_of(function.params(), [](const Param& param) {
           return param.usage == Usage::Destroyed && param.type == Type::Address;
         });
}

Word hashOf(const Comparable& comparable, bool withOrdering) {
  Word hash = 0;
  for (const auto& [name, value, isOrdering] : comparable.parts) {
    if (isOrdering && !withOrdering) continue;
    hash = XXH3_64bits_withSeed(value.data(), value.size(),
                                XXH3_64bits_withSeed(name.data(), name.size(), hash));
  }
  return hash;
}

template <class Visit>
std::string visitComparables(const TraceSource& source, Visit visit) {
  TraceReader reader(source);
  NestedEventReader events(reader);
  StableNames names;
  while (const std::optional<NestedEvent> nested = events.next()) {
    names.observe(*nested);
    if (const std::optional<Comparable> comparable = comparableOf(*nested, names))
      visit(*nested, *comparable, names.numbered);
  }
  return reader.ending() ? endingText(*reader.ending()) : "its tail is cut off";
}

Digest digestOf(const TraceSource& source, bool onlyCountsReleases) {
  Digest digest;
  std::map<std::string, std::set<Word>> seenSinceAction;
  digest.ending = visitComparables(source, [&](const NestedEvent& nested, const Comparable& comparable,
                                               const TraceState& /*names*/) {
    const Mark mark{hashOf(comparable, true), nested.id};
    if (comparable.kind == Sort::Observation) {
      if (seenSinceAction[comparable.stream].insert(mark.hash).second)
        digest.observations[comparable.stream].push_back(mark);
      return;
    }
    std::string name = comparable.stream;
    if (isRelease(nested.event)) {
      digest.releasesInHandler |= nested.parent != nullptr && nested.parent->kind == Kind::CallbackEnter &&
                                  describe(nested.parent->function).registersHandler();
      if (onlyCountsReleases && nested.event.kind == Kind::Return && resultOf(nested.event) == 0) return;
      if (onlyCountsReleases)
        name = fmt::format("the number of calls to {}", describe(nested.event.function).name);
    }
    seenSinceAction[comparable.stream].clear();
    Stream& stream = digest.streams[name];
    stream.all.push_back(mark);
    if (comparable.kind == Sort::Work) stream.work.push_back({hashOf(comparable, false), nested.id});
  });
  return digest;
}

std::size_t commonLength(const Marks& one, const Marks& other) {
  return static_cast<std::size_t>(std::ranges::mismatch(one, other, {}, &Mark::hash, &Mark::hash).in1 -
                                  one.begin());
}

bool areSame(const Marks& one, const Marks& other) {
  return std::ranges::equal(one, other, {}, &Mark::hash, &Mark::hash);
}

// Threads are numbered as they happened to start, so each goes with the one that is most like it.
void matchThreads(const Digest& first, Digest& second) {
  std::map<std::string, Stream> matched;
  for (const bool exactly : {true, false}) {
    for (const auto& [name, stream] : first.streams) {
      if (!name.starts_with("thread") || matched.contains(name) || stream.work.empty()) continue;
      auto best = second.streams.end();
      std::pair<std::size_t, bool> bestScore{0, false};
      for (auto other = second.streams.begin(); other != second.streams.end(); ++other) {
        const std::pair score{commonLength(stream.work, other->second.work), other->first == name};
        if (!other->first.starts_with("thread") || score <= bestScore ||
            (exactly && !areSame(stream.work, other->second.work)))
          continue;
        best = other;
        bestScore = score;
      }
      if (best != second.streams.end()) matched[name] = std::move(second.streams.extract(best).mapped());
    }
  }
  for (auto& [name, stream] : second.streams)
    matched[matched.contains(name) ? name + " of the second" : name] = std::move(stream);
  second.streams = std::move(matched);
}

std::vector<Difference> firstDifferences(std::array<Digest, 2>& digests, Marks Stream::* level) {
  for (const auto& [name, stream] : digests[1].streams) digests[0].streams[name];
  std::vector<Difference> differences;
  for (const auto& [name, stream] : digests[0].streams) {
    const std::array<const Marks*, 2> marks{&(stream.*level), &(digests[1].streams[name].*level)};
    if (areSame(*marks[0], *marks[1])) continue;
    const std::size_t at = commonLength(*marks[0], *marks[1]);
    Difference& difference = differences.emplace_back(Difference{name});
    for (std::size_t side = 0; side < marks.size(); ++side) {
      if (at < marks.at(side)->size()) difference.sides.at(side).event = marks.at(side)->at(at).event;
    }
  }
  std::ranges::sort(differences, {}, [](const Difference& one) {
    return one.sides[0].event.value_or(one.sides[1].event.value_or(EventId{}));
  });
  return differences;
}

// Only observations before the difference count, since later ones may be its effect.
bool sawDifferentThings(std::array<Digest, 2>& digests, const Difference& difference) {
  std::array<std::map<std::string, std::vector<Word>>, 2> seen;
  for (std::size_t side = 0; side < seen.size(); ++side) {
    const EventId end = difference.sides.at(side).event.value_or(EventId{~Word{0}});
    for (const auto& [thread, marks] : digests.at(side).observations) {
      for (const Mark& mark : marks) {
        if (mark.event < end) seen.at(side)[thread].push_back(mark.hash);
      }
    }
  }
  return seen[0] != seen[1];
}

void describeAll(const std::array<const TraceSource*, 2>& sources, std::vector<Difference>& differences,
                 bool withOrdering) {
  std::vector<std::array<std::vector<Comparable::Part>, 2>> parts(differences.size());
  for (std::size_t side = 0; side < sources.size(); ++side) {
    visitComparables(*sources.at(side),
                     [&](const NestedEvent& nested, const Comparable& comparable, const TraceState& names) {
                       for (std::size_t i = 0; i < differences.size(); ++i) {
                         if (differences[i].sides.at(side).event != nested.id) continue;
                         const std::string text = eventText(nested, names);
                         differences[i].sides.at(side).text = text.substr(0, text.find('\n'));
                         parts[i].at(side) = comparable.parts;
                       }
                     });
  }
  for (std::size_t i = 0; i < differences.size(); ++i) {
    for (const Comparable::Part& part : parts[i][0]) {
      const auto other = std::ranges::find(parts[i][1], part.name, &Comparable::Part::name);
      if (other != parts[i][1].end() && other->value != part.value && (withOrdering || !part.isOrdering))
        differences[i].fields.push_back({part.name, {part.value, other->value}});
    }
  }
}

}  // namespace

Comparison compare(const TraceSource& first, const TraceSource& second) {
  std::array digests{digestOf(first, false), digestOf(second, false)};
  // HIP releases a buffer on whichever thread drops the last reference, which may be the handlers' thread.
  if (digests[0].releasesInHandler || digests[1].releasesInHandler)
    digests = {digestOf(first, true), digestOf(second, true)};
  matchThreads(digests[0], digests[1]);
  Comparison comparison{firstDifferences(digests, &Stream::work)};
  const bool workIsSame = comparison.differences.empty();
  if (workIsSame) comparison.differences = firstDifferences(digests, &Stream::all);
  if (workIsSame && !comparison.differences.empty() &&
      sawDifferentThings(digests, comparison.differences.front()))
    comparison = {{}, true};
  if (!comparison.differences.empty()) describeAll({&first, &second}, comparison.differences, workIsSame);
  if (digests[0].ending != digests[1].ending)
    comparison.differences.push_back({"the ending", {{{{}, digests[0].ending}, {{}, digests[1].ending}}}});
  return comparison;
}

}  // namespace hsareplay::trace
