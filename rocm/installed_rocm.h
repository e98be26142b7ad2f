#pragma once

#include <cstdlib>
#include <string>

namespace hsareplay::inline rocm {

// Where the user's ROCm is, if they have one.
inline std::string rocmFolder() {
  const char* chosen = std::getenv("ROCM_PATH");
  return chosen != nullptr && *chosen != 0 ? chosen : "/opt/rocm";
}

}  // namespace hsareplay::inline rocm
