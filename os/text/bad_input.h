// Errors that tell a user where the input is wrong, and what would be right.
#pragma once

#include <fmt/ranges.h>

#include <algorithm>

#include "os/error.h"

namespace hsareplay {

// Calls `read`. If that throws Error, the place, such as an option or a file's line, goes before the message.
template <class Read>
auto readingAt(std::string_view place, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", place, error.what()));
  }
}

// The position of a name among the choices. Throws Error, which lists them.
template <class Names>
std::size_t indexOfChoice(std::string_view name, const Names& choices) {
  const auto found = std::ranges::find(choices, name);
  if (found == std::end(choices))
    throw Error(fmt::format("'{}' is not one of {}", name, fmt::join(choices, ", ")));
  return static_cast<std::size_t>(found - std::begin(choices));
}

}  // namespace hsareplay
