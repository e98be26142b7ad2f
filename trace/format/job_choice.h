// What --rank and --run pick from a job's folder.
#pragma once

#include <cstdint>
#include <optional>

namespace hsareplay::trace {

struct JobChoice {
  std::optional<std::uint32_t> rank{};
  std::optional<std::uint32_t> run{};  // From 1, the earliest. The default is the latest.
  bool takesAllRuns = false;
};

}  // namespace hsareplay::trace
