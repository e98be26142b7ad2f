#include "mock_hsa/checks/memory_accesses.h"

namespace hsareplay::mock {
namespace {

// The gaps between the rows do not count, because the columns of a matrix may be copied on several streams.
bool touchesRange(const MemoryAccess& access, Word start, Word end) {
  const auto& [rowBytes, rows, slices] = access.extent;
  for (Word z = 0; z < slices && access.rows.row(0, z) < end; ++z) {
    const Word first = access.rows.row(0, z);
    const bool startsLater = start >= first + rowBytes;
    if (startsLater && access.rows.rowPitch == 0) continue;
    const Word y = startsLater ? (start - first - rowBytes) / access.rows.rowPitch + 1 : 0;
    if (y < rows && access.rows.row(y, z) < end) return true;
  }
  return false;
}

bool shareBytes(const MemoryAccess& one, const MemoryAccess& other) {
  if (one.end() <= other.rows.address || other.end() <= one.rows.address) return false;
  if (one.extent.rows * one.extent.slices > other.extent.rows * other.extent.slices)
    return shareBytes(other, one);
  for (Word z = 0; z < one.extent.slices; ++z) {
    for (Word y = 0; y < one.extent.rows; ++y) {
      if (touchesRange(other, one.rows.row(y, z), one.rows.row(y, z) + one.extent.rowBytes)) return true;
    }
  }
  return false;
}

// The compiler says nothing of which part of a buffer a kernel uses, and programs give each stream a part by
// passing the buffer's start with an offset.
bool mayUseOtherPart(const MemoryAccess& kernel, const MemoryAccess& other, Word bufferEnd) {
  if (kernel.source != MemoryAccess::Source::Metadata) return false;
  if (other.source == MemoryAccess::Source::Exact)
    return other.end() < bufferEnd || other.extent.bytes() < other.extent.spanIn(other.rows);
  const std::vector<Word>& mine = kernel.operation->values;
  const std::vector<Word>& theirs = other.operation->values;
  return !std::ranges::includes(mine, theirs) && !std::ranges::includes(theirs, mine);
}

}  // namespace

bool MemoryAccess::conflictsWith(const MemoryAccess& other, Word bufferEnd) const {
  if (kind == Kind::Free || other.kind == Kind::Free) return true;
  if (kind == Kind::Passed || other.kind == Kind::Passed || (kind == Kind::Read && other.kind == Kind::Read))
    return false;
  return shareBytes(*this, other) && !mayUseOtherPart(*this, other, bufferEnd) &&
         !mayUseOtherPart(other, *this, bufferEnd);
}

bool MemoryAccess::standsFor(const MemoryAccess& earlier) const {
  if (kind == Kind::Passed || earlier.kind == Kind::Passed) return kind == earlier.kind;
  const auto shapeOf = [](const MemoryAccess& access) {
    return std::tie(access.source, access.rows.address, access.rows.rowPitch, access.rows.slicePitch,
                    access.extent.rowBytes, access.extent.rows, access.extent.slices);
  };
  return earlier.kind != Kind::Free && (kind == Kind::Write || kind == earlier.kind) &&
         shapeOf(*this) == shapeOf(earlier);
}

}  // namespace hsareplay::mock
