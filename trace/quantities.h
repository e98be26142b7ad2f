// Numbers as people write them. Each function throws Error, with what it would take.
#pragma once

#include <string_view>

#include "trace/api_vocabulary.h"

namespace hsareplay::trace {

// Decimal, or hexadecimal after 0x.
Word parseCount(std::string_view text);
// "2s", "1.5 ms": in nanoseconds.
Word parseTime(std::string_view text);
// "4096", "16M", "2GiB": in bytes, by powers of 1024.
Word parseSize(std::string_view text);
// A failing HSA status, with or without HSA_STATUS_ERROR_, in any case; or its number.
Word parseStatus(std::string_view text);

}  // namespace hsareplay::trace
