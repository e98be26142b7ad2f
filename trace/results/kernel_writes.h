// What kernels wrote last at the start of each buffer, in units of four bytes.
#pragma once

#include <unordered_map>

#include "os/types.h"

namespace hsareplay::trace {

class KernelWrites {
 public:
  static constexpr Word kMostBytes = Word{4} << 20;

  // `offset` is that of the first word.
  void note(Word buffer, Word offset, std::span<const Word> before, std::span<const Word> now) {
    if (offset >= kMostBytes) return;
    const std::size_t first = offset / sizeof(Word);
    std::vector<Word>& words = written_[buffer];
    words.resize(std::max(words.size(), first + now.size()));
    for (std::size_t i = 0; i < now.size(); ++i) {
      const Word changed = unitsSetIn(before[i] ^ now[i]);
      words[first + i] = (words[first + i] & ~changed) | (now[i] & changed);
    }
  }

  // Clears the units that still hold what a kernel wrote.
  void clearIn(std::span<Word> words, Word buffer, Word offset) const {
    const auto found = written_.find(buffer);
    if (found == written_.end()) return;
    for (std::size_t i = 0, at = offset / sizeof(Word); i < words.size() && at < found->second.size();
         ++i, ++at)
      words[i] &= unitsSetIn(words[i] ^ found->second[at]);
  }

  void forget(Word buffer) { written_.erase(buffer); }

 private:
  static Word unitsSetIn(Word word) {
    constexpr Word kLower = 0xffffffff;
    return ((word & kLower) != 0 ? kLower : 0) | ((word & ~kLower) != 0 ? ~kLower : 0);
  }

  std::unordered_map<Word, std::vector<Word>> written_;
};

}  // namespace hsareplay::trace
