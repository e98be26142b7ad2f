#include "trace/results/changes.h"

namespace hsareplay::trace {

std::vector<Word> changesBetween(std::span<const Word> before, std::span<const Word> now) {
  std::vector<Word> changes;
  for (std::size_t first = 0; first < now.size(); ++first) {
    std::size_t count = 0;
    while (first + count < now.size() && before[first + count] != now[first + count]) ++count;
    if (count == 0) continue;
    changes.insert(changes.end(), {first, count});
    for (const std::span run : {before.subspan(first, count), now.subspan(first, count)})
      changes.insert(changes.end(), run.begin(), run.end());
    first += count;
  }
  return changes;
}

bool forEachChange(std::span<const Word> changes, const std::function<void(const ChangedRun&)>& visit) {
  while (changes.size() >= 2) {
    const Word first = changes[0];
    const Word count = changes[1];
    changes = changes.subspan(2);
    if (count > changes.size() / 2) return false;
    visit({first, changes.first(count), changes.subspan(count, count)});
    changes = changes.subspan(2 * count);
  }
  return changes.empty();
}

}  // namespace hsareplay::trace
