// An HSA tool that measures every kernel.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kernel_timer {

struct Record {
  std::string name;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// A kernel is here by the time that its own completion signal drops.
[[gnu::visibility("default")]] std::vector<Record> records();

}  // namespace kernel_timer
