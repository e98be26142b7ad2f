// A counter_collection.csv, as rocprofv3 or the counter agent wrote it, for the mock to answer with.
#pragma once

#include "mock_hsa/script.h"

namespace hsareplay::replay {

// Throws Error, with the line.
std::vector<mock::MeasuredKernel> readCounterValues(const std::string& path);

}  // namespace hsareplay::replay
