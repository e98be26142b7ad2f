#include "diagnosis/page/markup.h"

#include "os/text/printable.h"

namespace hsareplay::diagnosis {
namespace {

bool continuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

// A line breaks after a space or a comma if one is near, and never inside a character.
std::size_t lineLength(std::string_view text, std::size_t width) {
  if (text.size() <= width) return text.size();
  const std::size_t gap = text.find_last_of(" ,", width - 1);
  if (gap != std::string_view::npos && gap > width * 2 / 3) return gap + 1;
  std::size_t length = width;
  while (length > width - 3 && continuesCharacter(text[length])) --length;
  return length;
}

}  // namespace

std::string htmlText(std::string_view text) {
  std::string markup;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': markup += "&amp;"; break;
      case '<': markup += "&lt;"; break;
      case '>': markup += "&gt;"; break;
      case '"': markup += "&quot;"; break;
      case '\'': markup += "&#39;"; break;
      default: markup += letter;
    }
  }
  return markup;
}

std::vector<std::string> wrapLabel(std::string_view text, std::size_t width, std::size_t most) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    if (lines.size() + 1 == most && text.size() > width) {
      text.remove_prefix(text.size() - width + 2);
      while (!text.empty() && continuesCharacter(text.front())) text.remove_prefix(1);
      lines.push_back("… " + std::string(text));
      break;
    }
    text.remove_prefix(lines.emplace_back(text.substr(0, lineLength(text, width))).size());
  }
  return lines;
}

}  // namespace hsareplay::diagnosis
