// Converts between the details that describe the host's code and threads, and the types that the rest uses.
#pragma once

#include "os/process/host_thread.h"
#include "os/symbols/place.h"
#include "trace/format/detail.h"

namespace hsareplay::trace {

using StoredFrames = std::vector<std::unique_ptr<fb::SourceFrameT>>;

StoredFrames stored(std::span<const Symbolizer::SourceFrame> frames);
std::vector<Symbolizer::SourceFrame> framesIn(const StoredFrames& frames);

fb::PlaceT stored(const Place& place);
Place placeIn(const fb::PlaceT& place);

// Python's interpreter lock is a mutex to the rest.
fb::Wait stored(HostWait wait);
HostWait waitIn(fb::Wait wait);

// The thread at the end of the chain of locks and joins that begins at `thread`. Null if the chain is a
// cycle, or ends at a holder that is gone.
const fb::ThreadStackT* endOfHolders(const fb::StacksT& stacks, const fb::ThreadStackT& thread);

}  // namespace hsareplay::trace
