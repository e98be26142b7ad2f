// A tool that makes three signals, and releases one of them.
#include <hsa/hsa.h>

#include <array>

namespace {
std::array<hsa_signal_t, 3> gSignals;
}

// NOLINTBEGIN(readability-identifier-naming): these are the names that ROCr looks for.
extern "C" [[gnu::visibility("default")]] bool OnLoad(void* /*table*/) {
  for (hsa_signal_t& signal : gSignals) {
    if (hsa_signal_create(0, 0, nullptr, &signal) != HSA_STATUS_SUCCESS) return false;
  }
  return true;
}

extern "C" [[gnu::visibility("default")]] void OnUnload() { hsa_signal_destroy(gSignals.front()); }
// NOLINTEND(readability-identifier-naming)
