#include "mock_hsa/checks/checked_buffers.h"

#include <sys/mman.h>
#include <sys/resource.h>

namespace hsareplay::mock {

CheckedBuffers::CheckedBuffers() {
  if (rlimit limit{}; ::getrlimit(RLIMIT_AS, &limit) == 0)
    mostQuarantinedBytes_ = std::min<Word>(mostQuarantinedBytes_, limit.rlim_cur / 16);
}

void CheckedBuffers::add(CheckedBuffer buffer) {
  erase(buffer.start, buffer.size);
  const Word start = buffer.start;
  buffers_[start] = std::make_shared<CheckedBuffer>(std::move(buffer));
}

void CheckedBuffers::erase(Word start, Word size) {
  for (const Pointer& buffer : within(start, size)) buffers_.erase(buffer->start);
}

CheckedBuffers::Pointer CheckedBuffers::find(Word address) const {
  const auto found = entryAtOrBelow(buffers_, address);
  return found != buffers_.end() && address < found->second->end() ? found->second : nullptr;
}

std::vector<CheckedBuffers::Pointer> CheckedBuffers::within(Word start, Word size) const {
  std::vector<Pointer> found;
  if (Pointer first = find(start)) found.push_back(std::move(first));
  for (auto next = buffers_.upper_bound(start); next != buffers_.end() && next->first - start < size; ++next)
    found.push_back(next->second);
  return found;
}

bool CheckedBuffers::isNextToLive(Word address) const {
  // The mock leaves a page after each allocation while it checks pointers.
  constexpr Word kReach = kPageBytes / 2;
  return std::ranges::any_of(within(address - kReach, 2 * kReach), [&](const Pointer& buffer) {
    return !buffer->freed && (!buffer->isLocked || address == buffer->end());
  });
}

void CheckedBuffers::quarantine(std::shared_ptr<Allocation> allocation) {
  // Linux allows a process about 65,000 mappings.
  constexpr std::size_t kMostRanges = 8192;
  const Mapping& mapping = allocation->mapping;
  if (!mapping || allocation->shared) return;
  // A copy that is under way goes on using the memory.
  if (allocation.use_count() == 1) {
    ::madvise(mapping.start(), mapping.size(), MADV_DONTNEED);
    ::mprotect(mapping.start(), mapping.size(), PROT_NONE);
  }
  for (const Pointer& buffer : within(toWord(mapping.start()), mapping.size())) buffer->isQuarantined = true;
  quarantinedBytes_ += mapping.size();
  quarantine_.push_back(std::move(allocation));
  for (; quarantine_.size() > kMostRanges || quarantinedBytes_ > mostQuarantinedBytes_;
       quarantine_.pop_front()) {
    const Mapping& oldest = quarantine_.front()->mapping;
    erase(toWord(oldest.start()), oldest.size());
    quarantinedBytes_ -= oldest.size();
  }
}

}  // namespace hsareplay::mock
