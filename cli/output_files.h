// The files and folders that a verb's options name. Every function throws Error.
#pragma once

#include <string>

namespace hsareplay::cli {

// Call it before a run, so that a bad path does not waste the run. `input` must not be overwritten.
void checkOutputPath(const std::string& path, const std::string& what, const std::string& input = {});
// Creates the folder if need be, and checks that it can be written.
void prepareFolder(const std::string& folder);
void writeOutput(const std::string& path, const std::string& what, const std::string& text);

}  // namespace hsareplay::cli
