// Users' text, such as a kernel's name, made safe for each kind of file.
#pragma once

#include <string>

namespace hsareplay::output {

// For CSV. A spreadsheet would run what starts as a formula does, so that gets an apostrophe in front.
std::string quotedCell(std::string_view text);
// As quotedCell(), but with quotes only where they are needed.
std::string bareCell(std::string_view text);

// A row of rocprofv3's, from its headings with blanks between them.
std::string headingsOf(std::string_view names);

// For .atp, whose fields end at a blank: RCP's readers take "&nbsp;" for one.
std::string atpWord(std::string_view text);
// With blanks up to the width, and at least one.
std::string padded(std::string_view text, std::size_t width);

// Bytes that are not UTF-8 become U+FFFD.
std::string jsonString(std::string_view text);

}  // namespace hsareplay::output
