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

// Takes note of the objects that the call made.
void noteCreated(Ids& ids, const Call& call);

std::string addressText(Ids& ids, Word pointer);
std::string resultText(Ids& ids, const Call& call);
std::string argumentsText(Ids& ids, const Call& call);

}  // namespace hsareplay::agents::opencl
