// One call on its way through the agent.
#pragma once

#include "agents/opencl/functions.h"

namespace hsareplay::agents::opencl {

class Call {
 public:
  Call(const Function& function, const Args& args) : function(function), given(args), passed(args) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Where the program passes null, asks for the status, and for how much of an output is filled.
  void askForOutcome();
  // Where the program passes null, asks for the enqueued command's event.
  void askForEvent();

  // The following are valid after the call.
  cl_int status() const;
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
