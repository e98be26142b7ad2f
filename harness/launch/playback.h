// What --from gives a launch: the recordings, their machines, and the environment that they were made in.
#pragma once

#include "os/process/child_process.h"
#include "protocol/launch.h"
#include "trace/format/job_choice.h"
#include "trace/format/machine.h"

namespace hsareplay::harness {

struct Playback {
  std::vector<protocol::Launch::Recording> recordings;
  trace::Machine machine;             // Of the first recording that has one.
  std::vector<std::string> gpuNames;  // Of all recordings, each once.
  // The switches that all recordings share and that the user has not set. The mock sets those of one rank.
  Variables variables;
  std::vector<std::string> notes;  // Sentences for the user.
};

// `path` is a trace or a job's folder. Throws Error if any of its traces cannot be played back.
Playback readPlayback(const std::string& path, const trace::JobChoice& choice = {});

}  // namespace hsareplay::harness
