#include "os/formats/regular_expression.h"

#include <regex>

#include "os/error.h"

namespace hsareplay {

std::function<bool(const std::string&)> searchFor(const std::string& expression) try {
  // libstdc++'s usual matcher recurses for each character, and a kernel's name is long enough to overflow a
  // thread's stack.
  const std::regex compiled(expression, std::regex::ECMAScript | std::regex_constants::__polynomial);
  return [compiled](const std::string& text) { return std::regex_search(text, compiled); };
} catch (const std::regex_error& error) {
  throw Error("'" + expression + "' is not a usable regular expression: " + error.what());
}

}  // namespace hsareplay
