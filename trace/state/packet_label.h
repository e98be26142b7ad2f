#pragma once

#include "trace/format/event.h"

namespace hsareplay::trace {

// Whose a packet in a hardware ring is, when handlers have written it.
struct PacketLabel {
  Word index = 0;
  std::uint32_t part = 0;
  Origin origin = Origin::Program;
  bool rewritten = false;
  Word originalCompletion = 0;
};

}  // namespace hsareplay::trace
