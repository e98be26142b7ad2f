// A machine as the KFD driver would describe it, in the files of mock_hsa/kfd/driver_files.h.
#pragma once

#include <map>
#include <string>

#include "trace/format/machine.h"

namespace hsareplay::mock {

// Their contents, by path.
std::map<std::string, std::string> driverFilesOf(trace::Machine machine);

}  // namespace hsareplay::mock
