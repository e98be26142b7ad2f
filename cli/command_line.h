// Arguments back into a command that repeats a run, quoted for a shell. --report and -o are left out.
#pragma once

#include "cli/verbs.h"

namespace hsareplay::cli {

std::string commandLineOf(const RunArguments& arguments);
std::string commandLineOf(const ReplayArguments& arguments);

}  // namespace hsareplay::cli
