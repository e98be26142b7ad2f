#include "rocm/rocr_versions.h"

#include "os/text/bad_input.h"

namespace hsareplay::inline rocm {

std::vector<std::string> rocrNames() {
  std::vector<std::string> names;
  for (const RocrVersion& version : kRocrVersions) names.emplace_back(version.name);
  return names;
}

const RocrVersion& rocrNamed(std::string_view name) {
  return kRocrVersions[indexOfChoice(name, rocrNames())];
}

}  // namespace hsareplay::inline rocm
