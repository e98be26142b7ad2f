// Where the engines of ranks that are replayed together meet. It is a file in memory that they all map.
//
// Each engine has a place in which it says how far it has got. It also appends to a log: first which objects
// its trace shares, and later the live name of each object that it exports. Nobody ever blocks on the board.
#pragma once

#include <atomic>
#include <span>

#include "os/file.h"
#include "rocm/aql.h"
#include "trace/format/share_name.h"

namespace hsareplay::replay {

class JobBoard {
 public:
  // A time on the clock that a host's traces share.
  using Time = Nanoseconds;
  static constexpr Time kEndOfTime = ~Time{0};

  // A thread's current step, which reads a shared signal and has yet to see what it saw in the recording.
  struct Read {
    Word key = 0;
    Condition condition{};
    std::int64_t operand = 0;
    Time began = 0;
    Time ended = 0;
  };

  struct Place {
    std::atomic<Word> name;  // A hash of the trace's path. It is set once the log has what the trace shares.
    Word clock;
    Time endOfLastWait;
    bool hasKernels;
    bool isCut;  // The trace lacks its front, so it takes no part.
    // A barrier, a copy or a handler depends on a shared signal. No step says when those look at it.
    std::atomic<bool> hasWatchers;
    // All the steps that ended before this time in the recording are done.
    std::atomic<Time> reached;
    std::atomic<std::size_t> readCount;
    std::array<Read, 16> reads;
  };

  struct Entry {
    enum class Kind : std::uint8_t { Unwritten, Exports, Imports, Exposes, EndsAboveZero, LiveName };

    std::atomic<Kind> kind;
    std::uint32_t place;
    Word key;
    trace::ShareName liveName;
  };

  // Takes a place. Throws Error.
  explicit JobBoard(const std::string& path);

  Place& own() const { return layout().places.at(own_); }
  std::span<const Place> places() const;
  // Throws Error if the log is full.
  void append(Entry::Kind kind, Word key, const trace::ShareName& liveName = {}) const;
  // The entries that this object has not returned before.
  std::span<const Entry> news();

 private:
  // The file starts as zeroes, and pages that are never written cost nothing.
  struct Layout {
    std::atomic<std::size_t> placeCount;
    std::atomic<std::size_t> entryCount;
    std::array<Place, std::size_t{1} << 16> places;
    std::array<Entry, std::size_t{1} << 22> entries;
  };

  Layout& layout() const { return *reinterpret_cast<Layout*>(mapping_.start()); }

  Mapping mapping_;
  std::uint32_t own_ = 0;
  std::size_t seen_ = 0;
};

}  // namespace hsareplay::replay
