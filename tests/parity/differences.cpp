#include "tests/parity/differences.h"

#include <sstream>

#include "os/error.h"
#include "tests/support/temporary_folder.h"

namespace hsareplay::test {

std::vector<Difference> intendedDifferences() {
  constexpr std::string_view kBar = " | ";
  std::vector<Difference> differences;
  std::istringstream lines(readFile(HSAREPLAY_SOURCE_DIR "/tests/parity/differences.txt"));
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t first = line.find(kBar);
    const std::size_t last = line.rfind(kBar);
    if (first == last) throw Error("differences.txt: not CASE | VERSIONS | REASON: " + line);
    const std::size_t versions = first + kBar.size();
    differences.push_back(
        {line.substr(0, first), line.substr(versions, last - versions), line.substr(last + kBar.size())});
  }
  return differences;
}

}  // namespace hsareplay::test
