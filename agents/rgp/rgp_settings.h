// What the RGP agent asks for, in the tool's place.
#pragma once

#include <optional>
#include <vector>

#include "mock_hsa/pal/pal_faults.h"

namespace hsareplay::agents {

struct RgpSettings {
  // Dispatches, from 1, with both ends included.
  struct Window {
    Word first = 1;
    std::optional<Word> last{};
  };

  // For each option that starts with --rgp-. Throws Error.
  void apply(std::string_view option, std::string_view value);

  std::vector<Window> windows;  // In order. None stands for one from the first dispatch on.
  Word queue = 0;               // From 1; 0 for all.
  Nanoseconds idle = 10'000'000'000;
  pal::TraceParameters parameters;
  std::vector<pal::PalFault> troubles;
};

}  // namespace hsareplay::agents
