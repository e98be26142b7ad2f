#include "rocm/rocr_versions.h"

#include <fmt/format.h>

#include "os/error.h"

namespace hsareplay::inline rocm {

std::vector<std::string> rocrNames() {
  std::vector<std::string> names;
  for (const RocrVersion& version : kRocrVersions) names.emplace_back(version.name);
  return names;
}

const RocrVersion& rocrNamed(std::string_view name) {
  for (const RocrVersion& version : kRocrVersions) {
    if (version.name == name) return version;
  }
  throw Error(fmt::format("'{}' is not one of {}", name, fmt::join(rocrNames(), ", ")));
}

}  // namespace hsareplay::inline rocm
