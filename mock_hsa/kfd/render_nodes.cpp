// The calls of libdrm with which a profiler asks a GPU for its name. Those for any other device go on to
// libdrm.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <functional>
#include <string>

#include "mock_hsa/kfd/driver_files.h"

namespace hsareplay::mock {
namespace {

// A device's handle is its place here, which is never freed: its name must stay valid.
constinit std::array<RenderNode, 256> gDevices{};
constinit std::atomic<std::size_t> gDeviceCount = 0;

bool isOurDevice(const RenderNode* device) {
  return std::less_equal{}(gDevices.data(), device) && std::less_equal{}(device, &gDevices.back());
}

// libdrm may have come in with RTLD_LOCAL.
template <class Function>
Function* inLibdrm(const char* name) {
  void* library = ::dlopen("libdrm_amdgpu.so.1", RTLD_LAZY);
  return reinterpret_cast<Function*>(library != nullptr ? ::dlsym(library, name) : nullptr);
}

template <class Result, class... Parameters>
Result passToLibdrm(const char* name, Result ifMissing, Parameters... parameters) {
  auto* function = inLibdrm<Result(Parameters...)>(name);
  return function != nullptr ? function(parameters...) : ifMissing;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these have libdrm's names.
#pragma GCC visibility push(default)
extern "C" {

int drmOpenRender(int minor) {
  char path[PATH_MAX];
  if (!findDriverFile(kRenderFolder, ('/' + std::to_string(minor)).c_str(), path))
    return passToLibdrm(__func__, -ENODEV, minor);
  const int file = ::open(path, O_RDONLY | O_CLOEXEC);
  return file >= 0 ? file : -ENODEV;
}

int amdgpu_device_initialize(int file, std::uint32_t* major, std::uint32_t* minor, RenderNode** device) {
  RenderNode node{.magic = 0};
  // Reading a real device would block.
  if (::lseek(file, 0, SEEK_END) != sizeof node || ::pread(file, &node, sizeof node, 0) != sizeof node ||
      node.magic != RenderNode::kMagic)
    return passToLibdrm(__func__, -ENODEV, file, major, minor, device);
  *major = 3;
  *minor = 59;
  *device = &(gDevices.at(gDeviceCount++ % gDevices.size()) = node);
  return 0;
}

int amdgpu_device_deinitialize(RenderNode* device) {
  return isOurDevice(device) ? 0 : passToLibdrm(__func__, -ENODEV, device);
}

const char* amdgpu_get_marketing_name(RenderNode* device) {
  return isOurDevice(device) ? device->productName : passToLibdrm<const char*>(__func__, nullptr, device);
}

// amdgpu_gpu_info has 416 bytes, and begins with the chip's id, two revisions and the family.
int amdgpu_query_gpu_info(RenderNode* device, void* info) {
  if (!isOurDevice(device)) return passToLibdrm(__func__, -ENODEV, device, info);
  const std::array<std::uint32_t, 104> known{device->chip, 0, 0, device->family};
  std::memcpy(info, known.data(), sizeof known);
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace hsareplay::mock
