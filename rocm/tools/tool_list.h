// HSA_TOOLS_LIB, the list of libraries that ROCr loads as tools. Spaces separate the names, double quotes
// keep a name together, and a backslash takes the next character as it is. The last tool is the first to see
// the program's calls.
#pragma once

#include <string>
#include <vector>

namespace hsareplay {

inline constexpr const char* kToolListVariable = "HSA_TOOLS_LIB";

std::vector<std::string> parseToolList(std::string_view list);
std::string toolListText(const std::vector<std::string>& names);

// The list in this process's environment.
std::vector<std::string> listedTools();

}  // namespace hsareplay
