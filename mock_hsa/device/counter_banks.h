// Each GPU's performance counters. As on hardware, they count every kernel that ends between a start and a
// stop packet, whichever queue it is on.
#pragma once

#include "mock_hsa/code/reachable_memory.h"
#include "mock_hsa/device/counter_packets.h"

namespace hsareplay::mock {

class CounterBanks {
 public:
  CounterBanks(const Loader& loader, ReachableMemory reachable)
      : loader_(loader), reachable_(std::move(reachable)) {}

  // For every packet that completes. Throws Unreachable for a buffer that a GPU could not get at.
  void apply(Word agent, const AqlPacket& packet, const GivenCounters& given);

 private:
  struct Counter {
    CounterCommands::Select select;
    std::string name;
    Word total = 0;  // Of all the block's instances and samples, which share it evenly.
  };
  struct Bank {
    bool counts = false;
    std::vector<Counter> counters;
    GivenCounters given;
  };

  using Selects = std::span<const CounterCommands::Select>;

  Selects selectsAt(Word commands, Word count) const;
  void count(Bank& bank, const Part& agent, const AqlPacket& dispatch) const;
  void read(const Bank& bank, Selects selects, Word output) const;

  const Loader& loader_;
  ReachableMemory reachable_;
  std::map<Word, Bank> banks_;
};

}  // namespace hsareplay::mock
