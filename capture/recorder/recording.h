// The writer of one process: it owns the trace and the ring file, and moves events from one to the other.
#pragma once

#include "capture/recorder/flight_recorder.h"
#include "capture/recorder/hang_watch.h"
#include "os/file.h"
#include "trace/ring/ring_merger.h"

namespace hsareplay::capture {

inline constexpr std::chrono::milliseconds kLongestNap{6};

fb::EndingT makeEnding(fb::Reason reason, int status = 0, std::string message = {});

// Used by one thread, whose death tells the program that its writer is gone.
class Recording {
 public:
  // `trace` is new and empty. Throws Error, and then leaves no ring file.
  Recording(File trace, const fb::HeaderT& header, trace::RingClock clock,
            std::size_t ringWords = trace::RingFileHeader::kDefaultRingWords);
  ~Recording();

  std::string path() const { return trace_.name(); }

  // Call it before the first drain.
  void keepLast(Word bytes, const fb::HeaderT& header, const std::function<void(const std::string&)>& warn);

  trace::RingFileHeader& shared() { return *shared_; }

  // Call it before the first drain.
  HangWatch& watch(const HangWatch::Options& options);

  // The ring file for the program. The program lives for as long as it has this open or mapped.
  File openForProgram() const;
  bool programIsGone() const;
  // The program never got the ring file, so the empty trace must not pass for a complete one.
  void noteMissedStart() { missedStart_ = true; }
  // Whether the program runs on unrecorded.
  bool hasStopped() const { return missedStart_ || shared_->stopReason != trace::StopReason::None; }

  // Takes what the rings hold, and returns how long the next time can wait. Throws Error; call abandon()
  // then.
  std::chrono::milliseconds drain();

  // Writes the rest and removes the ring file. Throws Error; call abandon() then.
  void finish(fb::EndingT ending);

  // Lets the program run on unrecorded, and leaves as valid a trace as the disk allows.
  void abandon(const std::string& reason) noexcept;

 private:
  void createRingFile(Word traceId);
  void observeEvents();
  void insert(const std::vector<Buffer>& details);
  void provision();
  void readHeads();
  void commit();
  bool holdInJournal();
  void journal(std::span<const Word> held = {});
  void giveSpaceBack();

  File trace_;
  std::unique_ptr<FlightRecorder> flight_;
  std::unique_ptr<HangWatch> watch_;
  Word firstEvent_ = 0;
  trace::TraceWriter writer_;
  trace::RingClock clock_;
  const Nanoseconds start_;  // By CLOCK_MONOTONIC, or 0.
  trace::RingMerger merger_;
  File ringFile_;
  Mapping mapping_;
  trace::RingFileHeader* shared_ = nullptr;
  // The program can scribble on what is shared, so these are not read back from there.
  Word ringWords_;
  std::vector<trace::RingView> views_;
  std::vector<Word> tails_;
  Word generation_ = 0;
  trace::FramePosition committed_;
  Nanoseconds committedTime_ = 0;
  Nanoseconds lastCommit_ = 0;
  bool missedStart_ = false;
};

}  // namespace hsareplay::capture
