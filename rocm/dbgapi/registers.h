// The registers that a wave can have, on any of the architectures.
#pragma once

#include <span>
#include <string>

#include "os/types.h"

namespace hsareplay::inline rocm {

inline constexpr std::string_view kRegisterClasses[] = {"scalar", "vector", "trap", "system", "general"};

struct WaveRegister {
  enum class File : std::uint8_t { Vector, Accumulation, Scalar, Special };

  std::string name;
  std::string type;
  File file = File::Special;
  unsigned number = 0;  // In its file.
  unsigned bytes = 4;
  unsigned waveSize = 0;  // Of the waves that have it; 0 for all.
  unsigned classes = 0;   // A bit for each of kRegisterClasses.

  bool hasLanes() const { return file == File::Vector || file == File::Accumulation; }
};

// In the order in which a wave lists them.
std::span<const WaveRegister> waveRegisters();

}  // namespace hsareplay::inline rocm
