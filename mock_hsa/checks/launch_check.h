// Looks at a launch's arguments when it is submitted: reports the pointers that a GPU must not follow, and
// lists the accesses that are declared.
#pragma once

#include "mock_hsa/checks/kernel_pointers.h"
#include "mock_hsa/checks/race_check.h"
#include "mock_hsa/runtime/runtime.h"

namespace hsareplay::mock {

class LaunchCheck {
 public:
  // Whether memory that has gone back to one of HIP's pools counts as freed. A graph allocates and frees such
  // memory each time it runs, with no call to show it.
  enum class Pools : std::uint8_t { AreSeen, AreUnseen };

  LaunchCheck(Runtime& runtime, CheckedBuffers& buffers, Findings& findings);

  CheckedWork check(const Symbol& kernel, const AqlPacket& dispatch, const CallSite& site, Pools pools);

  // HIP locks pageable memory in order to copy it, and may keep it locked for a while.
  std::set<Word> locksForCopies;

 private:
  const protocol::KernelRule* ruleOfNextLaunch(const std::string& symbol);
  void noteUselessDeclarations(const protocol::KernelRule& rule, const Operation& launch,
                               const std::set<std::size_t>& candidates);
  bool isStillFreed(const CheckedBuffer& buffer, Word address, Pools pools) const;
  bool isPageable(Word address) const;
  void checkPointer(const ArgumentWord& word, const CheckedBuffer* buffer, const Operation& launch,
                    Pools pools);

  Runtime& runtime_;
  const protocol::Checks checks_ = runtime_.context.script().checks;
  CheckedBuffers& buffers_;
  Findings& findings_;
  bool reachesPageableMemory_ = false;
  std::map<std::string, Word> launches_;  // By symbol.
  std::set<const protocol::KernelRule*> examinedRules_;
};

}  // namespace hsareplay::mock
