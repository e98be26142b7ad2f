// Look-ups in maps whose keys are the first addresses of ranges.
#pragma once

#include <iterator>

#include "os/types.h"

namespace hsareplay {

// The last entry that starts at or below the address, or the map's end.
template <class Map>
auto entryAtOrBelow(Map& map, Word address) {
  const auto after = map.upper_bound(address);
  return after == map.begin() ? map.end() : std::prev(after);
}

// For ranges that may overlap, none longer than `longest`: the nearest whose value `accepts` takes.
template <class Map, class Predicate>
auto nearestEntry(Map& map, Word address, Word longest, Predicate accepts) {
  for (auto entry = map.upper_bound(address); entry != map.begin();) {
    --entry;
    if (address - entry->first >= longest) break;
    if (accepts(entry->second)) return entry;
  }
  return map.end();
}

// Whether [address, address + bytes) lies in [start, start + size), however large any of them is.
constexpr bool liesWithin(Word address, Word bytes, Word start, Word size) {
  return address - start < size && bytes <= size - (address - start);
}

}  // namespace hsareplay
