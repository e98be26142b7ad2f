#include "rocm/counters/definitions.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "os/formats/yaml.h"
#include "os/text/user_text.h"
#include "rocm/installed_rocm.h"

namespace hsareplay::inline rocm {
namespace {

// An empty string if the folder has none.
std::string definitionsIn(const std::string& folder) {
  for (const char* file : {"/counter_defs.yaml", "/share/rocprofiler-sdk/counter_defs.yaml"}) {
    if (!folder.empty() && ::access((folder + file).c_str(), F_OK) == 0) return folder + file;
  }
  return {};
}

// The older layout joins the names with slashes.
bool namesProcessor(std::string_view architectures, std::string_view processor) {
  std::string names(architectures);
  std::ranges::replace(names, '/', ' ');
  return std::ranges::count(wordsIn(names), processor) > 0;
}

std::string meaningOf(const YamlNode& counter) {
  const std::optional<YamlNode> description = counter.find("description");
  std::string meaning(description ? trimmed(description->text()) : "");
  std::ranges::replace(meaning, '\n', ' ');
  return meaning;
}

CounterDefinition definitionOf(std::string_view name, const YamlNode& counter, const YamlNode& body) {
  CounterDefinition definition{
      .name = std::string(name), .meaning = meaningOf(counter), .place = body.place()};
  if (const std::optional<YamlNode> expression = body.find("expression"))
    definition.formula = trimmed(expression->text());
  if (!definition.formula.empty()) return definition;
  const std::optional<YamlNode> block = body.find("block");
  const std::optional<YamlNode> event = body.find("event");
  if (!block || !event)
    throw body.error(fmt::format("{} needs an expression, or a block and an event", name));
  definition.block = block->text();
  const std::string_view text = event->text();
  const auto [end, error] = std::from_chars(text.begin(), text.end(), definition.select);
  if (error != std::errc{} || end != text.end())
    throw event->error(fmt::format("the event of {} is '{}', and should be a decimal number", name, text));
  return definition;
}

}  // namespace

std::vector<CounterDefinition> readCounterDefinitions(const std::string& path, std::string_view processor) {
  const std::string inFolder = definitionsIn(path);
  const std::string& file = inFolder.empty() ? path : inFolder;
  const YamlDocument document(readUserText(file, "the counter definitions"), file);
  const YamlNode root = document.root();
  std::vector<CounterDefinition> definitions;
  if (const std::optional<YamlNode> sdk = root.find("rocprofiler-sdk")) {
    for (const YamlNode& counter : sdk->at("counters").items()) {
      for (const YamlNode& body : counter.at("definitions").items()) {
        if (std::ranges::any_of(body.at("architectures").items(),
                                [&](const YamlNode& one) { return namesProcessor(one.text(), processor); }))
          definitions.push_back(definitionOf(counter.at("name").text(), counter, body));
      }
    }
    return definitions;
  }
  for (const auto& [name, counter] : root.entries()) {
    if (!counter.isMapping() || !counter.find("architectures"))
      throw name.error(fmt::format("'{}' has no architectures, so it defines no counter", name.text()));
    for (const auto& [architectures, body] : counter.at("architectures").entries()) {
      if (namesProcessor(architectures.text(), processor))
        definitions.push_back(definitionOf(name.text(), counter, body));
    }
  }
  return definitions;
}

std::string installedCounterDefinitions(const std::string& prefix) {
  const char* metrics = std::getenv("ROCPROFILER_METRICS_PATH");
  const std::string rocm = rocmFolder();
  for (const char* folder : {metrics != nullptr ? metrics : "", prefix.c_str(), rocm.c_str()}) {
    if (std::string file = definitionsIn(folder); !file.empty()) return file;
  }
  return {};
}

}  // namespace hsareplay::inline rocm
