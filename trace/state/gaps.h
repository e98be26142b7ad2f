// What the program did that its trace does not show. Any of it may be the real cause of what the trace seems
// to say, so a finding that rests on such a trace is never stated as a fact.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "trace/format/detail.h"

namespace hsareplay::trace {

class Gaps {
 public:
  // An Enter of unknown_function.
  void addUnknownCall(const Event& event) { ++unknownCalls_[{event.words[0], event.words[1]}]; }
  void addAdoptedQueue() { ++adoptedQueues_; }
  void addUnwatchedSlots(const fb::HeaderT& header);

  bool any() const { return !unknownCalls_.empty() || adoptedQueues_ > 0 || unwatchedSlots_ > 0; }
  std::uint64_t unknownCalls() const;
  // One phrase for each gap.
  std::vector<std::string> texts() const;

 private:
  std::map<std::pair<Word, Word>, std::uint64_t> unknownCalls_;  // By table and slot.
  std::uint64_t adoptedQueues_ = 0;
  std::uint64_t unwatchedSlots_ = 0;
};

}  // namespace hsareplay::trace
