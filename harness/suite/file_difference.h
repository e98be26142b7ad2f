#pragma once

#include <string>

namespace hsareplay::harness {

// A few lines for a person, or nothing if the two are the same. Of text, a byte order mark and the kind of
// line end do not count.
std::string differenceBetween(std::string_view expected, std::string_view actual);

}  // namespace hsareplay::harness
