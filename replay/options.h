#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hsareplay::replay {

struct ReplayOptions {
  bool checksProtocol = true;
  // Play what the runtime saw beneath the recorded tool, rather than what the program asked for.
  bool recordedTool = false;
  // Run the recorded code with the recorded arguments and data, and compare what comes back.
  bool recordedKernels = false;
  // Fold runs of launches into single steps. Export needs each call, and turns this off.
  bool foldsBursts = true;
  // A fault or a scenario changes what the device does, so a value that fails to come is not supplied.
  bool altersDevice = false;
  // The paths of the run file's two shared files.
  std::string sharedBuffers{};
  std::string jobBoard{};
  // On a real runtime: so many nanoseconds without a step are a hang.
  std::uint64_t patience = 10'000'000'000;
  // The traces that are replayed together, and this one's place among them. Empty for one that is alone.
  std::vector<std::string> peers{};
  std::size_t process = 0;
};

}  // namespace hsareplay::replay
