#include "agents/base/common_settings.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <strings.h>

#include <algorithm>

#include "os/text/bad_input.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

std::vector<std::string> namesInFile(const std::string& path) {
  std::vector<std::string> names;
  for (ListLine& line : linesOfList(readUserText(path, "the filter"))) names.push_back(std::move(line.text));
  return names;
}

}  // namespace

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

bool wantsStableIds() {
  const char* stable = std::getenv(kStableIdsVariable);
  return stable != nullptr && std::string_view(stable) == "1";
}

void CommonSettings::apply(std::string_view option, const char* value) {
  if (option == "--start-disabled") startsDisabled = parseSwitch(value);
  if (option == "--delay") delay = parseTime(value);
  if (option == "--duration") duration = parseTime(value);
  if (option == "--max-calls") maxCalls = parseCount(value);
  if (option == "--max-kernels") maxKernels = parseCount(value);
  if (option == "--flush-interval") flushInterval = parseTime(value);
  if (option == "--no-demangle") demangles = !parseSwitch(value);
  if (option == "--kernel-filter") keptKernels = namesInFile(value);
  if (option != "--api-filter") return;
  // A function's name has no blank or comma, so a line may hold several.
  for (const std::string& line : namesInFile(value))
    std::ranges::move(wordsIn(line), std::back_inserter(excludedCalls));
  std::ranges::sort(excludedCalls);
}

bool CommonSettings::keepsCall(std::string_view function) const {
  const std::string name(function);
  return std::ranges::none_of(excludedCalls, [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

bool isAmong(const std::string& symbol, const std::vector<std::string>& patterns) {
  if (patterns.empty()) return true;
  const KernelName kernel(symbol);
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return kernel.matches(pattern); });
}

}  // namespace hsareplay::agents
