// Merges the rings' records into one order, and collapses runs of identical polls.
//
// The caller reads the clock, then the rings' heads, and merges up to that time. That needs no waiting
// for stragglers: whatever caused an event was committed before that event read the clock, so it is in
// the same merge or an earlier one. A record that was stamped but not yet committed comes late, and is
// then only taken for later than it was. That is true of an entry, whose call has not begun, and harmless
// for a return.
#pragma once

#include "trace/format/trace_writer.h"
#include "trace/ring/ring_layout.h"

namespace hsareplay::trace {

// The committed records [position, end) of one ring.
struct RingView {
  const Word* words = nullptr;
  Word mask = 0;
  Word position = 0;
  Word end = 0;

  Word at(Word index) const { return words[index & mask]; }
};

class RingMerger {
 public:
  static constexpr Word kEverything = ~Word{0};

  // Reading the clock takes longer than this, so finer digits are noise, which would be a third of a trace.
  static constexpr Nanoseconds kRecordersResolution = 8;

  // Times are rounded down to a multiple of `resolution`, which is a power of two.
  RingMerger(RingClock clock, TraceWriter& writer, Nanoseconds resolution = 1)
      : clock_(clock), keptBits_(~(resolution - 1)), writer_(writer) {}

  // Appends the records stamped before `cutoff` ticks, and advances the views past them. With `patient`,
  // it stops at a poll that has just begun, to see whether it is one more of a run.
  // Throws Error at a record that no capture library could have written.
  void merge(std::span<RingView> rings, Word cutoff, bool patient);

  // The observer gets each event too, except the counts of repeated polls.
  void setObserver(std::function<void(const Event&)> observer) { observer_ = std::move(observer); }

  // Appends an event of the writer's own.
  void insert(const Event& event);

  // Appends the counts of the open runs, so that the writer has all that was taken from the rings.
  void flushCounts();

  // All that was taken from the rings since forgetHeld(), open runs too, if it fits into a journal entry.
  std::optional<std::vector<Word>> held() const;
  void forgetHeld();
  // Appends what held() gave. Throws Error.
  void restore(std::span<const Word> held);

 private:
  // The raw records of a poll, and how often it has come again since it was last written.
  struct Poll {
    std::vector<Word> entry;
    std::vector<Word> exit;
    Word writesSeen = 0;
    Word repeats = 0;
    Word lastTicks = 0;
  };
  // A thread may go round several signals or indices, so a run is a set of polls.
  struct Run {
    static constexpr std::size_t kMaxPolls = 16;
    std::array<Poll, kMaxPolls> polls;
    std::size_t size = 0;
    Poll* awaitingExit = nullptr;
    bool hasRepeated = false;
  };
  enum class Match : std::uint8_t { Repeated, Different, TooEarlyToTell };

  bool step(RingView& ring, Run& run, Word cutoff, bool patient);
  Match countIfRepeated(RingView& ring, Run& run, std::span<const Word> record);
  Match skipClockReading(RingView& ring, std::span<const Word> record);
  void noteWrite(Word signal) {
    ++writesTo(signal);
    ++allWrites_;
  }
  void remember(Run& run, std::span<const Word> record);
  void append(const Event& event);
  Event countOf(const Poll& poll, std::array<Word, kMaxWords>& words) const;
  void flush(Poll& poll);
  void endRun(Run& run);
  Word& writesTo(Word signal) { return writes_[(signal >> 6) % writes_.size()]; }
  Word writesRelevantTo(std::span<const Word> entry);
  Event eventOf(std::span<const Word> record) const;

  RingClock clock_;
  Nanoseconds keptBits_;
  TraceWriter& writer_;
  std::function<void(const Event&)> observer_;

  std::vector<std::unique_ptr<Run>> runs_;
  // A poll after a write to its signal is news even with the old result: it saw another completion.
  std::array<Word, 1021> writes_{};
  Word allWrites_ = 0;
  std::vector<Word> held_;
  bool holdsAll_ = true;
  std::vector<Word> unwrapped_;
  std::vector<Word> unwrappedExit_;
};

}  // namespace hsareplay::trace
