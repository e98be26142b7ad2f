#pragma once

#include <string>
#include <vector>

namespace hsareplay::diagnosis {

// As the text of an element or of a quoted attribute, with control characters spelt out.
std::string htmlText(std::string_view text);

// In lines of at most `width` characters. Of more than `most` lines, the middle is left out.
std::vector<std::string> wrapLabel(std::string_view text, std::size_t width, std::size_t most);

}  // namespace hsareplay::diagnosis
