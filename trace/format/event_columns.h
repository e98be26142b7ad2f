// A batch of events as the columns of one frame.
//
// Events are grouped into streams by thread, kind and function. Each stores only how its words differ
// from the last event of its stream, so that a launch loop turns into the same few bytes over and over,
// which zstd then removes. Every batch starts afresh, so that frames are independent.
#pragma once

#include <unordered_map>

#include "trace/format/event.h"
#include "trace/format/trace_generated.h"

namespace hsareplay::trace {

// Limits of one batch. A reader refuses more.
inline constexpr std::size_t kMaxBatchEvents = std::size_t{1} << 16;

class ColumnEncoder {
 public:
  // Times must not decrease.
  void append(const Event& event, Nanoseconds time);

  std::size_t count() const { return count_; }
  std::size_t bytes() const { return wordColumn_.size + dataColumn_.size() * sizeof(Word); }

  // Moves the batch into `builder`, and starts the next.
  flatbuffers::Offset<fb::Events> finish(flatbuffers::FlatBufferBuilder& builder);

 private:
  struct CachedStream {
    Word key = ~Word{0};
    std::uint32_t stream = 0;
  };
  static constexpr unsigned kCacheBits = 8;

  // Room is made once for each event, and not for each byte.
  struct Column {
    std::uint8_t* room(std::size_t most) {
      if (bytes.size() - size < most) [[unlikely]]
        bytes.resize(2 * bytes.size() + most);
      return bytes.data() + size;
    }
    void endAt(const std::uint8_t* end) { size = static_cast<std::size_t>(end - bytes.data()); }

    Buffer bytes;
    std::size_t size = 0;
  };

  std::uint32_t streamOf(const Event& event);
  std::uint32_t findStream(Word key, const Event& event);

  std::size_t count_ = 0;
  Nanoseconds firstTime_ = 0;
  Nanoseconds lastTime_ = 0;
  std::vector<fb::Stream> streams_;
  std::vector<std::array<Word, kMaxWords>> lastWords_;
  std::unordered_map<Word, std::uint32_t> streamByKey_;
  std::array<CachedStream, std::size_t{1} << kCacheBits> cache_{};
  Column streamColumn_;
  Column timeColumn_;
  Column wordColumn_;
  std::vector<Word> dataColumn_;
};

// Throws Error, with the cause alone, on columns that make no sense.
class ColumnDecoder {
 public:
  // `batch` has passed the FlatBuffers verifier, and outlives its events.
  void start(const fb::Events& batch);

  bool readsTimes = true;  // If false, each event gets its batch's first time.

  bool isAtEnd() const { return remaining_ == 0; }

  [[gnu::always_inline]] const Event& next() {
    --remaining_;
    const Word index = takeVarint(streamColumn_);
    if (index >= streams_.size()) refuse("an event belongs to no stream");
    Stream& stream = streams_[index];
    Event& event = stream.event;
    if (readsTimes && __builtin_add_overflow(time_, takeVarint(timeColumn_), &time_))
      refuse("time overflows");
    event.time = time_;
    if (!event.words.empty()) {
      Word changed = takeVarint(wordColumn_);
      if (changed >> event.words.size() != 0) refuse("an event has too many words");
      for (; changed != 0; changed &= changed - 1) {
        const Word zigzag = takeVarint(wordColumn_);
        stream.words[static_cast<std::size_t>(std::countr_zero(changed))] +=
            (zigzag >> 1) ^ (Word{0} - (zigzag & 1));
      }
    }
    if (stream.hasData || event.kind == Kind::Detail) [[unlikely]]
      takeData(stream);
    return event;
  }

 private:
  struct Stream {
    Event event;
    bool hasData = false;
    std::array<Word, kMaxWords> words{};
  };

  [[gnu::always_inline]] static Word takeVarint(Bytes& column) {
    if (column.empty() || column.front() >= 0x80) return takeLongVarint(column);
    const Word value = column.front();
    column = column.subspan(1);
    return value;
  }
  static Word takeLongVarint(Bytes& column);
  [[noreturn]] static void refuse(const char* cause);
  void takeData(Stream& stream);

  std::vector<Stream> streams_;
  std::size_t remaining_ = 0;
  Nanoseconds time_ = 0;
  Bytes streamColumn_;
  Bytes timeColumn_;
  Bytes wordColumn_;
  Bytes dataColumn_;
};

}  // namespace hsareplay::trace
