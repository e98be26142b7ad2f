#include "agents/base/setting.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>

#include "os/error.h"

namespace hsareplay::agents {

void forEachValue(std::span<const Setting> settings, const OptionValues& options,
                  const std::function<void(std::string_view option, const char* value)>& apply) {
  for (const Setting& setting : settings) {
    const auto given = options.find(setting.option);
    const char* value = given != options.end() ? given->second.c_str() : std::getenv(setting.variable);
    try {
      if (value != nullptr && *value != '\0') apply(setting.option, value);
    } catch (const Error& error) {
      throw Error(
          fmt::format("{}: {}", given != options.end() ? setting.option : setting.variable, error.what()));
    }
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
