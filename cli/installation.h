// Where this command's libraries are, and how to get the scheduler into it.
#pragma once

#include <cstdint>
#include <string>

namespace hsareplay::cli {

// Throws Error if the library is not there.
std::string libraryPath(std::string_view name);

// Returns only in a process that is under the controlled scheduler; any other is replaced by one that is.
void continueUnderScheduler(char** commandLine, std::uint64_t seed);

}  // namespace hsareplay::cli
