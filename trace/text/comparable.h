// An event without what differs between two runs of one program: addresses, times and the number of polls.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "trace/format/nested_events.h"
#include "trace/state/trace_state.h"
#include "trace/text/event_fields.h"

namespace hsareplay::trace {

struct Comparable {
  enum class Class : std::uint8_t {
    Work,         // What the program does, however fast the device is.
    Ordering,     // How the program orders its work. Runtimes vary this by what they see complete.
    Observation,  // What the program sees of the device's progress.
  };
  struct Part {
    std::string name;
    std::string value;
    bool isOrdering = false;  // A dispatch's completion signal is ordering, for example.
  };

  Class kind = Class::Work;
  std::string stream;  // "thread 0", "queue#1"
  std::vector<Part> parts;
};

// The order of a code object's symbols can depend on addresses, so they go by their own names.
class StableNames {
 public:
  void observe(const NestedEvent& nested);
  std::string operator()(Type type, Word value) const;
  const TraceState& numbered() const { return numbered_; }

 private:
  TraceState numbered_;
  std::unordered_map<Word, std::string> symbols_;
};

// Empty for an event that says nothing of the program. A call's entry and return are compared separately.
std::optional<Comparable> comparableOf(const NestedEvent& nested, const StableNames& names);

}  // namespace hsareplay::trace
