#include "agents/base/description.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>

#include "os/text/bad_input.h"

namespace hsareplay::agents {

void forEachValue(std::span<const Setting> settings, const OptionValues& options,
                  const std::function<void(std::string_view option, const char* value)>& apply) {
  for (const Setting& setting : settings) {
    const auto given = options.find(setting.option);
    const char* value = given != options.end() ? given->second.c_str() : std::getenv(setting.variable);
    if (value == nullptr || *value == '\0') continue;
    readingAt(given != options.end() ? setting.option : setting.variable,
              [&] { apply(setting.option, value); });
  }
}

bool parseSwitch(const char* value) {
  const auto isOneOf = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return ::strcasecmp(value, word) == 0; });
  };
  if (isOneOf({"1", "true", "yes", "on"})) return true;
  if (isOneOf({"0", "false", "no", "off"})) return false;
  throw Error(fmt::format("'{}' is neither 1 nor 0", value));
}

}  // namespace hsareplay::agents
