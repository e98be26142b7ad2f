// The counters that a GPU offers: the hardware's, and those that are derived from them.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "rocm/gpu/counter_events.h"

namespace hsareplay::agents {

struct DerivedCounter {
  std::string_view name;
  std::string_view formula;
  std::string_view meaning;
};

// One number from a hardware counter's instances: NAME or NAME_sum, NAME_avr, NAME_max, NAME_min or NAME[i].
struct CounterReading {
  enum Kind : std::uint8_t { Sum, Average, Most, Least, Instance };

  const CounterEvent* event = nullptr;
  Kind kind = Sum;
  std::size_t instance = 0;

  // Nothing if there is no such instance.
  std::optional<double> from(const std::vector<double>& instances) const;
};

class Catalogue {
 public:
  using Events = std::set<const CounterEvent*>;

  explicit Catalogue(Processor processor);
  Catalogue(const Catalogue&) = delete;
  Catalogue& operator=(const Catalogue&) = delete;

  const std::vector<CounterEvent>& events() const { return events_; }
  const std::vector<DerivedCounter>& derived() const { return derived_; }
  // Every name, except those of single instances (NAME[i]).
  std::vector<std::string> names() const;

  std::optional<CounterReading> findReading(std::string_view name) const;
  const DerivedCounter* findDerived(std::string_view name) const;
  // The hardware events that the counter needs; nothing if this GPU has no such counter.
  std::optional<Events> eventsFor(std::string_view name) const;

 private:
  std::optional<Events> eventsInFormula(std::string_view formula) const;

  std::vector<CounterEvent> events_;
  std::vector<DerivedCounter> derived_;
};

// Evaluates + - * /, brackets, numbers and names. Dividing by 0 gives 0, as a kernel with no cache accesses
// has no hit rate. The formula must be well formed.
double evaluate(std::string_view formula, const std::function<double(std::string_view name)>& valueOf);

}  // namespace hsareplay::agents
