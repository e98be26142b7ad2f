// Where this command's libraries are, and how to get the scheduler into it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hsareplay::cli {

// Throws Error if the library is not there.
std::string libraryPath(std::string_view name);

// LD_PRELOAD and its like cannot quote a space or a colon, so such a path goes by a descriptor that stays
// open.
std::string listablePath(const std::string& path);

// The value for mock::kToolsVariable.
std::string toolList(const std::vector<std::string>& tools);

// Returns only in a process that is under the controlled scheduler; any other is replaced by one that is.
void continueUnderScheduler(char** commandLine, std::uint64_t seed);

}  // namespace hsareplay::cli
