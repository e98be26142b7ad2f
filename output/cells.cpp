#include "output/cells.h"

#include <nlohmann/json.hpp>

#include "os/text/json.h"
#include "os/text/printable.h"

namespace hsareplay::output {
namespace {

bool startsFormula(std::string_view text) { return text.find_first_of("=+-@") == 0; }

}  // namespace

std::string quotedCell(std::string_view text) {
  std::string cell = startsFormula(text) ? "\"'" : "\"";
  for (const char c : printable(text)) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string bareCell(std::string_view text) {
  // RCP's readers take a line that starts with # for a comment.
  const bool isPlain =
      !startsFormula(text) && !text.starts_with('#') && text.find_first_of(",\"") == std::string_view::npos;
  return isPlain ? printable(text) : quotedCell(text);
}

std::string headingsOf(std::string_view names) {
  std::string row = "\"";
  for (const char c : names) row += c == ' ' ? std::string_view("\",\"") : std::string_view(&c, 1);
  return row + "\"\n";
}

std::string atpWord(std::string_view text) {
  std::string word = text.starts_with('=') ? "'" : "";
  for (const char c : printable(text))
    word += c == ' ' ? std::string_view("&nbsp;") : std::string_view(&c, 1);
  return word;
}

std::string padded(std::string_view text, std::size_t width) {
  return std::string(text).append(std::max(width, text.size() + 1) - text.size(), ' ');
}

std::string jsonString(std::string_view text) {
  const bool isPlain = std::ranges::all_of(text, [](char c) { return c >= ' ' && c != '"' && c != '\\'; });
  return isPlain ? '"' + std::string(text) + '"' : serialize(Json(text));
}

}  // namespace hsareplay::output
