// Results go to stdout; messages and progress go to stderr.
#pragma once

#include <string>

namespace hsareplay::cli {

// Throws Error if stdout does not take it.
void print(std::string_view text);
void flushOutput();

// One line, whatever the message holds.
void tell(std::string_view message) noexcept;

// "1 trace", "2 traces"
std::string counted(std::uint64_t count, std::string_view one, std::string_view many);

}  // namespace hsareplay::cli
