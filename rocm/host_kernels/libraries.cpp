#include "rocm/host_kernels/libraries.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

#include "os/error.h"
#include "os/text/printable.h"

namespace hsareplay::inline rocm {
namespace {

// One instance of a template comes before the template, and a name before any pattern.
std::pair<int, std::ptrdiff_t> specificityOf(const std::string& pattern, const KernelName& kernel) {
  const std::string name(kernelNameOf(pattern));
  if (kernel.is(name)) return {name == kernel.bare() ? 1 : 2, 0};
  return {0, std::ranges::count_if(pattern, [](char c) { return c != '*' && c != '?'; })};
}

std::vector<HostFunction> functionsIn(void* handle, const std::string& path) {
  const auto list =
      reinterpret_cast<decltype(&hsareplay_host_kernels)>(::dlsym(handle, "hsareplay_host_kernels"));
  std::vector<HostFunction> found;
  for (const hsareplay_host_kernel* entry = list != nullptr ? list() : nullptr; entry != nullptr;
       entry = entry->next) {
    if (entry->version > HSAREPLAY_HOST_KERNELS_VERSION) {
      throw Error(
          fmt::format("the host kernels in {} need version {} of <hsareplay/host_kernels.h>, and this "
                      "hsareplay has version {}",
                      printable(path), entry->version, HSAREPLAY_HOST_KERNELS_VERSION));
    }
    if (entry->name == nullptr || entry->function == nullptr)
      throw Error(fmt::format("a host kernel in {} has no name or no function", printable(path)));
    found.push_back({path, entry->name, entry->kernels != nullptr ? entry->kernels : "", entry->function});
  }
  return found;
}

}  // namespace

bool choosesKernel(const std::string& pattern, const KernelName& kernel) {
  if (pattern.empty() || !kernel.matches(pattern)) return false;
  return !kernel.bare().starts_with(kHipKernelPrefix) || pattern.starts_with(kHipKernelPrefix);
}

void HostKernelLibraries::load(const std::string& path) {
  // Without a slash, the loader would search its own folders.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* handle = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr)
    throw Error(
        fmt::format("cannot load the host kernels in {}: {}", printable(path), printable(::dlerror())));
  if (std::ranges::count(handles_, handle) > 0) return;
  std::vector<HostFunction> found = functionsIn(handle, path);
  if (found.empty()) {
    throw Error(
        fmt::format("{} has no host kernels. Define them with HSAREPLAY_KERNEL from "
                    "<hsareplay/host_kernels.h>, and let the "
                    "library export hsareplay_host_kernels",
                    printable(path)));
  }
  std::ranges::sort(found, {}, &HostFunction::name);
  for (auto function = found.begin(); function != found.end(); ++function) {
    const auto twin = std::find_if(found.begin(), function, [&](const HostFunction& other) {
      return other.name == function->name || (!other.kernels.empty() && other.kernels == function->kernels);
    });
    if (twin == function) continue;
    const bool isName = twin->name == function->name;
    throw Error(fmt::format("{} has two host kernels {} {}", printable(path), isName ? "named" : "for",
                            inQuotes(isName ? twin->name : twin->kernels)));
  }
  handles_.push_back(handle);
  functions_.insert(functions_.end(), found.begin(), found.end());
}

const HostFunction* HostKernelLibraries::servingKernel(const KernelName& kernel) const {
  const HostFunction* best = nullptr;
  for (const HostFunction& function : functions_) {
    if (!choosesKernel(function.kernels, kernel)) continue;
    if (best == nullptr || specificityOf(function.kernels, kernel) > specificityOf(best->kernels, kernel))
      best = &function;
  }
  return best;
}

const HostFunction* HostKernelLibraries::named(std::string_view name) const {
  const auto found = std::ranges::find(functions_, name, &HostFunction::name);
  return found != functions_.end() ? &*found : nullptr;
}

}  // namespace hsareplay::inline rocm
