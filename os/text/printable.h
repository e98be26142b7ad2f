// Names that come from a user's program, made fit for a person to read.
#pragma once

#include <string>
#include <string_view>

namespace hsareplay {

// With control characters spelt out, so that a recorded name cannot steer a terminal or start a line.
std::string printable(std::string_view text);
std::string inQuotes(std::string_view text);

// The name itself if it is not a mangled C++ name.
std::string demangle(const std::string& name);

}  // namespace hsareplay
