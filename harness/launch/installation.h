// Where this command's libraries are, and how to name them to another process.
#pragma once

#include <string>
#include <vector>

namespace hsareplay::harness {

inline constexpr const char* kSpanLibrary = "libhsareplay-spans.so";

// Throws Error if the library is not there.
std::string libraryPath(std::string_view name);

// LD_PRELOAD and its like cannot quote a space or a colon, so such a path goes by a descriptor that stays
// open.
std::string listablePath(const std::string& path);

// The tools with the capture's two taps around them, unless they already are.
std::vector<std::string> betweenCaptureTaps(std::vector<std::string> tools);

std::string ownPath();

// The value for a variable that lists paths, with these added before or after what it has.
std::string prependedTo(const char* variable, const std::string& paths);
std::string appendedTo(const char* variable, const std::string& paths);

}  // namespace hsareplay::harness
