// Values as a person reads them.
#pragma once

#include <functional>
#include <string>

#include "rocm/api/vocabulary.h"

namespace hsareplay::inline rocm {

// Empty for a status that this build does not know.
std::string_view knownStatusName(Word status);

// A failing HSA status, with or without HSA_STATUS_ERROR_, in any case; or its number.
Word parseStatus(std::string_view text);

std::string_view nameOf(Type handleType);

// Handles are in hexadecimal.
std::string valueText(Type type, Word value);

// One element stands alone, and characters make a string.
std::string arrayText(Type type, Bytes elements, const std::function<std::string(Word)>& elementText);

}  // namespace hsareplay::inline rocm
