// From the command line's options to a process on the mock, and from its report to a file.
#pragma once

#include "cli/verbs.h"
#include "harness/supervision/supervisor.h"
#include "os/file.h"

namespace hsareplay::cli {

struct Launch {
  harness::Supervised supervised;
  File machine;  // Its processes open it.
  std::size_t passes =
      1;  // Runs that the counters take. As it stands it is the first, and agents keep no files.
};

// Both check all of the options, and throw Error.
Launch launchOf(const RunArguments& arguments);
Launch launchOf(const ReplayArguments& arguments);

// In nanoseconds, or 0 if the option is not given. Throws Error.
Word timeOption(const char* option, const std::string& value);

// Before a run, so that a bad path does not waste it. `input` must not be overwritten.
void checkOutputPath(const std::string& path, const std::string& what, const std::string& input = {});
// Creates it if need be.
void prepareFolder(const std::string& folder);
void writeOutput(const std::string& path, const std::string& what, const std::string& text);

}  // namespace hsareplay::cli
