// The launches and copies at which a recording with results hung or faulted, so that playback can make the
// same happen to a live program. stuck_device.h infers them, and this names them by their Work details.
#pragma once

#include <map>

#include "protocol/script.h"
#include "trace/format/trace_source.h"

namespace hsareplay::diagnosis {

struct UnfinishedWork {
  std::vector<Word> endless;  // Sorted.
  std::map<Word, protocol::GpuFault> faults;
  std::vector<std::string> doubts;  // Sentences on what the trace leaves open.
};

// Of a trace whose process ended well, only the end is read. Throws Error.
UnfinishedWork findUnfinishedWork(const trace::TraceSource& source);

}  // namespace hsareplay::diagnosis
