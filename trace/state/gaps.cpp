#include "trace/state/gaps.h"

#include <fmt/core.h>

#include "os/text/quantities.h"
#include "rocm/api/table_layout.h"

namespace hsareplay::trace {

void Gaps::addUnwatchedSlots(const fb::HeaderT& header) {
  for (const auto& table : header.tables) unwatchedSlots_ += table->counts_unknown ? 0 : table->unknown_slots;
}

std::uint64_t Gaps::unknownCalls() const {
  std::uint64_t sum = 0;
  for (const auto& [slot, calls] : unknownCalls_) sum += calls;
  return sum;
}

std::vector<std::string> Gaps::texts() const {
  std::vector<std::string> all;
  all.reserve(unknownCalls_.size() + 2);
  for (const auto& [where, calls] : unknownCalls_)
    all.push_back(fmt::format("{} through {}, whose arguments and effects were not recorded",
                              counted(calls, "call", "calls"), slotText(where.first, where.second)));
  if (adoptedQueues_ > 0)
    all.push_back(counted(adoptedQueues_, "queue", "queues") +
                  " whose creation was not seen, and whose packets may have been missed");
  if (unwatchedSlots_ > 0)
    all.push_back(counted(unwatchedSlots_, "function", "functions") +
                  " of this ROCr that the recorder did not know, and whose calls it did not count");
  return all;
}

}  // namespace hsareplay::trace
