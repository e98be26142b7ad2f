#pragma once

namespace hsareplay::replay {

struct ReplayOptions {
  bool checksProtocol = true;
};

}  // namespace hsareplay::replay
