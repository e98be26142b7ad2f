// Compares each access with the earlier ones of its buffer.
#pragma once

#include "mock_hsa/checks/checked_buffers.h"
#include "mock_hsa/checks/findings.h"

namespace hsareplay::mock {

// A piece of work, with its buffers as they were when it was submitted.
struct CheckedWork {
  struct Use {
    CheckedBuffers::Pointer buffer;
    MemoryAccess access;
  };

  Operation operation;
  std::vector<Use> uses{};
  bool usesUnknownMemory = false;  // Such as pageable memory, or HIP's staging buffer for it.
};

class RaceCheck {
 public:
  RaceCheck(const protocol::Checks& checks, HappensBefore& relation, Findings& findings)
      : checks_(checks), relation_(relation), findings_(findings) {}

  // The work starts after `order`, to which it is added.
  void start(CheckedWork work, WorkOrder& order);

 private:
  void report(const CheckedBuffer& buffer, const MemoryAccess& earlier, const MemoryAccess& later);

  const protocol::Checks checks_;
  HappensBefore& relation_;
  Findings& findings_;
};

}  // namespace hsareplay::mock
