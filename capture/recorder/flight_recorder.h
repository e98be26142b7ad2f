// Bounds a trace's size by keeping its end.
//
// When the file is half full, its successor begins with a checkpoint, and from then on gets a copy of every
// frame. When the file is full, the successor takes its name. So nothing is ever read back or moved, and
// there is a whole trace under that name at every instant.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "os/file.h"
#include "trace/cut/checkpoint.h"

namespace hsareplay::capture {

class FlightRecorder {
 public:
  static constexpr Word kLeastBytes = 256 << 10;

  FlightRecorder(std::string path, fb::HeaderT header, Word limit,
                 std::function<void(const std::string&)> warn)
      : path_(std::move(path)), header_(std::move(header)), limit_(limit), warn_(std::move(warn)) {}
  ~FlightRecorder();

  // All of these throw Error.

  // Call this after the trace's writer has taken the event.
  void observe(const trace::Event& event, trace::TraceWriter& writer);
  void copyFrame(Bytes frame) {
    if (next_) next_->copyFrame(frame);
  }

  // Call this at each commit. If the file is full, it returns the successor's writer, and takeOver() must
  // follow.
  const trace::TraceWriter* successorIfFull(Word traceBytes);
  Word firstEventOfSuccessor() const { return header_.first_event; }
  File takeOver();

 private:
  void startSuccessor(trace::TraceWriter& writer);
  Word fullAt() const;
  std::string temporaryPath() const { return path_ + ".next"; }

  const std::string path_;
  fb::HeaderT header_;
  Word limit_;
  const std::function<void(const std::string&)> warn_;
  trace::Checkpointer checkpointer_;
  File nextFile_;
  std::optional<trace::TraceWriter> next_;
  Word checkpointBytes_ = 0;
  Word lastBytes_ = 0;
  Word largestGrowth_ = 0;  // From one commit to the next.
  Word startAt_ = fullAt() / 2;
};

}  // namespace hsareplay::capture
