// dbgapi's stop reasons as people write them: "fp_overflow+fp_inexact", in any case.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "os/error.h"
#include "os/text/user_text.h"
#include "rocm/dbgapi/dbgapi.h"

namespace hsareplay::inline rocm {

// Throws Error.
inline Word parseStopReasons(std::string_view text) {
  std::string names(text);
  for (char& c : names)
    c = c == '+' || c == '|' ? ' ' : c == '-' ? '_' : static_cast<char>(std::toupper(c & 0xff));
  Word reasons = 0;
  for (const std::string& name : wordsIn(names)) {
    const auto* found = std::ranges::find(dbgapi::kStopReasons, name);
    if (found == std::end(dbgapi::kStopReasons) && name != dbgapi::kAddressError) {
      reasons = 0;
      break;
    }
    reasons |= name == dbgapi::kAddressError ? dbgapi::kStopApertureViolation
                                             : Word{1} << (found - std::begin(dbgapi::kStopReasons));
  }
  if (reasons == 0)
    throw Error(fmt::format("'{}' is not one or more of {}", text, fmt::join(dbgapi::kStopReasons, ", ")));
  return reasons;
}

}  // namespace hsareplay::inline rocm
