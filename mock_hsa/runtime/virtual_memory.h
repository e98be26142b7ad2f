// Address ranges and the memory behind them, managed apart. Each handle is a slice of one sparse file, so
// its contents survive an unmapping and show in every range that it is mapped to. An export moves them
// to a shared buffer.
#pragma once

#include <fcntl.h>

#include "mock_hsa/runtime/handle_table.h"
#include "mock_hsa/runtime/memory.h"

namespace hsareplay::mock {

struct VirtualMemory {
  struct Handle {
    const Part* pool = nullptr;
    Word size = 0;
    Word type = 0;
    Word fileOffset = 0;
    unsigned references = 1;
    unsigned mappings = 0;
    std::shared_ptr<SharedBuffer> shared{};
    bool isImported = false;
  };
  struct Reservation {
    std::shared_ptr<Mapping> mapping;
    Word size = 0;
  };
  struct Mapped {
    Word size = 0;
    Word handle = 0;
    Word offset = 0;  // In the handle's memory.
    std::map<Word, hsa_access_permission_t> access{};
  };

  const Reservation* reservationOf(Word address, Word size) const {
    const auto found = entryAtOrBelow(reservations, address);
    return found != reservations.end() && liesWithin(address, size, found->first, found->second.size)
               ? &found->second
               : nullptr;
  }

  // Whether there is memory behind all of the range.
  bool isMapped(Word address, Word size) const {
    for (auto range = entryAtOrBelow(mapped, address); range != mapped.end(); ++range) {
      if (address - range->first >= range->second.size) return false;
      const Word available = range->second.size - (address - range->first);
      if (size <= available) return true;
      address += available;
      size -= available;
    }
    return false;
  }

  // Up to the first address that has no memory behind it.
  Word bytesMappedFrom(Word address) const {
    Word end = address;
    for (auto range = entryAtOrBelow(mapped, address);
         range != mapped.end() && end - range->first < range->second.size; ++range)
      end = range->first + range->second.size;
    return end - address;
  }

  void discardPrivatePages(const Handle& handle) const {
    ::fallocate(file.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                static_cast<off_t>(handle.fileOffset), static_cast<off_t>(handle.size));
  }

  void listShared(std::vector<protocol::HangSnapshot::Shared>& list) const {
    for (const auto& [address, range] : mapped) {
      if (const Handle& handle = handles.get(range.handle); handle.shared)
        list.push_back({handle.shared->key(), 0, address, range.size, !handle.isImported, range.offset});
    }
  }

  File file;
  Word fileSize = 0;
  std::map<Word, Reservation> reservations;
  HandleTable<Handle, HSA_STATUS_ERROR_INVALID_ALLOCATION> handles;
  std::map<Word, Mapped> mapped;
};

}  // namespace hsareplay::mock
