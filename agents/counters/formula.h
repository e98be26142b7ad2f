// Arithmetic over names: + - * /, brackets and numbers.
#pragma once

#include <functional>
#include <string_view>

namespace hsareplay::agents {

// Dividing by 0 gives 0, as a kernel with no cache accesses has no hit rate. The formula must be well formed.
double evaluate(std::string_view formula, const std::function<double(std::string_view name)>& valueOf);

}  // namespace hsareplay::agents
