// The two ways in: as a layer of the OpenCL loader, and as an agent of AMD's runtime. If a process takes
// both, the first one counts, so that no call is listed twice.
#include <algorithm>
#include <array>
#include <cstring>

#include "agents/opencl/opencl_agent.h"

namespace hsareplay::agents::opencl {
namespace {

// What AMD's runtime hands to the libraries in CL_AGENT.
struct LegacyHost {
  std::array<void*, 7> unused;
  cl_int (*getTable)(LegacyHost* host, void* table, std::size_t bytes);
  cl_int (*setTable)(LegacyHost* host, const void* table, std::size_t bytes);
};

// It copies as many bytes as it is told to, so only as far as OpenCL 2.1, whose entries all releases have.
constexpr std::size_t kLegacyBytes = 145 * sizeof(void*);

Agent* gInstalledAgent = nullptr;
Table gWrappers{};

void install(const Table& next) {
  gInstalledAgent = launchOpenClAgent(next);
  gWrappers = wrap(next);
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): loaders and runtimes look these names up.
extern "C" {

cl_int clGetLayerInfo(cl_layer_info param_name, std::size_t param_value_size, void* param_value,
                      std::size_t* param_value_size_ret) {
  static constexpr cl_layer_api_version kVersion = CL_LAYER_API_VERSION_100;
  static constexpr char kName[] = "hsareplay OpenCL trace";
  if (param_name != CL_LAYER_API_VERSION && param_name != CL_LAYER_NAME) return CL_INVALID_VALUE;
  const bool isName = param_name == CL_LAYER_NAME;
  const std::size_t size = isName ? sizeof kName : sizeof kVersion;
  if (param_value != nullptr && param_value_size < size) return CL_INVALID_VALUE;
  if (param_value != nullptr)
    std::memcpy(param_value, isName ? static_cast<const void*>(kName) : &kVersion, size);
  if (param_value_size_ret != nullptr) *param_value_size_ret = size;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  if (num_entries == 0 || target_dispatch == nullptr || num_entries_ret == nullptr ||
      layer_dispatch_ret == nullptr)
    return CL_INVALID_VALUE;
  if (gInstalledAgent != nullptr) return CL_INVALID_OPERATION;
  *num_entries_ret = std::min<cl_uint>(num_entries, kSlots);
  Table next{};
  std::memcpy(static_cast<void*>(next.data()), target_dispatch, *num_entries_ret * sizeof(void*));
  install(next);
  *layer_dispatch_ret = reinterpret_cast<const cl_icd_dispatch*>(gWrappers.data());
  return CL_SUCCESS;
}

cl_int clAgent_OnLoad(void* agent) {
  auto* host = static_cast<LegacyHost*>(agent);
  if (host == nullptr) return CL_INVALID_VALUE;
  if (gInstalledAgent != nullptr) return CL_SUCCESS;
  Table next{};
  if (const cl_int status = host->getTable(host, static_cast<void*>(next.data()), kLegacyBytes);
      status != CL_SUCCESS)
    return status;
  install(next);
  return host->setTable(host, static_cast<const void*>(gWrappers.data()), kLegacyBytes);
}

void clAgent_OnUnload(void* /*agent*/) {
  try {
    if (gInstalledAgent != nullptr && !gInstalledAgent->isAbandoned()) gInstalledAgent->finish();
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

// The names that ROCclr looks for.
cl_int vdiAgent_OnLoad(void* agent) { return clAgent_OnLoad(agent); }
void vdiAgent_OnUnload(void* agent) { clAgent_OnUnload(agent); }
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop

}  // namespace hsareplay::agents::opencl
