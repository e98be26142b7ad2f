#include "trace/format/trace_writer.h"

#include <zstd.h>

#include "os/error.h"

namespace hsareplay::trace {

TraceWriter::TraceWriter(Output output, FramePosition position, Nanoseconds lastTime)
    : output_(std::move(output)),
      position_(position),
      lastTime_(lastTime),
      compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!compressor_) throw std::bad_alloc();
  // The columns leave zstd little to search for, so its fastest ordinary level does as well as the rest.
  constexpr int kCompressionLevel = 1;
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, kCompressionLevel);
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
}

TraceWriter::TraceWriter(Output output, const fb::HeaderT& header)
    : TraceWriter(std::move(output), {.bytes = sizeof(Preamble)}, 0) {
  const Preamble preamble;
  output_(0, bytesOf(std::span(&preamble, 1)));
  writeFrame(fb::Body::Header, fb::Header::Pack(builder_, &header).Union());
}

void TraceWriter::append(const Event& event) {
  lastTime_ = std::max(event.time, lastTime_);
  batch_.append(event, lastTime_);
  ++events_;
  if (batch_.count() == kMaxBatchEvents || batch_.bytes() >= kMaxFrameBytes / 16) flush();
}

void TraceWriter::flush() {
  if (batch_.count() > 0) writeFrame(fb::Body::Events, batch_.finish(builder_).Union());
}

void TraceWriter::finish(const fb::EndingT& ending) {
  flush();
  writeFrame(fb::Body::Ending, fb::Ending::Pack(builder_, &ending).Union());
}

void TraceWriter::writeFrame(fb::Body type, flatbuffers::Offset<void> body) {
  builder_.Finish(fb::CreateFrame(builder_, type, body));
  compressed_.resize(sizeof(FramePrefix) + ZSTD_compressBound(builder_.GetSize()));
  const std::span frame = std::span(compressed_).subspan(sizeof(FramePrefix));
  const std::size_t size = ZSTD_compress2(compressor_.get(), frame.data(), frame.size(),
                                          builder_.GetBufferPointer(), builder_.GetSize());
  builder_.Clear();
  if (ZSTD_isError(size) != 0)
    throw Error(std::string("cannot compress a frame: ") + ZSTD_getErrorName(size));
  putOut(size);
}

void TraceWriter::copyFrame(Bytes frame) {
  compressed_.assign(frame.begin(), frame.end());
  putOut(frame.size() - sizeof(FramePrefix));
}

void TraceWriter::putOut(std::size_t size) {
  const FramePrefix prefix = FramePrefix::of(static_cast<std::uint32_t>(size), position_.frames);
  std::memcpy(compressed_.data(), &prefix, sizeof prefix);
  output_(position_.bytes, Bytes(compressed_).first(sizeof prefix + size));
  position_.bytes += sizeof prefix + size;
  ++position_.frames;
}

}  // namespace hsareplay::trace
