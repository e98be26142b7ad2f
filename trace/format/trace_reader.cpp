#include "trace/format/trace_reader.h"

#include <fmt/core.h>
#include <zstd.h>

#include <algorithm>

#include "trace/format/detail.h"

namespace hsareplay::trace {
namespace {

template <class T>
std::span<std::uint8_t> storageOf(T& object) {
  return {reinterpret_cast<std::uint8_t*>(&object), sizeof object};
}

}  // namespace

TraceReader::TraceReader(const TraceSource& source)
    : source_(source), decompressor_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!decompressor_) throw std::bad_alloc();
  readPreamble();
  const fb::Frame* first = nullptr;
  try {
    first = readFrame();
  } catch (const Error& error) {
    throw damage(error.what());
  }
  if (first == nullptr) throw Error(source_.name() + " is cut off inside its header, before any event");
  if (first->body_as_Header() == nullptr) throw damage("the first frame is not a header");
  header_ = unpack(*first->body_as_Header());
}

void TraceReader::readPreamble() {
  const Preamble expected;
  Preamble found;
  const std::size_t size = source_.readAt(0, storageOf(found));
  if (size == 0) throw Error(source_.name() + " is empty");
  if (found.magic != expected.magic || found.length != expected.length || found.name != expected.name ||
      found.version == 0)
    throw Error(source_.name() + " is not an hsareplay trace");
  if (found.version > kFormatVersion) {
    throw Error(fmt::format("{} has format version {}, and this hsareplay reads up to {}; use a newer one",
                            source_.name(), found.version, kFormatVersion));
  }
  formatVersion_ = found.version;
  position_.bytes = sizeof found;
}

Error TraceReader::damage(std::string_view cause) const {
  return Error(fmt::format("{} is damaged in the frame at byte {}, after {} events: {}", source_.name(),
                           frameStart_, count_, cause));
}

// A machine that loses power can leave a file longer than what reached the disk.
bool TraceReader::onlyZeroesFrom(std::uint64_t offset) const {
  std::array<std::uint8_t, 4096> block{};
  while (const std::size_t size = source_.readAt(offset, block)) {
    if (std::any_of(block.begin(), block.begin() + size, [](std::uint8_t byte) { return byte != 0; }))
      return false;
    offset += size;
  }
  return true;
}

const fb::Frame* TraceReader::readFrame() {
  frameStart_ = position_.bytes;
  FramePrefix prefix;
  if (source_.readAt(frameStart_, storageOf(prefix)) < sizeof prefix) return nullptr;
  if (prefix != FramePrefix::of(prefix.frameBytes, position_.frames)) {
    if (onlyZeroesFrom(frameStart_)) return nullptr;
    throw Error("its length or its place in the file is wrong");
  }
  if (prefix.frameBytes > kMaxFrameBytes) throw Error("it is larger than the format allows");
  compressed_.resize(prefix.frameBytes);
  if (source_.readAt(frameStart_ + sizeof prefix, compressed_) < compressed_.size()) return nullptr;

  // zstd's two error values are above the limit too.
  const auto size = ZSTD_getFrameContentSize(compressed_.data(), compressed_.size());
  if (size < sizeof(Word) || size > kMaxFrameBytes) throw Error("it does not start with a valid zstd header");
  frame_.resize(wordsFor(size));
  const std::size_t result =
      ZSTD_decompressDCtx(decompressor_.get(), frame_.data(), size, compressed_.data(), compressed_.size());
  if (ZSTD_isError(result) != 0) throw Error(fmt::format("zstd says: {}", ZSTD_getErrorName(result)));

  flatbuffers::Verifier verifier(bytesOf<Word>(frame_).data(), size);
  if (!fb::VerifyFrameBuffer(verifier)) throw Error("it is not a valid FlatBuffer");
  position_.bytes += sizeof prefix + prefix.frameBytes;
  ++position_.frames;
  return fb::GetFrame(frame_.data());
}

const std::optional<fb::EndingT>& TraceReader::skipToEnding() {
  for (FramePrefix prefix; source_.readAt(position_.bytes, storageOf(prefix)) == sizeof prefix &&
                           prefix == FramePrefix::of(prefix.frameBytes, position_.frames) &&
                           position_.bytes + sizeof prefix + prefix.frameBytes < source_.size();
       ++position_.frames)
    position_.bytes += sizeof prefix + prefix.frameBytes;
  while (next() != nullptr) {
  }
  return ending_;
}

bool TraceReader::startBatch() {
  const fb::Frame* frame = ending_ ? nullptr : readFrame();
  if (frame == nullptr) return false;
  if (const fb::Ending* ending = frame->body_as_Ending()) {
    if (position_.bytes < source_.size()) throw Error("more data follows the end of the trace");
    ending_ = unpack(*ending);
    return false;
  }
  if (frame->body_as_Events() == nullptr) throw Error("it holds neither events nor an ending");
  batch_.start(*frame->body_as_Events());
  return true;
}

}  // namespace hsareplay::trace
