// Values as a person reads them.
#pragma once

#include "trace/handle_names.h"

namespace hsareplay::trace {

// Empty for a status that this build does not know.
std::string_view knownStatusName(Word status);

// With control characters spelt out, so that a recorded name cannot steer a terminal or start a line.
std::string printable(std::string_view text);
std::string quoted(std::string_view text);

// Without `names`, handles are in hexadecimal.
std::string valueText(Type type, Word value, const HandleNames* names = nullptr);

// One element stands alone, and characters make a string.
std::string arrayText(Type type, Bytes elements, const HandleNames* names = nullptr);

}  // namespace hsareplay::trace
