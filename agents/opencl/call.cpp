#include "agents/opencl/call.h"

namespace hsareplay::agents::opencl {

void Call::askForOutcome() {
  for (std::size_t i = 0; i < kMostParameters; ++i) {
    const Kind kind = function.kinds[i];
    if (kind == Kind::StatusOut && given[i] == 0) passed[i] = toArgument(&status_);
    // With neither an output nor a place for its size, some functions have to fail.
    if (given[i] == 0) continue;
    if (kind == Kind::HandlesOut && given[i + 1] == 0) passed[i + 1] = toArgument(&count_);
    if (kind == Kind::InfoOut && given[i + 1] == 0) passed[i + 1] = toArgument(&size_);
    if (kind == Kind::EventOut && function.kinds[i - 1] == Kind::Handles && given[i - 1] != 0 &&
        (given[i] - given[i - 1]) / sizeof(cl_event) < given[i - 2]) {
      eventPlace_ = as<const Word*>(given[i]);
      overwritten_ = *eventPlace_;
    }
  }
}

void Call::askForEvent() {
  const std::size_t index = function.indexOf(Kind::EventOut);
  // clEnqueueMarker has to fail without one.
  if (given[index] == 0 && function.slot != HSAREPLAY_CL_SLOT(clEnqueueMarker))
    passed[index] = toArgument(&event_);
}

cl_int Call::status() const {
  if (function.result == Kind::Status) return as<cl_int>(result);
  const std::size_t index = function.indexOf(Kind::StatusOut);
  return index != Function::kAbsent && passed[index] != 0 ? *as<cl_int*>(passed[index]) : CL_SUCCESS;
}

}  // namespace hsareplay::agents::opencl
