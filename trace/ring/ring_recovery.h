// Reads what a ring file holds beyond its trace. Nothing is changed, and the recording may still be live.
#pragma once

#include <optional>

#include "os/file.h"
#include "trace/format/trace_generated.h"
#include "trace/ring/ring_layout.h"

namespace hsareplay::trace {

// Frames, the last of them an ending, that continue a trace from `offset`.
struct RecoveredTail {
  std::uint64_t offset = 0;
  Buffer frames;
};

inline std::string ringFileOf(const std::string& tracePath) { return tracePath + ".rings"; }

// Nothing if the trace has no ring file. Throws Error if it has one that is foreign or damaged.
std::optional<RecoveredTail> recoverTail(const std::string& tracePath, const fb::HeaderT& header);

// Marks `file`'s open description as in use by that side, for as long as it stays open or mapped.
void lockRingFile(const File& file, RingUser user);
bool isInUse(const File& ringFile, RingUser user);

}  // namespace hsareplay::trace
