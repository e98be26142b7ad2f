// A counter_collection.csv, as rocprofv3 or the counter agent wrote it, for the mock to answer with.
#pragma once

#include "protocol/script.h"

namespace hsareplay::harness {

// Throws Error, with the line.
std::vector<protocol::MeasuredKernel> readCounterValues(const std::string& path);

}  // namespace hsareplay::harness
