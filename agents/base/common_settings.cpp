#include "agents/base/common_settings.h"

#include <fnmatch.h>

#include <algorithm>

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
