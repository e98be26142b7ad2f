// The waves of one running kernel. No instruction has run, so they hold what the hardware starts a wave with,
// and zeroes, unless the scenario says otherwise.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "mock_hsa/ports/debug_port.h"
#include "rocm/code/disassembler.h"
#include "rocm/dbgapi/registers.h"

namespace hsareplay::mock {

class KernelWaves {
 public:
  struct Place {
    std::array<std::uint32_t, 3> group{};
    std::uint32_t numberInGroup = 0;
    std::array<Word, 3> extent{};  // Of its group, which may be a partial one.
  };

  // Without a disassembler, every wave is at the kernel's entry.
  KernelWaves(RunningKernel kernel, const Disassembler* disassembler);

  // The first groups of the grid, as far as the GPU has room for them.
  const std::vector<Place>& places() const { return places_; }
  Word lanes() const { return kernel.resources.waveSize; }

  // At an instruction that fits the reasons, if the kernel has one.
  Word pcFor(Word stopReasons) const;
  Word pcAfter(Word pc) const;

  bool has(const WaveRegister& which) const;
  Buffer read(const Place& wave, Word pc, const WaveRegister& which) const;
  Word execOf(const Place& wave) const;
  Buffer lds() const;

  RunningKernel kernel;

 private:
  void placeWaves();
  std::vector<std::uint32_t> firstScalars(const Place& wave) const;
  Word workItemIds(const Place& wave, Word lane, unsigned vgpr) const;
  Word descriptorField(std::size_t offset) const {
    return elementOf(kernel.descriptor, Type::U32, offset / 4);
  }

  const Processor processor_;
  const DispatchSizes sizes_;
  std::vector<Place> places_;
  std::vector<std::pair<Word, std::string>> instructions_;
};

}  // namespace hsareplay::mock
