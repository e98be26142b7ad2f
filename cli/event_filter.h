// Which events `dump` shows.
#pragma once

#include <bitset>

#include "cli/verbs.h"
#include "trace/format/nested_events.h"

namespace hsareplay::cli {

class EventFilter {
 public:
  // Throws Error on a malformed range, or a pattern that matches no function.
  explicit EventFilter(const DumpArguments& arguments);

  bool showsEverything() const {
    return threads_.empty() && functions_.none() && first_ == 0 && last_ == ~std::uint64_t{0};
  }
  bool shows(const trace::NestedEvent& nested) const;
  bool isPast(trace::EventId event) const { return number(event) > last_; }

 private:
  void addFunctions(const std::string& pattern);
  void parseRange(const std::string& range);

  std::vector<std::uint32_t> threads_;
  std::bitset<kFunctionIdLimit> functions_;
  std::uint64_t first_ = 0;
  std::uint64_t last_ = ~std::uint64_t{0};
};

}  // namespace hsareplay::cli
