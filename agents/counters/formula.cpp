#include "agents/counters/formula.h"

#include <charconv>

namespace hsareplay::agents {
namespace {

struct Evaluation {
  std::string_view rest;
  const std::function<double(std::string_view)>& valueOf;

  bool take(char symbol) {
    const bool isNext = rest.starts_with(symbol);
    rest.remove_prefix(isNext ? 1 : 0);
    return isNext;
  }

  double sum() {
    for (double value = product();;) {
      const bool adds = take('+');
      if (!adds && !take('-')) return value;
      value += adds ? product() : -product();
    }
  }

  double product() {
    for (double value = operand();;) {
      const bool multiplies = take('*');
      if (!multiplies && !take('/')) return value;
      const double other = operand();
      value = multiplies ? value * other : other != 0 ? value / other : 0;
    }
  }

  double operand() {
    if (take('(')) {
      const double value = sum();
      take(')');
      return value;
    }
    const std::string_view word = rest.substr(0, rest.find_first_of("+-*/)"));
    rest.remove_prefix(word.size());
    unsigned number = 0;
    return std::from_chars(word.data(), word.data() + word.size(), number).ec == std::errc{} ? number
                                                                                             : valueOf(word);
  }
};

}  // namespace

double evaluate(std::string_view formula, const std::function<double(std::string_view name)>& valueOf) {
  return Evaluation{formula, valueOf}.sum();
}

}  // namespace hsareplay::agents
