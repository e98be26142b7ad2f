#include "mock_hsa/runtime/virtual_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace hsareplay::mock {
namespace {

void mapOver(Word address, Word size, int flags, int descriptor, Word offset) {
  require(::mmap(toPointer<void>(address), size, PROT_READ | PROT_WRITE, flags | MAP_FIXED | MAP_NORESERVE,
                 descriptor, static_cast<off_t>(offset)) != MAP_FAILED,
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
}

}  // namespace

Word VirtualMemory::reserve(Word size, Word alignment) {
  alignment = std::max(alignment, kPageBytes);
  require(std::has_single_bit(alignment) && size % kPageBytes == 0 && size + alignment > size,
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  auto mapping = std::make_shared<Mapping>(Mapping::lazy(size + alignment));
  require(static_cast<bool>(*mapping), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  const Word address = (toWord(mapping->start()) + alignment - 1) & ~(alignment - 1);
  reservations_[address] = {std::move(mapping), size};
  return address;
}

void VirtualMemory::unreserve(Word address, Word size) {
  const auto found = reservations_.find(address);
  require(found != reservations_.end(), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  require(found->second.size == size);
  const auto inside = mapped_.lower_bound(address);
  require(inside == mapped_.end() || inside->first - address >= size, HSA_STATUS_ERROR_RESOURCE_FREE);
  reservations_.erase(found);
}

const VirtualMemory::Reservation* VirtualMemory::reservationOf(Word address, Word size) const {
  const auto found = entryAtOrBelow(reservations_, address);
  return found != reservations_.end() && liesWithin(address, size, found->first, found->second.size)
             ? &found->second
             : nullptr;
}

bool VirtualMemory::isMapped(Word address, Word size) const {
  for (auto range = entryAtOrBelow(mapped_, address); range != mapped_.end(); ++range) {
    if (address - range->first >= range->second.size) return false;
    const Word available = range->second.size - (address - range->first);
    if (size <= available) return true;
    address += available;
    size -= available;
  }
  return false;
}

std::shared_ptr<Mapping> VirtualMemory::keepAlive(Word address) const {
  const Reservation* reservation = reservationOf(address, 1);
  return reservation != nullptr ? reservation->mapping : nullptr;
}

Word VirtualMemory::create(const Part& pool, Word size, Word type) {
  require(size % kPageBytes == 0);
  if (!file_) file_ = File(::memfd_create("hsareplay-vmem", MFD_CLOEXEC), "virtual memory");
  require(file_ && ::ftruncate(file_.descriptor(), static_cast<off_t>(fileSize_ + size)) == 0,
          HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  memory_.charge(pool, size);
  const Word offset = std::exchange(fileSize_, fileSize_ + size);
  return toWord(&handles_.add(std::make_unique<Handle>(Handle{&pool, size, type, offset})));
}

Word VirtualMemory::retain(Word address) {
  require(mapped_.contains(address), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  const Word handle = mapped_.at(address).handle;
  ++get(handle).references;
  return handle;
}

void VirtualMemory::release(Word handle) {
  require(get(handle).references > 0, HSA_STATUS_ERROR_INVALID_ALLOCATION);
  --get(handle).references;
  dropIfUnused(handle);
}

void VirtualMemory::dropIfUnused(Word handle) {
  const Handle& memory = get(handle);
  if (memory.references > 0 || memory.mappings > 0) return;
  ::fallocate(file_.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(memory.fileOffset), static_cast<off_t>(memory.size));
  memory_.refund(*memory.pool, memory.size);
  handles_.erase(handle);
}

void VirtualMemory::map(Word address, Word size, Word offset, Word handle) {
  Handle* memory = handles_.find(handle);
  if (memory == nullptr || reservationOf(address, size) == nullptr)
    throw Refusal{HSA_STATUS_ERROR_INVALID_ARGUMENT};
  require((address | size | offset) % kPageBytes == 0);
  const auto after = mapped_.lower_bound(address + size);
  require(after == mapped_.begin() || std::prev(after)->first + std::prev(after)->second.size <= address);
  require(liesWithin(offset, size, 0, memory->size), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  mapOver(address, size, MAP_SHARED, file_.descriptor(), memory->fileOffset + offset);
  mapped_[address] = {size, handle};
  ++memory->mappings;
}

void VirtualMemory::unmap(Word address, Word size) {
  const auto found = mapped_.find(address);
  require(found != mapped_.end(), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  require(found->second.size == size);
  mapOver(address, size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Word handle = found->second.handle;
  mapped_.erase(found);
  --get(handle).mappings;
  dropIfUnused(handle);
}

void VirtualMemory::setAccess(Word address, Word size, Word agent, hsa_access_permission_t permission) {
  require(reservationOf(address, size) != nullptr);
  // Nothing changes unless mappings cover the range exactly.
  std::vector<Mapped*> tiles;
  for (Word done = 0; done < size; done += tiles.back()->size) {
    require(mapped_.contains(address + done), HSA_STATUS_ERROR_INVALID_ALLOCATION);
    tiles.push_back(&mapped_.at(address + done));
    require(tiles.back()->size <= size - done);
  }
  for (Mapped* tile : tiles) tile->access[agent] = permission;
}

hsa_access_permission_t VirtualMemory::access(Word address, Word agent) {
  require(isMapped(address, 1), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  return entryAtOrBelow(mapped_, address)->second.access[agent];
}

}  // namespace hsareplay::mock
