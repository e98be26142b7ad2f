// What a dispatch adds to each hardware counter when nobody has said. No instruction runs, so apart from the
// waves these are made up, to be plausible and to repeat. docs/counters.md has the figures.
#pragma once

#include <string_view>

#include "trace/aql.h"

namespace hsareplay::mock {

struct DispatchShape {
  trace::Word items = 0;
  trace::Word waves = 0;
  trace::Word waveSize = 64;
  bool usesLds = false;

  static DispatchShape of(const trace::AqlPacket& dispatch, trace::Word waveSize);
};

// Summed over the block's instances.
double modelledCount(std::string_view counter, const DispatchShape& shape, trace::Word simds,
                     trace::Word instances);

}  // namespace hsareplay::mock
