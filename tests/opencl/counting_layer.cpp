// A layer that counts the launches that succeed, apart from the agent, and says so at exit. It is also a
// sampler, whose counter goes up by 3 at each reading.
#include <atomic>
#include <cstdio>

#include "agents/include/hsareplay/agents.h"
#include "tests/opencl/opencl_headers.h"

namespace {

const cl_icd_dispatch* gNext = nullptr;
cl_icd_dispatch gTable{};
std::atomic<int> gLaunches{0};

template <class... Parameters>
cl_int launch(Parameters... arguments) {
  const cl_int status = gNext->clEnqueueNDRangeKernel(arguments...);
  if (status == CL_SUCCESS) ++gLaunches;
  return status;
}

[[gnu::destructor]] void report() {
  if (gNext != nullptr) static_cast<void>(std::fprintf(stderr, "launches: %d\n", gLaunches.load()));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader looks these names up.
cl_int clGetLayerInfo(cl_layer_info /*name*/, size_t /*size*/, void* param_value, size_t* /*sizeOut*/) {
  *static_cast<cl_layer_api_version*>(param_value) = CL_LAYER_API_VERSION_100;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint /*entries*/, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  gNext = target_dispatch;
  gTable.clEnqueueNDRangeKernel = launch;
  *num_entries_ret = sizeof gTable / sizeof(void*);
  *layer_dispatch_ret = &gTable;
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)

[[gnu::visibility("default")]] size_t hsareplay_sampler_names(const char* const** names) {
  static const char* const kNames[] = {"=ticks, \"raw\""};
  *names = kNames;
  return 1;
}

[[gnu::visibility("default")]] void hsareplay_sampler_read(uint64_t* values) {
  thread_local uint64_t ticks = 0;
  values[0] = ticks += 3;
}
