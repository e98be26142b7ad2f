// The list in differences.txt.
#pragma once

#include <string>
#include <vector>

namespace hsareplay::test {

struct Difference {
  std::string name;
  std::string versions;
  std::string reason;
};

std::vector<Difference> intendedDifferences();

}  // namespace hsareplay::test
