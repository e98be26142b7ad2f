// Puts a departure from the recording into words.
#pragma once

#include "mock_hsa/playback/work_matcher.h"
#include "protocol/process_result.h"

namespace hsareplay::mock {

// A live buffer that has a pair goes by the name of the recorded one.
protocol::Divergence describe(const Departure& departure, const BufferCatalogue& liveBuffers,
                              const BufferPairs& pairs);

// "saxpy", or "a copy to the host"
std::string subjectOf(const fb::WorkT& work, const trace::ProgramKernel* kernel);

}  // namespace hsareplay::mock
