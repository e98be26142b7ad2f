#include "mock_hsa/runtime/memory.h"

#include <sys/mman.h>

#include <algorithm>

namespace hsareplay::mock {
namespace {

// The host's pools draw on all of its nodes.
Word capacityOf(const Part& memory) {
  return std::max(memory.memoryNumber(HSA_AMD_MEMORY_POOL_INFO_SIZE),
                  std::max(memory.number(Domain::Pool, HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE),
                           memory.number(Domain::Region, HSA_REGION_INFO_ALLOC_MAX_SIZE)));
}

}  // namespace

void Memory::charge(const Part& memory, Word size) {
  require(
      memory.memoryNumber(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED) != 0 && size <= capacityOf(memory),
      HSA_STATUS_ERROR_INVALID_ALLOCATION);
  Word& used = used_[memory.owner];
  require(!memory.owner->isGpu() || used + roundUpToPage(size) <= roundUpToPage(capacityOf(memory)),
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  used += roundUpToPage(size);
}

void Memory::refund(const Part& memory, Word size) { used_[memory.owner] -= roundUpToPage(size); }

Word Memory::usedBy(const Part& agent) const {
  const auto found = used_.find(&agent);
  return found == used_.end() ? 0 : found->second;
}

Allocation& Memory::allocate(const Part& memory, Word size) {
  charge(memory, size);
  auto allocation = std::make_shared<Allocation>();
  allocation->mapping = Mapping::lazy(roundUpToPage(size) + gap_);
  if (!allocation->mapping) {
    refund(memory, size);
    throw Refusal{HSA_STATUS_ERROR_OUT_OF_RESOURCES};
  }
  allocation->start = allocation->agentStart = toWord(allocation->mapping.start());
  allocation->size = topology_.rocr().keepsRequestedAllocationSize ? size : roundUpToPage(size);
  allocation->memory = &memory;
  allocation->owner = memory.owner;
  if (memory.owner->isGpu()) allocation->agents.assign(1, memory.owner->handle());
  return *(allocations_[allocation->start] = allocation);
}

std::shared_ptr<Allocation> Memory::free(Word address) {
  const auto found = allocations_.find(address);
  require(found != allocations_.end(), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  require(found->second->import == Allocation::Import::No);
  refund(*found->second->memory, found->second->size);
  return std::move(allocations_.extract(found).mapped());
}

Allocation& Memory::import(std::shared_ptr<SharedBuffer> buffer, Allocation::Import how, const Part* pool) {
  auto allocation = std::make_shared<Allocation>();
  allocation->import = how;
  allocation->start = allocation->agentStart = buffer->start();
  allocation->size = buffer->description().size;
  allocation->fineGrained = buffer->description().fineGrained;
  allocation->memory = pool;
  allocation->owner = pool != nullptr ? pool->owner : &topology_.firstCpu();
  allocation->shared = std::move(buffer);
  return *(allocations_[allocation->start] = allocation);
}

bool Memory::dropImport(Word address) {
  const auto found = allocations_.find(address);
  if (found == allocations_.end() || found->second->import == Allocation::Import::No) return false;
  allocations_.erase(found);
  return true;
}

void Memory::listShared(std::vector<protocol::HangSnapshot::Shared>& list) const {
  for (const auto& [address, allocation] : allocations_) {
    if (allocation->shared)
      list.push_back({.key = allocation->shared->key(),
                      .address = address,
                      .size = allocation->size,
                      .isOwner = allocation->import == Allocation::Import::No});
  }
}

Word Memory::lock(Word address, Word size, const Part* pool, std::vector<Word> agents) {
  // Locking a range again only counts.
  for (auto [same, end] = locks_.equal_range(address); same != end; ++same) {
    if (same->second->size == size) return locks_.emplace(address, same->second)->second->agentStart;
  }
  auto lock = std::make_shared<Allocation>();
  lock->locked = true;
  lock->start = lock->agentStart = address;
  if (topology_.system().number(Domain::System, HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED) == 0) {
    lock->mapping = Mapping::lazy(std::max(size, size + kPageBytes));
    require(static_cast<bool>(lock->mapping), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    lock->agentStart = toWord(lock->mapping.start()) + address % kPageBytes;
    locksByAgentAddress_[lock->agentStart] = lock;
  }
  lock->size = size;
  lock->memory = pool;
  lock->fineGrained = pool == nullptr && topology_.rocr().locksMemoryFineGrained;
  lock->owner = pool != nullptr ? pool->owner : &topology_.firstCpu();
  lock->agents = std::move(agents);
  longestLock_ = std::max(longestLock_, size);
  return locks_.emplace(address, std::move(lock))->second->agentStart;
}

void Memory::unlock(Word address) {
  // Releases the most recent lock, since ROCr counts nested locks down.
  const auto found = entryAtOrBelow(locks_, address);
  if (found == locks_.end() || found->first != address) return;
  const std::shared_ptr<Allocation> lock = found->second;
  locks_.erase(found);
  const auto [first, end] = locks_.equal_range(address);
  if (std::none_of(first, end, [&](const auto& other) { return other.second == lock; }))
    locksByAgentAddress_.erase(lock->agentStart);
}

std::shared_ptr<Allocation> Memory::lockAtAgentAddress(Word address) const {
  const auto found = entryAtOrBelow(locksByAgentAddress_, address);
  return found != locksByAgentAddress_.end() && address - found->first < found->second->size ? found->second
                                                                                             : nullptr;
}

Word Memory::toHost(Word address) const {
  const std::shared_ptr<Allocation> lock = lockAtAgentAddress(address);
  return lock ? lock->start + (address - lock->agentStart) : address;
}

std::shared_ptr<Allocation> Memory::findAllocation(Word address) const {
  const auto found = entryAtOrBelow(allocations_, address);
  return found != allocations_.end() && found->second->contains(address) ? found->second : nullptr;
}

std::shared_ptr<Allocation> Memory::findByPage(Word address) const {
  return findAllocation(address - address % kPageBytes);
}

std::shared_ptr<Allocation> Memory::find(Word address) const {
  if (auto allocation = findAllocation(address)) return allocation;
  if (auto lock = lockAtAgentAddress(address)) return lock;
  const auto lock = nearestEntry(locks_, address, longestLock_,
                                 [&](const auto& range) { return range->contains(address); });
  return lock != locks_.end() ? lock->second : nullptr;
}

bool isMapped(Word address, Word size) {
  // Linux does nothing for MS_ASYNC but look for holes.
  const Word inPage = address % kPageBytes;
  return size < Word{1} << 63 && ::msync(toPointer<void>(address - inPage), inPage + size, MS_ASYNC) == 0;
}

void moveBytes(Word destination, Word source, Word size) {
  auto* to = toPointer<char>(destination);
  const auto* from = toPointer<const char>(source);
  if (size <= kPageBytes || (destination > source && destination - source < size)) {
    std::memmove(to, from, size);
    return;
  }
  for (Word done = 0; done < size; done += kPageBytes) {
    const Word piece = std::min(kPageBytes, size - done);
    if (std::memcmp(to + done, from + done, piece) != 0) std::memmove(to + done, from + done, piece);
  }
}

void Transfer::run() const {
  for (Word z = 0; z < extent.slices && !extent.empty(); ++z) {
    for (Word y = 0; y < extent.rows; ++y) moveBytes(to.row(y, z), from.row(y, z), extent.rowBytes);
  }
}

void fillRows(const Rows& to, const Extent& extent, Bytes pattern) {
  if (extent.empty() || pattern.empty()) return;
  // The tile is larger than a page, so that moveBytes compares first, and clearing memory that was never
  // written commits no physical pages.
  std::string tile(pattern.begin(), pattern.end());
  while (tile.size() < std::min(extent.rowBytes, 4 * kPageBytes)) tile += tile;
  for (Word z = 0; z < extent.slices; ++z) {
    for (Word y = 0; y < extent.rows; ++y) {
      for (Word done = 0; done < extent.rowBytes; done += tile.size())
        moveBytes(to.row(y, z) + done, toWord(tile.data()), std::min(tile.size(), extent.rowBytes - done));
    }
  }
}

void fillWords(Word destination, std::uint32_t value, Word count) {
  for (std::uint32_t& word : std::span(toPointer<std::uint32_t>(destination), count)) {
    if (word != value) word = value;
  }
}

}  // namespace hsareplay::mock
