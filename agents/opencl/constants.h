// The names of OpenCL's constants. A value that the headers do not have stays a number.
#pragma once

#include <string>

#include "agents/opencl/functions.h"

namespace hsareplay::agents::opencl {

std::string statusName(cl_int status);
std::string eventStatusName(cl_int status);
// Of a query, a property, a command type and the like, which share one range of numbers.
std::string constantName(Word value);
// Those whose names start with the prefix, joined by '|'.
std::string flagNames(Word flags, std::string_view prefix);

}  // namespace hsareplay::agents::opencl
