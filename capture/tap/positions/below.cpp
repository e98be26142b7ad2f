// The first library in HSA_TOOLS_LIB.
#include <cstdint>

#include "capture/tap/positions/positions.h"

// NOLINTNEXTLINE(readability-identifier-naming): ROCr looks this name up.
extern "C" [[gnu::visibility("default")]] bool OnLoad(const void* table, std::uint64_t /*version*/,
                                                      std::uint64_t /*failedCount*/,
                                                      const char* const* /*failedNames*/) {
  loadCaptureAt(hsareplay::capture::Position::Below, table);
  return true;
}
