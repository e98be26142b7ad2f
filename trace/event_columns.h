// A batch of events as the columns of one frame.
//
// Events are grouped into streams by thread, kind and function. Each stores only how its words differ
// from the last event of its stream, so that a launch loop turns into the same few bytes over and over,
// which zstd then removes. Every batch starts afresh, so that frames are independent.
#pragma once

#include <unordered_map>

#include "trace/event.h"
#include "trace/trace_generated.h"

namespace hsareplay::trace {

// Limits of one batch. A reader refuses more.
inline constexpr std::size_t kMaxBatchEvents = std::size_t{1} << 16;

class ColumnEncoder {
 public:
  // Times must not decrease.
  void append(const Event& event);

  std::size_t count() const { return count_; }
  std::size_t bytes() const { return wordColumn_.size() + dataColumn_.size() * sizeof(Word); }

  // Moves the batch into `builder`, and starts the next.
  flatbuffers::Offset<fb::Events> finish(flatbuffers::FlatBufferBuilder& builder);

 private:
  struct CachedStream {
    Word key = ~Word{0};
    std::uint32_t stream = 0;
  };
  static constexpr unsigned kCacheBits = 8;

  std::uint32_t streamOf(const Event& event);

  std::size_t count_ = 0;
  Nanoseconds firstTime_ = 0;
  Nanoseconds lastTime_ = 0;
  std::vector<fb::Stream> streams_;
  std::vector<std::array<Word, kMaxWords>> lastWords_;
  std::unordered_map<Word, std::uint32_t> streamByKey_;
  std::array<CachedStream, std::size_t{1} << kCacheBits> cache_{};
  Buffer streamColumn_;
  Buffer timeColumn_;
  Buffer wordColumn_;
  std::vector<Word> dataColumn_;
};

// Throws Error, with the cause alone, on columns that make no sense.
class ColumnDecoder {
 public:
  // `batch` has passed the FlatBuffers verifier, and outlives its events.
  void start(const fb::Events& batch);

  // Null after the batch's last event.
  const Event* next();

 private:
  struct Stream {
    Event event;
    bool hasData = false;
    std::array<Word, kMaxWords> words{};
  };

  std::vector<Stream> streams_;
  std::size_t remaining_ = 0;
  Nanoseconds time_ = 0;
  Bytes streamColumn_;
  Bytes timeColumn_;
  Bytes wordColumn_;
  Bytes dataColumn_;
};

}  // namespace hsareplay::trace
