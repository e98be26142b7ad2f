#include "os/text/quantities.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <optional>

#include "os/error.h"

namespace hsareplay {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

// The largest value that is accepted: centuries as a time, and exabytes as a size.
constexpr double kLargestQuantity = 4e18;

std::optional<Word> withUnit(std::string_view text, std::span<const Unit> units) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  std::string_view rest = text.substr(static_cast<std::size_t>(end - text.data()));
  if (rest.starts_with(' ')) rest.remove_prefix(1);
  const auto unit = std::ranges::find(units, inCapitals(rest), &Unit::name);
  if (error != std::errc{} || unit == units.end()) return std::nullopt;
  value *= unit->factor;
  return value >= 0 && value < kLargestQuantity ? std::optional(static_cast<Word>(std::llround(value)))
                                                : std::nullopt;
}

}  // namespace

std::string inCapitals(std::string_view text) {
  std::string capitals(text);
  for (char& c : capitals)
    c = c == '-' ? '_' : static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return capitals;
}

Word parseCount(std::string_view text) {
  const bool hexadecimal = text.starts_with("0x");
  const std::string_view digits = text.substr(hexadecimal ? 2 : 0);
  Word value = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, hexadecimal ? 16 : 10);
  if (error != std::errc{} || end != digits.data() + digits.size())
    throw Error(fmt::format("'{}' is not a whole number from 0 up", text));
  return value;
}

Word parseTime(std::string_view text) {
  constexpr Unit kUnits[] = {{"NS", 1},  {"US", 1e3}, {"\u00b5S", 1e3}, {"\u03bcS", 1e3}, {"MS", 1e6},
                             {"S", 1e9}, {"M", 60e9}, {"MIN", 60e9},    {"H", 3600e9}};
  if (const std::optional<Word> time = withUnit(text, kUnits)) return *time;
  throw Error(
      fmt::format("'{}' is not a time: write a number and one of ns, us, ms, s, min, h, as in 1.5ms", text));
}

Word parseSize(std::string_view text) {
  constexpr double kK = 1024;
  constexpr double kM = kK * kK;
  constexpr double kG = kM * kK;
  constexpr Unit kUnits[] = {{"", 1},    {"B", 1},    {"K", kK}, {"KB", kK}, {"KIB", kK}, {"M", kM},
                             {"MB", kM}, {"MIB", kM}, {"G", kG}, {"GB", kG}, {"GIB", kG}};
  if (const std::optional<Word> size = withUnit(text, kUnits)) return *size;
  throw Error(
      fmt::format("'{}' is not a size: write a number of bytes, or one with K, M or G, as in 16M", text));
}

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  return std::to_string(count).append(" ").append(count == 1 ? one : many);
}

}  // namespace hsareplay
