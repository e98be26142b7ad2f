// What a verb prints and writes. Results go to stdout or to files; messages and progress go to stderr.
#pragma once

#include <cstdio>
#include <string>

#include "diagnosis/report.h"
#include "os/text/quantities.h"

namespace hsareplay::cli {

// Throws Error if stdout does not take it.
void print(std::string_view text);
void flushOutput();

// For a report that goes to that stream: with colour and the right width if it is a terminal.
diagnosis::Layout layoutFor(std::FILE* stream);

// One line, whatever the message holds.
void tell(std::string_view message) noexcept;

// These three throw Error.
// Call it before a run, so that a bad path does not waste the run. `input` must not be overwritten.
void checkOutputPath(const std::string& path, const std::string& what, const std::string& input = {});
// Creates the folder if need be, and checks that it can be written.
void prepareFolder(const std::string& folder);
void writeOutput(const std::string& path, const std::string& what, const std::string& text);

}  // namespace hsareplay::cli
