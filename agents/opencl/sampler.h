// A user's library of counters, as hsareplay/agents.h describes it.
#pragma once

#include <dlfcn.h>
#include <fmt/core.h>

#include <string>
#include <vector>

#include "agents/include/hsareplay/agents.h"
#include "os/error.h"

namespace hsareplay::agents::opencl {

class Sampler {
 public:
  using Values = std::vector<std::uint64_t>;

  // With an empty path it has no counters. Throws Error.
  explicit Sampler(const std::string& path) {
    if (path.empty()) return;
    void* library = ::dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr) throw Error(fmt::format("cannot load the sampler: {}", ::dlerror()));
    const auto entry = [&](const char* name) {
      void* found = ::dlsym(library, name);
      if (found == nullptr) throw Error(fmt::format("the sampler {} has no function {}", path, name));
      return found;
    };
    const auto list = reinterpret_cast<decltype(&hsareplay_sampler_names)>(entry("hsareplay_sampler_names"));
    read_ = reinterpret_cast<decltype(read_)>(entry("hsareplay_sampler_read"));

    const char* const* names = nullptr;
    const std::size_t count = list(&names);
    if (count == 0 || names == nullptr) throw Error(fmt::format("the sampler {} names no counters", path));
    for (std::size_t i = 0; i < count; ++i) {
      if (names[i] == nullptr) throw Error(fmt::format("the sampler {} has no name for counter {}", path, i));
      names_.emplace_back(names[i]);
    }
  }

  const std::vector<std::string>& names() const { return names_; }

  Values read() const {
    Values values(names_.size());
    if (values.empty()) return values;
    tIsSampling = true;
    read_(values.data());
    tIsSampling = false;
    return values;
  }

  // Replaces an earlier reading with what has been counted since.
  void readSince(Values& values) const {
    const Values now = read();
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = now[i] - values[i];
  }

  // Whether this thread is in the library, whose own OpenCL calls are not the program's.
  static bool isRunning() { return tIsSampling; }

 private:
  static inline thread_local bool tIsSampling = false;

  std::vector<std::string> names_;
  decltype(&hsareplay_sampler_read) read_ = nullptr;
};

}  // namespace hsareplay::agents::opencl
