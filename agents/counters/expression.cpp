#include "agents/counters/expression.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>

#include "os/text/bad_input.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

// By Expression::Reduction.
constexpr std::string_view kReductionNames[] = {"sum", "avr", "max", "min"};
// By SampleDimension.
constexpr std::string_view kFormulaDimensions[] = {"DIMENSION_XCC", "DIMENSION_INSTANCE",
                                                   "DIMENSION_SHADER_ENGINE", "DIMENSION_SHADER_ARRAY",
                                                   "DIMENSION_WGP"};

class FormulaParser {
 public:
  FormulaParser(std::string_view formula, const std::function<Expression(std::string_view)>& resolve,
                const std::function<void()>& step)
      : rest_(formula), resolve_(resolve), step_(step) {}

  Expression whole() {
    Expression all = sum();
    if (!trimmed(rest_).empty()) refuse("an operator");
    return all;
  }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    throw Error(trimmed(rest_).empty() ? fmt::format("the formula ends where {} belongs", wanted)
                                       : fmt::format("{} belongs before '{}'", wanted, trimmed(rest_)));
  }

  // Gives 0 if none of them is next.
  char take(std::string_view symbols) {
    rest_ = trimmed(rest_);
    if (rest_.empty() || symbols.find(rest_.front()) == std::string_view::npos) return 0;
    return std::exchange(rest_, rest_.substr(1)).front();
  }

  void expect(std::string_view symbol) {
    if (take(symbol) == 0) refuse(fmt::format("'{}'", symbol));
  }

  std::string_view word() {
    rest_ = trimmed(rest_);
    const auto* end =
        std::ranges::find_if(rest_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
    const std::string_view found(rest_.begin(), end);
    if (found.empty()) refuse("a name or a number");
    rest_.remove_prefix(found.size());
    return found;
  }

  template <class T>
  T number() {
    rest_ = trimmed(rest_);
    T value{};
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc{}) refuse("a number");
    rest_ = {end, rest_.end()};
    return value;
  }

  Expression chain(std::string_view operators, Expression (FormulaParser::*next)()) {
    Expression left = (this->*next)();
    while (const char operation = take(operators)) {
      left = Expression{.kind = Expression::Kind::Operation, .operation = operation}.around(std::move(left));
      left.operands.push_back((this->*next)());
    }
    return left;
  }

  Expression sum() { return chain("+-", &FormulaParser::product); }
  Expression product() { return chain("*/", &FormulaParser::operand); }

  Expression closed(Expression inner) {
    expect(")");
    return inner;
  }

  Expression operand() {
    step_();
    if (take("(") != 0) return closed(sum());
    if (rest_.find_first_of(".0123456789") == 0) return {.number = number<double>()};
    const std::string_view name = word();
    if (take("(") == 0) return resolve_(name);
    constexpr std::string_view kFunctions[] = {"reduce", "select", "accumulate"};
    const std::size_t function = indexOfChoice(name, kFunctions);
    Expression inner = sum();
    expect(",");
    return closed(function == 0   ? reduction(std::move(inner))
                  : function == 1 ? selection(std::move(inner))
                                  : accumulation(std::move(inner)));
  }

  // reduce(X, max) or reduce(X, sum, [DIMENSION_XCC, ...])
  Expression reduction(Expression inner) {
    const auto by = static_cast<Expression::Reduction>(indexOfChoice(word(), kReductionNames));
    if (take(",") == 0) return std::move(inner).reduced(by);
    unsigned dimensions = 0;
    expect("[");
    do {
      dimensions |= 1U << indexOfChoice(word(), kFormulaDimensions);
    } while (take(",") != 0);
    expect("]");
    return std::move(inner).reduced(by, dimensions);
  }

  // select(X, [DIMENSION_XCC=[0], DIMENSION_INSTANCE=[1,4:7]])
  Expression selection(Expression inner) {
    expect("[");
    do {
      step_();
      Expression selected{.kind = Expression::Kind::Selection,
                          .dimension = indexOfChoice(word(), kFormulaDimensions)};
      expect("=");
      expect("[");
      do {
        const auto first = number<std::uint32_t>();
        selected.ranges.emplace_back(first, take(":") != 0 ? number<std::uint32_t>() : first);
      } while (take(",") != 0);
      expect("]");
      inner = std::move(selected).around(std::move(inner));
    } while (take(",") != 0);
    expect("]");
    return inner;
  }

  // accumulate(X, HIGH_RES)
  Expression accumulation(Expression inner) {
    constexpr std::string_view kResolutions[] = {"NONE", "LOW_RES", "HIGH_RES"};
    const std::size_t resolution = indexOfChoice(word(), kResolutions);
    if (resolution == 0) return inner;
    const CounterEvent* accumulator =
        resolve_(resolution == 1 ? "SQ_ACCUM_PREV" : "SQ_ACCUM_PREV_HIRES").event;
    if (inner.event == nullptr || accumulator == nullptr || inner.event->block != accumulator->block)
      throw Error("only a hardware counter of the block SQ can be accumulated");
    inner.accumulator = accumulator;
    return inner;
  }

  std::string_view rest_;
  const std::function<Expression(std::string_view)>& resolve_;
  const std::function<void()>& step_;
};

double applyOperator(char operation, double left, double right) {
  switch (operation) {
    case '+': return left + right;
    case '-': return left - right;
    case '*': return left * right;
    default: return right != 0 ? left / right : 0;
  }
}

// A single sample goes with each of the other side's.
CounterSamples combineSamples(char operation, const CounterSamples& left, const CounterSamples& right) {
  if (left.empty() || right.empty() || (left.size() != right.size() && left.size() > 1 && right.size() > 1))
    return {};
  CounterSamples result = left.size() >= right.size() ? left : right;
  for (std::size_t i = 0; i < result.size(); ++i)
    result[i].value = applyOperator(operation, left[i % left.size()].value, right[i % right.size()].value);
  return result;
}

CounterSamples reduceSamples(const CounterSamples& samples, Expression::Reduction by, unsigned dimensions) {
  std::map<SamplePlace, std::vector<double>> groups;
  for (auto [place, value] : samples) {
    for (std::size_t i = 0; i < place.size(); ++i) place.at(i) *= (dimensions >> i & 1) ^ 1;
    groups[place].push_back(value);
  }
  CounterSamples result;
  for (const auto& [place, values] : groups) {
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    const std::array byReduction{sum, sum / static_cast<double>(values.size()), std::ranges::max(values),
                                 std::ranges::min(values)};
    result.push_back({place, byReduction.at(static_cast<std::size_t>(by))});
  }
  return result;
}

}  // namespace

Expression Expression::around(Expression inner) && {
  operands.push_back(std::move(inner));
  return std::move(*this);
}

Expression Expression::reduced(Reduction by, unsigned removed) && {
  return Expression{.kind = Kind::Reduction, .reduction = by, .dimensions = removed}.around(std::move(*this));
}

CounterSamples Expression::evaluate(
    const std::function<std::optional<CounterSamples>(const Expression&)>& leaf) const {
  if (kind == Kind::Number) return {{.value = number}};
  if (kind == Kind::Property || kind == Kind::Event || kind == Kind::Named) {
    if (std::optional<CounterSamples> known = leaf(*this)) return std::move(*known);
  }
  CounterSamples samples = operands.at(0).evaluate(leaf);
  switch (kind) {
    case Kind::Operation: return combineSamples(operation, samples, operands.at(1).evaluate(leaf));
    case Kind::Reduction: return reduceSamples(samples, reduction, dimensions);
    case Kind::Element:
      if (number >= static_cast<double>(samples.size())) return {};
      return {samples[static_cast<std::size_t>(number)]};
    case Kind::Selection:
      std::erase_if(samples, [&](const CounterSample& sample) {
        const std::uint32_t at = sample.place.at(dimension);
        return std::ranges::none_of(ranges,
                                    [&](auto range) { return at >= range.first && at <= range.second; });
      });
      return samples;
    default: return samples;
  }
}

Expression parseFormula(std::string_view formula, const std::function<Expression(std::string_view)>& resolve,
                        const std::function<void()>& step) {
  return FormulaParser(formula, resolve, step).whole();
}

}  // namespace hsareplay::agents
