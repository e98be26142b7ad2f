// Reads the logs that the sanitizers write.
#pragma once

#include <string>
#include <vector>

namespace hsareplay::test {

// The reports in a log, except data races in which code outside our libraries made one of the two accesses.
// The programs, the runtimes and the simulated GPU are built without TSan. It sees their calls of memcpy and
// free, but not the atomics that order those calls, so it takes them for races.
std::vector<std::string> reportsIn(const std::string& log);

}  // namespace hsareplay::test
