// The runtime that a trace is replayed on.
#pragma once

#include "mock_hsa/control.h"
#include "trace/api_entries.h"

namespace hsareplay::replay {

struct Backend {
  // Null for a function that the runtime lacks. The loader extension is fetched after hsa_init.
  trace::ApiEntries api;
  mock::Control* control = nullptr;
};

// The library stays loaded. Throws Error.
Backend loadMock(const std::string& library);

}  // namespace hsareplay::replay
