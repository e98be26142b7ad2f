// A user's library of counters, as hsareplay/agents.h describes it.
#pragma once

#include <string>
#include <vector>

#include "agents/include/hsareplay/agents.h"

namespace hsareplay::agents::opencl {

class Sampler {
 public:
  using Values = std::vector<std::uint64_t>;

  // With an empty path it has no counters. Throws Error.
  explicit Sampler(const std::string& path);

  const std::vector<std::string>& names() const { return names_; }
  Values read() const;
  // Replaces an earlier reading with what has been counted since.
  void readSince(Values& values) const;

  // Whether this thread is in the library, whose own OpenCL calls are not the program's.
  static bool isRunning();

 private:
  std::vector<std::string> names_;
  decltype(&hsareplay_sampler_read) read_ = nullptr;
};

}  // namespace hsareplay::agents::opencl
