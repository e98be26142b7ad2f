// An HSA tool that the user already had in HSA_TOOLS_LIB. It counts the signals that are created, with the
// help of a signal of its own, and prints the count when it is unloaded.
#include <hsa/hsa_api_trace.h>

#include <cstdio>

namespace {

decltype(hsa_signal_create)* nextCreate;
hsa_signal_t count;

hsa_status_t create(hsa_signal_value_t value, uint32_t consumerCount, const hsa_agent_t* consumers,
                    hsa_signal_t* signal) {
  hsa_signal_add_relaxed(count, 1);
  return nextCreate(value, consumerCount, consumers, signal);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): ROCr looks these names up.
extern "C" [[gnu::visibility("default")]] bool OnLoad(HsaApiTable* table, uint64_t /*version*/,
                                                      uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  nextCreate = table->core_->hsa_signal_create_fn;
  table->core_->hsa_signal_create_fn = create;
  return nextCreate(0, 0, nullptr, &count) == HSA_STATUS_SUCCESS;
}

extern "C" [[gnu::visibility("default")]] void OnUnload() {
  printf("the tool saw %ld signals\n", hsa_signal_load_relaxed(count));
}
// NOLINTEND(readability-identifier-naming)
