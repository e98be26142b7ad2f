#include "trace/format/trace_tail.h"

#include <algorithm>
#include <iterator>

#include "trace/format/framing.h"

namespace hsareplay::trace {

TraceSource tailOf(const TraceSource& source, Word bytes) {
  Buffer tail;
  const auto append = [&](Word offset, Word size) {
    tail.resize(tail.size() + size);
    source.readAt(offset, std::span(tail).last(size));
  };
  append(0, sizeof(Preamble));
  Word kept = 0;
  FramePrefix prefix;
  for (FramePosition at{sizeof(Preamble), 0};
       source.readAt(at.bytes, {reinterpret_cast<std::uint8_t*>(&prefix), sizeof prefix}) == sizeof prefix;
       ++at.frames) {
    const Word start = at.bytes + sizeof prefix;
    at.bytes = start + prefix.frameBytes;
    if (prefix != FramePrefix::of(prefix.frameBytes, at.frames) || at.bytes > source.size()) break;
    if (at.frames > 0 && at.bytes + bytes <= source.size()) continue;
    const FramePrefix renumbered = FramePrefix::of(prefix.frameBytes, kept++);
    std::ranges::copy(bytesOf(std::span(&renumbered, 1)), std::back_inserter(tail));
    append(start, prefix.frameBytes);
  }
  return TraceSource::fromBytes(source.name(), std::move(tail));
}

}  // namespace hsareplay::trace
