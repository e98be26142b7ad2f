#include "agents/base/ids.h"

#include <unistd.h>

#include <utility>

#include "os/address_ranges.h"
#include "os/process/system_calls.h"

namespace hsareplay::agents {

Word Ids::process() const { return stable_ ? 1 : static_cast<Word>(::getpid()); }

Word Ids::thisThread() {
  thread_local Word id = 0;
  if (id == 0) id = stable_ ? ++threads_ : static_cast<Word>(kernel::threadId());
  return id;
}

Word Ids::address(Word real) {
  if (!stable_ || real == 0) return real;
  const auto range = entryAtOrBelow(ranges_, real);
  if (range != ranges_.end() && real - range->first < range->second.bytes)
    return range->second.standIn + (real - range->first);
  created(real, 1);
  return ranges_.at(real).standIn;
}

Word Ids::opaque(Word real) {
  if (!stable_ || real == 0) return real;
  const auto range = entryAtOrBelow(ranges_, real);
  const bool isAllocated =
      range != ranges_.end() && range->second.bytes > 1 && real - range->first < range->second.bytes;
  return isAllocated ? address(real) : takeStandIn(1);
}

Word Ids::takeStandIn(Word bytes) {
  constexpr Word kPage = 0x1000;
  return std::exchange(nextStandIn_, nextStandIn_ + (bytes + kPage - 1) / kPage * kPage);
}

void Ids::created(Word real, Word bytes) {
  if (!stable_ || real == 0) return;
  bytes = std::clamp<Word>(bytes, 1, ~real);
  ranges_.erase(ranges_.lower_bound(real), ranges_.lower_bound(real + bytes));
  ranges_[real] = {bytes, takeStandIn(bytes)};
}

}  // namespace hsareplay::agents
