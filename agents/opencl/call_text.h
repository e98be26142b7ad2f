// A call's arguments and result as .atp has them: values without names, and what a pointer leads to in
// brackets. A call may have failed because of a wrong count or size, so then nothing is read that goes by
// one.
#pragma once

#include <string>

#include "agents/base/ids.h"
#include "agents/opencl/call.h"

namespace hsareplay::agents::opencl {

// The names of OpenCL's constants. A value that the headers do not have stays a number.
std::string statusName(cl_int status);
// Of a query, a property, a command type and the like, which share one range of numbers.
std::string constantName(Word value);

class CallText {
 public:
  explicit CallText(Ids& ids) : ids_(ids) {}

  // Takes note of the objects that the call made.
  void observe(const Call& call);

  std::string result(const Call& call) { return value(call.function.result, call.result); }
  std::string arguments(const Call& call);
  std::string address(Word pointer);

 private:
  std::string value(Kind kind, Word word);
  // These two are empty if there is only the address to show.
  std::string input(const Call& call, std::size_t index);
  std::string output(const Call& call, std::size_t index);

  std::string list(Kind kind, const void* words, std::size_t count);
  std::string properties(const Word* words);
  std::string bytes(const void* start, std::size_t size);
  std::string answer(Word query, const void* start, std::size_t size);

  Ids& ids_;
};

}  // namespace hsareplay::agents::opencl
