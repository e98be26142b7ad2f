// The numbers by which .atp files know functions.
#pragma once

#include <string_view>

namespace hsareplay::agents {

// For a function that is newer than RCP.
inline constexpr unsigned kUnknownToRcp = 999;

unsigned rcpIdOf(std::string_view function);

}  // namespace hsareplay::agents
