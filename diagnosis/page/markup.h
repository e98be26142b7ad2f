#pragma once

#include <string>
#include <vector>

namespace hsareplay::diagnosis {

// Escapes `text` as the content of an element or of a quoted attribute, with control characters spelt out.
std::string htmlText(std::string_view text);

// Breaks `text` into lines of at most `width` characters. Beyond `most` lines, the middle is left out.
std::vector<std::string> wrapLabel(std::string_view text, std::size_t width, std::size_t most);

}  // namespace hsareplay::diagnosis
