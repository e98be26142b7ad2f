// Host memory in place of the program's heap and stack. It costs nothing until it is written, and is never
// unmapped, because a copy may still be on its way to it.
#pragma once

#include <fmt/core.h>
#include <sys/mman.h>

#include <map>
#include <mutex>

#include "os/error.h"
#include "os/file.h"

namespace hsareplay::replay {

// Throws Error if there is not that much address space.
class StandInMemory {
 public:
  // The caller's own, until it gives it back.
  Word take(Word bytes) {
    const std::lock_guard lock(mutex_);
    std::vector<Word>& free = freeBySize_[sizeClassOf(bytes)];
    if (free.empty()) return map(sizeClassOf(bytes));
    const Word address = free.back();
    free.pop_back();
    return address;
  }

  void giveBack(Word address, Word bytes) {
    ::madvise(toPointer<void>(address), sizeClassOf(bytes), MADV_DONTNEED);
    const std::lock_guard lock(mutex_);
    freeBySize_[sizeClassOf(bytes)].push_back(address);
  }

  // Shared by everyone who does not care what is in it.
  Word scratch(Word bytes) {
    const std::lock_guard lock(mutex_);
    if (scratch_ == 0 || bytes > scratchBytes_) {
      scratch_ = map(sizeClassOf(bytes));
      scratchBytes_ = sizeClassOf(bytes);
    }
    return scratch_;
  }

 private:
  static constexpr Word kSmallest = Word{1} << 16;
  static constexpr Word kLargest = Word{1} << 46;

  static Word sizeClassOf(Word bytes) {
    if (bytes > kLargest) throw Error(fmt::format("no host buffer can have {} bytes", bytes));
    return std::bit_ceil(std::max(bytes, kSmallest));
  }

  Word map(Word bytes) {
    Mapping mapping = Mapping::lazy(bytes);
    if (!mapping) throw systemError(fmt::format("cannot reserve {} bytes for a host buffer", bytes));
    return toWord(mappings_.emplace_back(std::move(mapping)).start());
  }

  std::mutex mutex_;
  std::vector<Mapping> mappings_;
  std::map<Word, std::vector<Word>> freeBySize_;
  Word scratch_ = 0;
  Word scratchBytes_ = 0;
};

}  // namespace hsareplay::replay
