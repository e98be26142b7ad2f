// What a dispatch adds to each hardware counter when the user gives no value. No instruction runs, so apart
// from the waves the values are made up, to be plausible and repeatable. docs/counters.md has the figures.
#pragma once

#include <string_view>

#include "rocm/aql.h"

namespace hsareplay::mock {

struct DispatchShape {
  Word items = 0;
  Word waves = 0;
  bool usesLds = false;

  static DispatchShape of(const AqlPacket& dispatch, Word waveSize);
};

// Summed over the block's instances.
double modelledCount(std::string_view counter, const DispatchShape& shape, Word simds, Word instances);

}  // namespace hsareplay::mock
