// Compares two traces, thread by thread and queue by queue.
//
// Work must be the same. Ordering may differ only if the two runs had seen the device at different points,
// because nothing else could make a deterministic program order its work differently.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "trace/format/nested_events.h"

namespace hsareplay::trace {

struct Difference {
  struct Side {
    std::optional<EventId> event;  // Empty if the stream has ended by then.
    std::string text;
  };
  struct Field {
    std::string name;
    std::array<std::string, 2> values;
  };

  std::string stream;
  std::array<Side, 2> sides{};
  std::vector<Field> fields{};
};

struct Comparison {
  // The first difference of each stream, earliest first.
  std::vector<Difference> differences;
  bool orderingFollowedTiming = false;
};

// Throws Error.
Comparison compare(const TraceSource& first, const TraceSource& second);

}  // namespace hsareplay::trace
