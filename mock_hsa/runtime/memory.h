// Allocations and locked host memory. All of it is host address space that costs nothing until it is
// written, so a trace may allocate far more than this machine has.
#pragma once

#include <memory>

#include "mock_hsa/runtime/topology.h"
#include "os/address_ranges.h"
#include "os/file.h"
#include "rocm/rows.h"

namespace hsareplay::mock {

struct Allocation {
  struct Notifier {
    void* address;
    hsa_amd_deallocation_callback_t callback;
    void* data;
  };

  enum class Import : std::uint8_t { No, ByHandle, ByDescriptor };

  // Set once the memory is exported or imported. It has to outlive the mapping, which refers to it too.
  std::shared_ptr<SharedBuffer> shared;
  Import import = Import::No;
  Word attachedSize = 0;  // What the importer asked for. It gets the whole buffer all the same.
  Mapping mapping;
  bool locked = false;  // The memory is the program's, and the mapping only reserves the GPU's addresses.
  Word start = 0;
  Word agentStart = 0;
  Word size = 0;
  const Part* memory = nullptr;
  bool fineGrained = false;  // Fine-grained even if its pool is not.
  bool executable = false;
  const Part* owner = nullptr;
  std::vector<Word> agents;  // The agents that have been given access.
  Word userData = 0;
  std::vector<Notifier> notifiers;

  bool contains(Word address, Word bytes = 1) const { return liesWithin(address, bytes, start, size); }
  Word reportedSize() const { return attachedSize != 0 ? attachedSize : size; }
};

class Memory {
 public:
  explicit Memory(const Topology& topology) : topology_(topology) {}

  Allocation& allocate(const Part& memory, Word size);
  // From now on, a page that belongs to nothing follows each allocation.
  void leaveGaps() { gap_ = kPageBytes; }
  // Pending copies keep the memory mapped, and the caller calls its notifiers.
  std::shared_ptr<Allocation> free(Word address);

  // An import is charged to no agent. The pool is null if this process does not have its agent.
  Allocation& import(std::shared_ptr<SharedBuffer> buffer, Allocation::Import how, const Part* pool);
  // False unless an import starts at the address.
  bool dropImport(Word address);
  void listShared(std::vector<protocol::HangSnapshot::Shared>& list) const;

  // Returns the GPU's address for the range. Without SVM it differs from the host's, which HIP 5 relies on.
  Word lock(Word address, Word size, const Part* pool, std::vector<Word> agents);
  void unlock(Word address);

  // The allocation or, failing that, the locked range that holds the address. Null if there is none.
  std::shared_ptr<Allocation> find(Word address) const;
  std::shared_ptr<Allocation> findAllocation(Word address) const;
  // As findAllocation, but the rest of the last page counts too.
  std::shared_ptr<Allocation> findByPage(Word address) const;

  // The host's address for one that a GPU may be given.
  Word toHost(Word address) const;

  // Counts the bytes against the agent's capacity, which all its pools share.
  void charge(const Part& memory, Word size);
  void refund(const Part& memory, Word size);
  Word usedBy(const Part& agent) const;

 private:
  std::shared_ptr<Allocation> lockAtAgentAddress(Word address) const;

  const Topology& topology_;
  std::map<Word, std::shared_ptr<Allocation>> allocations_;
  std::multimap<Word, std::shared_ptr<Allocation>> locks_;
  std::map<Word, std::shared_ptr<Allocation>> locksByAgentAddress_;
  Word longestLock_ = 0;
  Word gap_ = 0;
  std::map<const Part*, Word> used_;
};

// Whether all of the range is mapped in this process.
bool isMapped(Word address, Word size = 1);

// These two leave a page alone if it already holds the right bytes, so that copying or clearing memory which
// was never written commits no physical pages.
void moveBytes(Word destination, Word source, Word size);
void fillWords(Word destination, std::uint32_t value, Word count);

// A copy of rows of bytes between host addresses. A linear copy is one row.
struct Transfer {
  struct Side : Rows {
    std::shared_ptr<const void> keepAlive{};  // The program may free the memory too early.
  };

  void run() const;

  Side to;
  Side from;
  Extent extent;
};

// Repeats the pattern along each row.
void fillRows(const Rows& to, const Extent& extent, Bytes pattern);

}  // namespace hsareplay::mock
