// Spans, places and stacks in words.
#pragma once

#include "trace/state/host_state.h"

namespace hsareplay::trace {

// "stream 1". Empty for no stream.
std::string streamText(std::int32_t stream);
// "hipStreamWaitEvent(stream 1, event 2)"
std::string spanText(const Span& span);
// "ncclAllReduce(1024 x float32, sum)"
std::string collectiveText(const CollectiveCall& call);
// "communicator 5e0c1f42"
std::string communicatorText(Word id);
// "collective 3 of communicator 5e0c1f42"
std::string sequenceText(const CollectiveCall& call);
// "model.hip:41". Empty if the line is not known.
std::string lineText(const SourceLine& line);
// Whether a line is in a header of the system or of HIP, from where a function was inlined or instantiated.
bool isInSystemHeader(const SourceLine& line);
// "solve(int) at model.hip:41 in app", by the innermost function that is the program's own.
std::string placeText(const Place& place);
// "waits for the mutex m, which tid 12 holds"
std::string waitText(const fb::ThreadStackT& thread);

// For a span's event, a Place or Stacks, which the state has observed. Otherwise empty.
std::string hostEventText(const Event& event, HostState& state);

}  // namespace hsareplay::trace
