#include "os/text/user_text.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "os/error.h"
#include "os/file.h"
#include "os/text/printable.h"

namespace hsareplay {
namespace {

std::size_t editDistance(std::string_view one, std::string_view other) {
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : one) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const bool same = std::tolower(static_cast<unsigned char>(letter)) ==
                        std::tolower(static_cast<unsigned char>(other[i - 1]));
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> readWholeFile(const std::string& path) {
  const File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 4096> piece{};
  ssize_t size = 0;
  while ((size = TEMP_FAILURE_RETRY(::read(file.descriptor(), piece.data(), piece.size()))) > 0)
    text.append(piece.data(), static_cast<std::size_t>(size));
  return size < 0 ? std::nullopt : std::optional(std::move(text));
}

std::string readUserText(const std::string& path, const std::string& what) {
  const std::optional<std::string> read = readWholeFile(path);
  if (!read) throw systemError((errno == EISDIR ? "cannot read " : "cannot open ") + what + ' ' + path);
  const std::string& text = *read;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw Error(path + " is in UTF-16; save it as UTF-8");
  constexpr std::string_view kByteOrderMark = "\ufeff";
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

std::string forShell(const std::string& word) {
  const auto isPlain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("_-+=:,./@%", c) != nullptr;
  };
  if (!word.empty() && std::ranges::all_of(word, isPlain)) return word;
  std::string inQuotes = "'";
  for (const char c : word) inQuotes += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return inQuotes + '\'';
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<ListLine> linesOf(std::string_view text) {
  std::vector<ListLine> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back({lines.size() + 1, std::string(text.substr(0, end))});
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return lines;
}

std::vector<ListLine> linesOfList(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  std::vector<ListLine> lines;
  for (auto& [number, line] : linesOf(text)) {
    line.insert(0, " ");
    for (std::size_t at = 0; (at = line.find(kNoBreakSpace, at)) != std::string::npos;)
      line.replace(at, kNoBreakSpace.size(), " ");
    line.resize(std::min({line.find(" #"), line.find("\t#"), line.size()}));
    if (!trimmed(line).empty()) lines.push_back({number, std::string(trimmed(line))});
  }
  return lines;
}

std::vector<std::string> wordsIn(std::string_view text) {
  std::vector<std::string> words;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(" \t,;"), text.size());
    if (end > 0) words.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return words;
}

std::vector<std::string> nearestTo(std::string_view word, const std::vector<std::string>& candidates) {
  constexpr std::size_t kMostSuggestions = 3;
  std::vector<std::pair<std::size_t, std::string>> ranked;
  ranked.reserve(candidates.size());
  for (const std::string& candidate : candidates)
    ranked.emplace_back(editDistance(word, candidate), candidate);
  std::ranges::sort(ranked);
  std::vector<std::string> nearest;
  for (auto& [distance, name] : ranked) {
    if (nearest.size() < kMostSuggestions && std::ranges::count(nearest, name) == 0)
      nearest.push_back(std::move(name));
  }
  return nearest;
}

}  // namespace hsareplay
