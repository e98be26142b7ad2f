// The runtime that a trace is replayed on.
#pragma once

#include "os/error.h"
#include "protocol/control.h"
#include "rocm/api/entries.h"

namespace hsareplay::replay {

struct Backend {
  // Null for a function that the runtime lacks. The loader extension is fetched after hsa_init.
  ApiEntries api;
  protocol::Control* control = nullptr;
  bool isReal = false;
};

// The library stays loaded. Throws Error.
Backend loadMock(const std::string& library);
// The installed ROCr. Its Control ignores almost every request.
Backend loadRocr();

// The machine or its runtime cannot replay the trace.
class Unsuitable : public Error {
 public:
  explicit Unsuitable(const std::string& reason) : Error("this machine cannot replay the trace: " + reason) {}
};

}  // namespace hsareplay::replay
