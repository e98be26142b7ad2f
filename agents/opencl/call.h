// One call on its way through the agent.
#pragma once

#include "agents/opencl/functions.h"
#include "agents/opencl/program_memory.h"

namespace hsareplay::agents::opencl {

class Call {
 public:
  Call(const Function& function, const Args& args) : function(function), given(args), passed(args) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Where the program passes null, asks for the status, and for how much of an output is filled.
  void askForOutcome() {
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
        overwritten_ = valueAt<Word>(given[i]).value_or(0);
      }
    }
  }

  // Where the program passes null, asks for the enqueued command's event.
  void askForEvent() {
    const std::size_t index = function.indexOf(Kind::EventOut);
    // clEnqueueMarker has to fail without one.
    if (given[index] == 0 && function.slot != HSAREPLAY_CL_SLOT(clEnqueueMarker))
      passed[index] = toArgument(&event_);
  }

  // The following are valid after the call.

  cl_int status() const {
    if (function.result == Kind::Status) return as<cl_int>(result);
    const std::size_t index = function.indexOf(Kind::StatusOut);
    return index != Function::kAbsent && passed[index] != 0 ? *as<cl_int*>(passed[index]) : CL_SUCCESS;
  }

  bool succeeded() const { return status() == CL_SUCCESS; }
  cl_event event() const { return *as<cl_event*>(passed[function.indexOf(Kind::EventOut)]); }
  bool hasOwnEvent() const { return event_ != nullptr; }
  // An element of a list of handles, as it was before the call.
  Word handleAt(const Word* element) const { return element == eventPlace_ ? overwritten_ : *element; }

  const Function& function;
  const Args given;  // By the program.
  Args passed;       // To the runtime.
  Word result = 0;
  Nanoseconds start = 0;
  Nanoseconds end = 0;

 private:
  cl_int status_ = CL_SUCCESS;
  cl_uint count_ = 0;
  std::size_t size_ = 0;
  cl_event event_ = nullptr;
  // A chain of commands often has one variable for the event to wait for and the new one.
  const Word* eventPlace_ = nullptr;
  Word overwritten_ = 0;
};

}  // namespace hsareplay::agents::opencl
