#define TOML_IMPLEMENTATION
#include "harness/scenario/toml_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "os/text/user_text.h"

namespace hsareplay::harness {

toml::table readToml(const std::string& path, const std::string& what) {
  const std::string text = readUserText(path, what);
  try {
    return toml::parse(text, std::string_view(path));
  } catch (const toml::parse_error& error) {
    throw errorAt(error.source(), error.description());
  }
}

std::string placeOf(const toml::source_region& region) {
  return fmt::format("{}:{}", region.path ? *region.path : "", region.begin.line);
}

Error errorAt(const toml::source_region& region, std::string_view cause) {
  return Error(fmt::format("{}: {}", placeOf(region), cause));
}

std::string stringIn(const toml::node& value) {
  if (!value.is_string()) throw Error("it should be a string, in quotes");
  return value.value_or(std::string());
}

std::uint64_t numberIn(const toml::node& value, std::int64_t least) {
  if (!value.is_integer() || value.value_or(least) < least)
    throw Error(fmt::format("it should be a whole number from {} up", least));
  return value.value_or(std::uint64_t{0});
}

void forEachKey(const toml::table& table, std::span<const std::string_view> keys, const KeyReader& read) {
  for (const auto& [key, value] : table) {
    // American spelling is accepted too.
    const std::string_view name = key.str() == "behavior" ? "behaviour" : key.str();
    if (std::ranges::count(keys, name) == 0)
      throw errorAt(key.source(),
                    fmt::format("unknown key '{}'; the choices are {}", key.str(), fmt::join(keys, ", ")));
    readingAt(fmt::format("{}: {}", placeOf(key.source()), key.str()), [&] { read(name, value); });
  }
}

}  // namespace hsareplay::harness
