#pragma once

#include <string>

namespace hsareplay::replay {

// The includes of an exported program, and those of its helper functions that `rest` needs.
std::string preludeFor(std::string_view rest);

}  // namespace hsareplay::replay
