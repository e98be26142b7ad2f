// The buffers that the checks know, by their addresses on the host, with those that have been freed.
#pragma once

#include <deque>

#include "mock_hsa/checks/memory_accesses.h"
#include "mock_hsa/runtime/memory.h"

namespace hsareplay::mock {

struct CheckedBuffer {
  Word start = 0;
  Word size = 0;
  CallSite created{};
  bool isUsers = false;   // HIP did not make it for itself.
  bool isLocked = false;  // It is the program's own memory, with other data next to it.
  std::optional<CallSite> freed{};
  bool isReleased = false;  // The runtime has given it up too, which HIP puts off for memory from a pool.
  bool isQuarantined = false;
  std::deque<MemoryAccess> accesses{};

  Word end() const { return start + size; }
};

class CheckedBuffers {
 public:
  using Pointer = std::shared_ptr<CheckedBuffer>;

  CheckedBuffers();

  // It replaces those that it overlaps.
  void add(CheckedBuffer buffer);
  void erase(Word start, Word size);
  // Null if there is none.
  Pointer find(Word address) const;
  std::vector<Pointer> within(Word start, Word size) const;
  // Whether the address lies just outside a live buffer, as the end of an array does, or the start of one
  // that is indexed from 1.
  bool isNextToLive(Word address) const;

  // Keeps the addresses of a freed allocation from being used again for a while, so that a pointer to it is
  // not taken for one to its successor.
  void quarantine(std::shared_ptr<Allocation> allocation);

 private:
  std::map<Word, Pointer> buffers_;
  std::deque<std::shared_ptr<Allocation>> quarantine_;
  Word quarantinedBytes_ = 0;
  Word mostQuarantinedBytes_ = Word{1} << 40;
};

}  // namespace hsareplay::mock
