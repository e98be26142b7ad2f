#include "trace/text/trace_diff.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "trace/text/comparable.h"
#include "trace/text/event_text.h"

namespace hsareplay::trace {
namespace {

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
};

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
      visit(*nested, *comparable, names.numbered());
  }
  return reader.ending() ? endingText(*reader.ending()) : "its tail is cut off";
}

Digest digestOf(const TraceSource& source) {
  Digest digest;
  std::map<std::string, std::set<Word>> seenSinceAction;
  digest.ending = visitComparables(
      source, [&](const NestedEvent& nested, const Comparable& comparable, const TraceState& /*names*/) {
        const Mark mark{hashOf(comparable, true), nested.id};
        if (comparable.kind == Comparable::Class::Observation) {
          if (seenSinceAction[comparable.stream].insert(mark.hash).second)
            digest.observations[comparable.stream].push_back(mark);
          return;
        }
        seenSinceAction[comparable.stream].clear();
        Stream& stream = digest.streams[comparable.stream];
        stream.all.push_back(mark);
        if (comparable.kind == Comparable::Class::Work)
          stream.work.push_back({hashOf(comparable, false), nested.id});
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
  std::array digests{digestOf(first), digestOf(second)};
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
