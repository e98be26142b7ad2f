// A counter as a tree over hardware events, with every derived counter that it names written out. Its value
// is a list of samples, as in rocprofiler-sdk: an operator works on each, and `reduce` makes fewer of them.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "rocm/gpu/counter_events.h"

namespace hsareplay::agents {

struct CounterSample {
  SamplePlace place{};
  double value = 0;
};
// In the order of their places. Empty if there is no value.
using CounterSamples = std::vector<CounterSample>;

// Facts of the GPU that formulas use.
enum class GpuProperty : std::uint8_t {
  ComputeUnits,
  Simds,
  SimdsPerCu,
  Xccs,
  ShaderEngines,
  EnginesPerXcc,
  Arrays,
  ArraysPerEngine,
  WaveSize,
  WavesPerSimd,
  LdsKibibytes,
};

struct Expression {
  enum class Kind : std::uint8_t {
    Number,
    Property,
    Event,
    Named,  // Its operand, unless the user gave a value for `name`.
    Operation,
    Reduction,
    Selection,  // The samples whose coordinate in `dimension` is in one of the ranges.
    Element,    // The sample whose position is `number`.
  };
  enum class Reduction : std::uint8_t { Sum, Average, Most, Least };
  static constexpr unsigned kAllDimensions = (1U << kSampleDimensions) - 1;

  Kind kind = Kind::Number;
  double number = 0;
  GpuProperty property{};
  const CounterEvent* event = nullptr;
  // If it is not null, the samples are this event's, which adds up the level of `event`.
  const CounterEvent* accumulator = nullptr;
  std::string name{};
  char operation = 0;
  Reduction reduction = Reduction::Sum;
  unsigned dimensions = kAllDimensions;  // Those that a reduction removes, with a bit for each.
  std::size_t dimension = 0;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> ranges{};
  std::vector<Expression> operands{};

  // Makes `inner` this node's operand.
  Expression around(Expression inner) &&;
  Expression reduced(Reduction by, unsigned removed = kAllDimensions) &&;

  // `leaf` gives the samples of a property, an event or a name, or nothing for a name without a given value.
  // Dividing by 0 gives 0, as a kernel with no cache accesses has no hit rate.
  CounterSamples evaluate(const std::function<std::optional<CounterSamples>(const Expression&)>& leaf) const;
};

// Reads the formulas of rocprofiler-sdk: numbers, names, + - * /, brackets, reduce, select and accumulate.
// `resolve` gives a name's expression, and `step` is called for each operand. Throws Error.
Expression parseFormula(std::string_view formula, const std::function<Expression(std::string_view)>& resolve,
                        const std::function<void()>& step);

}  // namespace hsareplay::agents
