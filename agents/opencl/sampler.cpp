#include "agents/opencl/sampler.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "os/error.h"

namespace hsareplay::agents::opencl {
namespace {

thread_local bool tIsSampling = false;

}  // namespace

Sampler::Sampler(const std::string& path) {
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

Sampler::Values Sampler::read() const {
  Values values(names_.size());
  if (values.empty()) return values;
  tIsSampling = true;
  read_(values.data());
  tIsSampling = false;
  return values;
}

void Sampler::readSince(Values& values) const {
  const Values now = read();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = now[i] - values[i];
}

bool Sampler::isRunning() { return tIsSampling; }

}  // namespace hsareplay::agents::opencl
