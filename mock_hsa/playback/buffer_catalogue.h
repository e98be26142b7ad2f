// Every buffer that one run has had, recorded or live, with what identifies it apart from its use.
#pragma once

#include <map>
#include <unordered_map>

#include "os/types.h"
#include "trace/format/trace_generated.h"

namespace hsareplay::mock {

class BufferCatalogue {
 public:
  struct Entry {
    fb::MemoryBufferT description;
    bool isOfMainThread = false;  // Its allocations come in the same order in every run.
    Word address = 0;             // In a live run.
    Word allocation = 0;          // It counts the program's own allocations from 1.
    Word amongAlike = 0;          // It counts those of this size and kind from 0.
  };

  // A buffer that is described again keeps its place.
  void add(const fb::MemoryBufferT& description, bool isOfMainThread, Word address = 0) {
    const auto [entry, isNew] = entries_.try_emplace(
        description.number, Entry{description, isOfMainThread && description.name.empty(), address});
    if (!isNew) return;
    std::vector<Word>& alike = alike_[kindOf(entry->second)];
    entry->second.amongAlike = alike.size();
    alike.push_back(description.number);
    if (!description.runtimes && description.name.empty()) entry->second.allocation = ++allocations_;
  }

  // Both give null if there is none.
  const Entry* find(Word number) const {
    const auto found = entries_.find(number);
    return found != entries_.end() ? &found->second : nullptr;
  }
  const Entry* counterpartOf(const Entry& ofOtherRun) const {
    const auto found = alike_.find(kindOf(ofOtherRun));
    return found != alike_.end() && ofOtherRun.amongAlike < found->second.size()
               ? find(found->second[ofOtherRun.amongAlike])
               : nullptr;
  }

 private:
  using Kind = std::tuple<Word, bool, bool, std::string>;
  static Kind kindOf(const Entry& buffer) {
    return {buffer.description.size, buffer.description.host_visible, buffer.isOfMainThread,
            buffer.description.name};
  }

  std::unordered_map<Word, Entry> entries_;
  std::map<Kind, std::vector<Word>> alike_;
  Word allocations_ = 0;
};

}  // namespace hsareplay::mock
