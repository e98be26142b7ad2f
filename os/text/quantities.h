// Numbers as people write them. Each function throws Error, whose message shows the accepted forms.
#pragma once

#include <string>
#include <string_view>

#include "os/types.h"

namespace hsareplay {

// With '_' for '-', as units and names of constants are compared.
std::string inCapitals(std::string_view text);

// Decimal, or hexadecimal after 0x.
Word parseCount(std::string_view text);
// "2s", "1.5 ms": in nanoseconds.
Word parseTime(std::string_view text);
// "4096", "16M", "2GiB": in bytes, by powers of 1024.
Word parseSize(std::string_view text);

// "1 trace", "2 traces"
std::string counted(std::uint64_t count, std::string_view one, std::string_view many);

}  // namespace hsareplay
