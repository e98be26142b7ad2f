// Address ranges and the memory behind them, managed apart. Each handle is a slice of one sparse file, so
// its contents survive an unmapping and show in every range that it is mapped to.
#pragma once

#include "mock_hsa/runtime/handle_table.h"
#include "mock_hsa/runtime/memory.h"

namespace hsareplay::mock {

class VirtualMemory {
 public:
  struct Handle {
    const Part* pool = nullptr;
    Word size = 0;
    Word type = 0;
    Word fileOffset = 0;
    unsigned references = 1;
    unsigned mappings = 0;
  };

  explicit VirtualMemory(Memory& memory) : memory_(memory) {}

  Word reserve(Word size, Word alignment);
  void unreserve(Word address, Word size);

  Word create(const Part& pool, Word size, Word type);
  Handle& get(Word handle) const { return handles_.get(handle); }
  Word retain(Word address);
  void release(Word handle);

  void map(Word address, Word size, Word offset, Word handle);
  void unmap(Word address, Word size);

  void setAccess(Word address, Word size, Word agent, hsa_access_permission_t permission);
  hsa_access_permission_t access(Word address, Word agent);

  // Whether there is memory behind all of the range.
  bool isMapped(Word address, Word size) const;
  // What keeps the address mapped, if it is in a reservation.
  std::shared_ptr<Mapping> keepAlive(Word address) const;

 private:
  struct Reservation {
    std::shared_ptr<Mapping> mapping;
    Word size = 0;
  };
  struct Mapped {
    Word size = 0;
    Word handle = 0;
    std::map<Word, hsa_access_permission_t> access{};
  };

  const Reservation* reservationOf(Word address, Word size) const;
  void dropIfUnused(Word handle);

  Memory& memory_;
  File file_;
  Word fileSize_ = 0;
  std::map<Word, Reservation> reservations_;
  HandleTable<Handle, HSA_STATUS_ERROR_INVALID_ALLOCATION> handles_;
  std::map<Word, Mapped> mapped_;
};

}  // namespace hsareplay::mock
