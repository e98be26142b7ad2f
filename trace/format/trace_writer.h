// Turns a header, events and an ending into the bytes of a trace.
#pragma once

#include <functional>
#include <memory>

#include "trace/format/event_columns.h"
#include "trace/format/framing.h"

struct ZSTD_CCtx_s;

namespace hsareplay::trace {

class TraceWriter {
 public:
  // Receives whole frames, with their offset in the file.
  using Output = std::function<void(std::uint64_t offset, Bytes bytes)>;

  // Starts a trace.
  TraceWriter(Output output, const fb::HeaderT& header);
  // Continues a trace whose events so far end at `lastTime`.
  TraceWriter(Output output, FramePosition position, Nanoseconds lastTime);

  // An event that is older than its predecessor is given the predecessor's time.
  void append(const Event& event);
  // Closes the batch, if it holds anything.
  void flush();
  void finish(const fb::EndingT& ending);

  // Appends a frame, with its prefix, that another writer has produced.
  void copyFrame(Bytes frame);
  // Later output goes into another file, which is already written up to this position.
  void moveTo(FramePosition position) { position_ = position; }

  std::uint64_t events() const { return events_; }
  FramePosition position() const { return position_; }
  Nanoseconds lastTime() const { return lastTime_; }

 private:
  void writeFrame(fb::Body type, flatbuffers::Offset<void> body);
  void putOut(std::size_t size);

  Output output_;
  FramePosition position_;
  Nanoseconds lastTime_;
  std::uint64_t events_ = 0;
  ColumnEncoder batch_;
  flatbuffers::FlatBufferBuilder builder_;
  Buffer compressed_;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
};

}  // namespace hsareplay::trace
