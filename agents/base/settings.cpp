#include "agents/base/settings.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "os/error.h"
#include "os/text/quantities.h"
#include "os/text/user_text.h"

namespace hsareplay::agents {
namespace {

std::vector<std::string> oldNamesInFile(const std::string& path) {
  std::vector<std::string> names;
  for (ListLine& line : linesOfList(readUserText(path, "the filter"))) names.push_back(std::move(line.text));
  return names;
}

Word atLeastOne(Word value) {
  if (value == 0) throw Error("it must be more than 0");
  return value;
}

void applySetting(Settings& settings, std::string_view option, const char* value) {
  if (option == "--start-disabled") settings.startsDisabled = parseSwitch(value);
  if (option == "--delay") settings.delay = parseTime(value);
  if (option == "--duration") settings.duration = parseTime(value);
  if (option == "--max-calls") settings.maxCalls = parseCount(value);
  if (option == "--max-kernels") settings.maxKernels = parseCount(value);
  if (option == "--flush-interval") settings.flushInterval = parseTime(value);
  if (option == "--no-demangle") settings.demangles = !parseSwitch(value);
  if (option == "--no-copy-times") settings.timesCopies = !parseSwitch(value);
  if (option == "--counters") settings.counters = value;
  if (option == "--pass") settings.pass = atLeastOne(parseCount(value));
  if (option == "--session-timeout") settings.sessionTimeout = atLeastOne(parseTime(value));
  if (option == "--isa") settings.dumpsIsa = parseSwitch(value);
  if (option == "--rgp-instructions") settings.rgp.parameters.wantsInstructions = parseSwitch(value);
  if (option.starts_with("--rgp-")) settings.rgp.apply(option, value);
  if (option == "--no-collapse") settings.collapsesPolls = !parseSwitch(value);
  if (option == "--call-stacks") settings.keepsCallStacks = parseSwitch(value);
  if (option == "--sampler") settings.sampler = value;
  if (option == "--kernel-filter") settings.keptKernels = oldNamesInFile(value);
  if (option != "--api-filter") return;
  // A function's name has no blank or comma, so a line may hold several.
  for (const std::string& line : oldNamesInFile(value))
    std::ranges::move(wordsIn(line), std::back_inserter(settings.excludedCalls));
  std::ranges::sort(settings.excludedCalls);
}

}  // namespace

Settings Settings::read(const Lookup& lookup, Naming naming) {
  Settings settings;
  for (const Setting& setting : kSettings) {
    const char* value = lookup(setting.variable);
    try {
      if (value != nullptr && *value != '\0') applySetting(settings, setting.option, value);
    } catch (const Error& error) {
      throw Error(
          fmt::format("{}: {}", naming == Naming::Options ? setting.option : setting.variable, error.what()));
    }
  }
  const char* stable = lookup(kStableIdsVariable);
  settings.hasStableIds = stable != nullptr && std::string_view(stable) == "1";
  return settings;
}

}  // namespace hsareplay::agents
