// What kernels do. HIP's own copy, fill, write and wait take effect. Another kernel does what the host
// function from SIMKFD_HOST_KERNELS does, or else nothing.
#include <cstring>
#include <sstream>

#include "code_objects.h"
#include "os/error.h"
#include "rocm/hip/blit_kernels.h"
#include "rocm/host_kernels/libraries.h"
#include "simkfd.h"

namespace simkfd {
namespace {

using namespace hsareplay;

class Gpu final : public HostKernelDevice {
  std::span<uint8_t> memoryAt(Word address) override { return viewFrom(address); }
  Word deviceAddressOf(const void* pointer) override { return addressOfView(pointer); }
  std::vector<Variable> variablesBeside(Word kernelObject) override {
    return simkfd::variablesBeside(kernelObject);
  }
  [[noreturn]] void reject(const std::string& message) override { fatal("%s", message.c_str()); }
};

const HostKernelLibraries& hostKernels() {
  static const auto& instance = *[] {
    auto* libraries = new HostKernelLibraries;
    const char* list = getenv("SIMKFD_HOST_KERNELS");
    std::istringstream paths(list != nullptr ? list : "");
    try {
      for (std::string path; std::getline(paths, path, ':');) {
        if (!path.empty()) libraries->load(path);
      }
    } catch (const Error& error) {
      fatal("%s", error.what());
    }
    return libraries;
  }();
  return instance;
}

KernelBody hostKernelBody(const HostFunction& function, const LoadedKernel& kernel, const AqlPacket& dispatch,
                          unsigned gpu) {
  static Gpu device;
  static auto& launches = *new std::map<std::string, uint64_t>;
  const auto launch = std::make_shared<HostLaunch>(device, function.name, kernel.code, dispatch,
                                                   ++launches[kernel.code.symbol], gpu);
  return [launch, &function] {
    const HostLaunch::Outcome outcome = launch->call(function.function);
    if (outcome.kind == HostLaunch::Outcome::Fault) throw PageFault{outcome.address};
    return outcome.kind == HostLaunch::Outcome::Done    ? KernelState::Done
           : outcome.kind == HostLaunch::Outcome::Again ? KernelState::Waiting
                                                        : KernelState::Endless;
  };
}

// A range may run through several mappings, as virtual memory makes them.
std::span<uint8_t> pieceAt(uint64_t address, uint64_t bytes) {
  const std::span view = viewFrom(address);
  if (view.empty()) throw PageFault{address};
  return view.first(std::min<uint64_t>(view.size(), bytes));
}

void copyRow(uint64_t to, uint64_t from, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes;) {
    const std::span source = pieceAt(from + done, bytes - done);
    const std::span destination = pieceAt(to + done, source.size());
    memmove(destination.data(), source.data(), destination.size());
    done += destination.size();
  }
}

void fillRow(uint64_t to, const Buffer& patterns, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes;) {
    const uint64_t phase = done % patterns.size();
    const std::span destination = pieceAt(to + done, std::min(bytes - done, patterns.size() - phase));
    memcpy(destination.data(), &patterns[phase], destination.size());
    done += destination.size();
  }
}

// The pattern, repeated to about a page.
Buffer patternsOf(const Blit& fill) {
  const Bytes pattern = pieceAt(fill.pattern, fill.patternBytes);
  Buffer patterns;
  while (patterns.size() < kPageBytes) patterns.insert(patterns.end(), pattern.begin(), pattern.end());
  return patterns;
}

void copyOrFill(const Blit& blit) {
  const bool isFill = blit.kind == Blit::Kind::Fill;
  if (blit.extent.empty() || (isFill && blit.patternBytes == 0)) return;
  const Buffer patterns = isFill ? patternsOf(blit) : Buffer{};
  for (uint64_t z = 0; z < blit.extent.slices; ++z) {
    for (uint64_t y = 0; y < blit.extent.rows; ++y) {
      if (isFill) {
        fillRow(blit.to.row(y, z), patterns, blit.extent.rowBytes);
      } else {
        copyRow(blit.to.row(y, z), blit.from.row(y, z), blit.extent.rowBytes);
      }
    }
  }
}

KernelBody hipKernelBody(const LoadedKernel& kernel, const AqlPacket& dispatch) {
  const uint64_t kernarg = dispatch.words[AqlPacket::kKernarg];
  if (kernel.code.symbol == "__amd_rocclr_streamOpsWait")
    return [kernarg] { return hasStreamValue(kernarg) ? KernelState::Done : KernelState::Waiting; };
  if (kernel.code.symbol == "__amd_rocclr_streamOpsWrite") {
    return [kernarg] {
      writeStreamValue(kernarg);
      return KernelState::Done;
    };
  }
  // The kernels that a replay makes up have HIP's names, but no arguments in their metadata.
  const std::optional<Blit> blit =
      kernel.code.metadata ? blitOf(*kernel.code.metadata, dispatch, viewFrom(kernarg)) : std::nullopt;
  if (!blit || (blit->kind != Blit::Kind::Copy && blit->kind != Blit::Kind::Fill)) return {};
  return [blit = *blit] {
    copyOrFill(blit);
    return KernelState::Done;
  };
}

}  // namespace

void loadHostKernels() { hostKernels(); }

KernelBody bodyOf(const void* packet, unsigned gpu) {
  AqlPacket dispatch;
  memcpy(dispatch.words.data(), packet, sizeof dispatch.words);
  const std::shared_ptr<const LoadedKernel> kernel = kernelAt(dispatch.words[AqlPacket::kKernelObject]);
  if (!kernel) return {};
  if (const HostFunction* function = hostKernels().servingKernel(kernel->name))
    return hostKernelBody(*function, *kernel, dispatch, gpu);
  return hipKernelBody(*kernel, dispatch);
}

}  // namespace simkfd
