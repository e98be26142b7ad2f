// The calls of RCCL that a comparison of ranks needs: the latest ones, and the last one of each count that a
// communicator keeps.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "rocm/hip/collectives.h"
#include "trace/format/event.h"

namespace hsareplay::trace {

// The words of CollectiveArguments, by their names in a trace's text forms.
inline constexpr std::array<std::pair<const char*, Type>, sizeof(CollectiveArguments) / sizeof(Word)>
    kCollectiveFields{{{"communicator", Type::Flags64},
                       {"rank", Type::I64},
                       {"size", Type::I64},
                       {"sequence", Type::U64},
                       {"count", Type::U64},
                       {"datatype", Type::I64},
                       {"reduction", Type::I64},
                       {"peer", Type::I64},
                       {"group", Type::U64}}};

// Empty unless the event is the entry of a span of RCCL that has arguments.
std::optional<CollectiveCall> collectiveOf(const Event& event);

class CollectiveLog {
 public:
  explicit CollectiveLog(std::size_t kept = kKeptCollectives) : kept_(kept) {}

  void add(const CollectiveCall& call);

  // In the order in which they were made.
  std::vector<CollectiveCall> calls() const;

 private:
  // A communicator, a rank in it, what is counted, and the peer of a send or a receive.
  using Count = std::tuple<Word, std::int64_t, SpanRole, std::int64_t>;

  std::size_t kept_;
  std::deque<CollectiveCall> latest_;
  std::map<Count, CollectiveCall> lastOfOlder_;
};

// Sorts calls by their numbers, and drops those that are there twice.
void putInOrder(std::vector<CollectiveCall>& calls);

}  // namespace hsareplay::trace
