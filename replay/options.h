#pragma once

namespace hsareplay::replay {

struct ReplayOptions {
  bool checksProtocol = true;
  // Play what the runtime saw beneath the recorded tool, rather than what the program asked for.
  bool recordedTool = false;
};

}  // namespace hsareplay::replay
