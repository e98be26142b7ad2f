// What a kernel changed in one piece of a buffer, as a row of words.
//
// The row is made of runs. A run is the index of its first word in the piece, its number of words N, the N
// words as they were before, and the N words as they are now. The old words let playback tell a place that
// the host has written since.
#pragma once

#include <functional>

#include "os/types.h"

namespace hsareplay::trace {

// Empty if the two are equal. They have one size.
std::vector<Word> changesBetween(std::span<const Word> before, std::span<const Word> now);

struct ChangedRun {
  Word first = 0;
  std::span<const Word> before;
  std::span<const Word> now;
};

// Returns false, part of the way, if the row is not made of whole runs.
bool forEachChange(std::span<const Word> changes, const std::function<void(const ChangedRun&)>& visit);

}  // namespace hsareplay::trace
