// A client of rocprofiler-sdk that counts the kernels which have ended, and their work-items.
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>

#include <atomic>
#include <cstdlib>
#include <fstream>

namespace {

std::atomic<uint64_t> gKernels{0};
std::atomic<uint64_t> gWorkItems{0};

void onKernelEnded(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t* /*user*/,
                   void* /*data*/) {
  const auto& grid = static_cast<rocprofiler_callback_tracing_kernel_dispatch_data_t*>(record.payload)
                         ->dispatch_info.grid_size;
  gWorkItems += uint64_t{grid.x} * grid.y * grid.z;
  ++gKernels;
}

int initialize(rocprofiler_client_finalize_t /*finalizeEarly*/, void* /*data*/) {
  rocprofiler_context_id_t context{};
  const rocprofiler_tracing_operation_t operation = ROCPROFILER_KERNEL_DISPATCH_COMPLETE;
  const bool hasStarted = rocprofiler_create_context(&context) == ROCPROFILER_STATUS_SUCCESS &&
                          rocprofiler_configure_callback_tracing_service(
                              context, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, &operation, 1,
                              onKernelEnded, nullptr) == ROCPROFILER_STATUS_SUCCESS &&
                          rocprofiler_start_context(context) == ROCPROFILER_STATUS_SUCCESS;
  return hasStarted ? 0 : -1;
}

void finalize(void* /*data*/) {
  if (const char* path = std::getenv("DISPATCH_COUNTER_OUTPUT"))
    std::ofstream(path) << gKernels << " kernels with " << gWorkItems << " work-items\n";
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): other libraries look these names up.
extern "C" rocprofiler_tool_configure_result_t* rocprofiler_configure(uint32_t /*version*/,
                                                                      const char* /*versionText*/,
                                                                      uint32_t /*priority*/,
                                                                      rocprofiler_client_id_t* id) {
  id->name = "dispatch_counter";
  static rocprofiler_tool_configure_result_t result{sizeof result, initialize, finalize, nullptr};
  return &result;
}

// For the tests.
extern "C" [[gnu::visibility("default")]] uint64_t dispatch_counter_work_items() { return gWorkItems; }
// NOLINTEND(readability-identifier-naming)
