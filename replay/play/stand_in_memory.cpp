#include "replay/play/stand_in_memory.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "os/error.h"

namespace hsareplay::replay {
namespace {

constexpr Word kSmallest = Word{1} << 16;
constexpr Word kLargest = Word{1} << 46;

Word sizeClassOf(Word bytes) {
  if (bytes > kLargest) throw Error(fmt::format("no host buffer can have {} bytes", bytes));
  return std::bit_ceil(std::max(bytes, kSmallest));
}

}  // namespace

Word StandInMemory::map(Word bytes) {
  Mapping mapping = Mapping::lazy(bytes);
  if (!mapping) throw systemError(fmt::format("cannot reserve {} bytes for a host buffer", bytes));
  return toWord(mappings_.emplace_back(std::move(mapping)).start());
}

Word StandInMemory::take(Word bytes) {
  const std::lock_guard lock(mutex_);
  std::vector<Word>& free = freeBySize_[sizeClassOf(bytes)];
  if (free.empty()) return map(sizeClassOf(bytes));
  const Word address = free.back();
  free.pop_back();
  return address;
}

void StandInMemory::giveBack(Word address, Word bytes) {
  ::madvise(toPointer<void>(address), sizeClassOf(bytes), MADV_DONTNEED);
  const std::lock_guard lock(mutex_);
  freeBySize_[sizeClassOf(bytes)].push_back(address);
}

Word StandInMemory::scratch(Word bytes) {
  const std::lock_guard lock(mutex_);
  if (scratch_ == 0 || bytes > scratchBytes_) {
    scratch_ = map(sizeClassOf(bytes));
    scratchBytes_ = sizeClassOf(bytes);
  }
  return scratch_;
}

}  // namespace hsareplay::replay
