// Streams a trace's events, holding one frame at a time.
//
// A tail that is missing is normal: the events simply end, and there is no ending. Anything else that is
// wrong throws Error with the file, the place and the cause.
#pragma once

#include <memory>
#include <optional>

#include "os/error.h"
#include "trace/format/event_columns.h"
#include "trace/format/framing.h"
#include "trace/format/trace_source.h"

struct ZSTD_DCtx_s;

namespace hsareplay::trace {

class TraceReader {
 public:
  explicit TraceReader(const TraceSource& source);

  std::uint32_t formatVersion() const { return formatVersion_; }
  const fb::HeaderT& header() const { return header_; }

  // Times are the slowest column to decode, so a caller that needs none can skip them.
  void skipTimes() { batch_.readsTimes = false; }

  // Null at the end. The event is valid until the next call.
  [[gnu::always_inline]] const Event* next() {
    try {
      while (batch_.isAtEnd()) {
        if (!startBatch()) return nullptr;
      }
      const Event& event = batch_.next();
      ++count_;
      return &event;
    } catch (const Error& error) {
      throw damage(error.what());
    }
  }
  // The id of the event that next() returned last.
  EventId id() const { return EventId{count_ - 1}; }

  // The ending is known once next() has returned null.
  const std::optional<fb::EndingT>& ending() const { return ending_; }

  // Passes over the frames that are left without decoding their events, and gives the ending.
  const std::optional<fb::EndingT>& skipToEnding();

  // The error to throw for a consumer that finds the last event impossible.
  Error damage(std::string_view cause) const;

 private:
  void readPreamble();
  const fb::Frame* readFrame();
  bool startBatch();
  bool onlyZeroesFrom(std::uint64_t offset) const;

  const TraceSource& source_;
  std::uint32_t formatVersion_ = 0;
  fb::HeaderT header_;
  std::optional<fb::EndingT> ending_;
  FramePosition position_;
  std::uint64_t frameStart_ = 0;
  std::uint64_t count_ = 0;
  Buffer compressed_;
  std::vector<Word> frame_;
  ColumnDecoder batch_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> decompressor_;
};

}  // namespace hsareplay::trace
