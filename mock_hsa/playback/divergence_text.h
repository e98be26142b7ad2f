// Puts a departure from the recording into words.
#pragma once

#include "mock_hsa/playback/work_matcher.h"
#include "protocol/process_result.h"

namespace hsareplay::mock {

protocol::Divergence describe(const Departure& departure, const BufferCatalogue& liveBuffers);

// "saxpy", or "a copy to the host"
std::string subjectOf(const fb::WorkT& work, const trace::ProgramKernel* kernel);

}  // namespace hsareplay::mock
