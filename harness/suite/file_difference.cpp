#include "harness/suite/file_difference.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "os/text/printable.h"
#include "os/text/user_text.h"

namespace hsareplay::harness {
namespace {

constexpr std::size_t kLinesShown = 5;
constexpr std::size_t kColumnsShown = 200;

std::vector<std::string> plainLinesOf(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\ufeff";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<std::string> lines;
  for (auto& [number, line] : linesOf(text)) lines.push_back(std::move(line));
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

template <class Range>
std::size_t commonPrefix(const Range& one, const Range& other) {
  return static_cast<std::size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
}

std::string shown(char mark, std::span<const std::string> lines, std::size_t column) {
  std::string text;
  for (const std::string& line : lines.first(std::min(lines.size(), kLinesShown))) {
    const std::size_t start = std::min(column, line.size());
    text +=
        fmt::format("{} {}{}{}\n", mark, start > 0 ? "..." : "", printable(line.substr(start, kColumnsShown)),
                    line.size() - start > kColumnsShown ? "..." : "");
  }
  return lines.size() > kLinesShown ? text + fmt::format("{} and {} more\n", mark, lines.size() - kLinesShown)
                                    : text;
}

}  // namespace

std::string differenceBetween(std::string_view expected, std::string_view actual) {
  if (expected == actual) return {};
  if (expected.find('\0') != std::string_view::npos || actual.find('\0') != std::string_view::npos)
    return fmt::format("at byte {}; it has {} bytes, and should have {}\n", commonPrefix(expected, actual),
                       actual.size(), expected.size());
  std::vector<std::string> old = plainLinesOf(expected);
  std::vector<std::string> now = plainLinesOf(actual);
  if (old == now) return {};
  const std::size_t first = commonPrefix(old, now);
  for (; old.size() > first && now.size() > first && old.back() == now.back(); now.pop_back()) old.pop_back();
  const std::size_t column =
      old.size() > first && now.size() > first ? commonPrefix(old[first], now[first]) : 0;
  const std::size_t from = column < kColumnsShown * 3 / 4 ? 0 : column - kColumnsShown / 4;
  return fmt::format("from line {}\n{}{}", first + 1, shown('-', std::span(old).subspan(first), from),
                     shown('+', std::span(now).subspan(first), from));
}

}  // namespace hsareplay::harness
