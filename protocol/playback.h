// Which recordings a live process plays back.
#pragma once

#include <algorithm>
#include <string_view>

#include "protocol/launch.h"

namespace hsareplay::protocol {

// Those of the process's rank, or else those of its program, or else all. They keep the launch's order.
inline std::vector<const Launch::Recording*> recordingsFor(const Launch& launch, const Rank& rank,
                                                           std::string_view program) {
  std::vector<const Launch::Recording*> found;
  const auto take = [&](const auto& suits) {
    if (!found.empty()) return;
    for (const Launch::Recording& recording : launch.playback) {
      if (suits(recording)) found.push_back(&recording);
    }
  };
  take([&](const Launch::Recording& one) { return rank.number && one.rank.number == rank.number; });
  take([&](const Launch::Recording& one) { return one.program == program; });
  take([](const Launch::Recording&) { return true; });
  return found;
}

}  // namespace hsareplay::protocol
