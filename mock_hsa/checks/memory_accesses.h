// What work does to memory, and whether two such accesses conflict.
#pragma once

#include <memory>

#include "mock_hsa/checks/happens_before.h"
#include "mock_hsa/runtime/thread_record.h"
#include "rocm/rows.h"

namespace hsareplay::mock {

// A launch, a copy, a fill or a free.
struct Operation {
  std::string name;  // "a copy", "kernel scale(float*)"
  CallSite site;
  std::vector<Word> values{};  // A kernel's arguments that are no pointers, sorted.
  WorkStep step{};
};

struct MemoryAccess {
  enum class Kind : std::uint8_t {
    Read,
    Write,
    Passed,  // A kernel has the address, which matters only to a free.
    Free,
  };
  // Nothing gives the extent of a kernel's access, so it counts as the one byte that the argument points to.
  enum class Source : std::uint8_t { Exact, Scenario, Metadata };

  Kind kind = Kind::Read;
  Source source = Source::Exact;
  Rows rows{};
  Extent extent{1};
  std::shared_ptr<const Operation> operation{};

  Word end() const { return saturatingMultiplyAdd(1, rows.address, extent.spanIn(rows)); }
  // `bufferEnd` is that of the buffer which both lie in.
  bool conflictsWith(const MemoryAccess& other, Word bufferEnd) const;
  // Whether all that conflicts with `earlier` conflicts with this one too.
  bool standsFor(const MemoryAccess& earlier) const;
};

}  // namespace hsareplay::mock
