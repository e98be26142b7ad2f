// Bounds a trace's size by keeping its end.
//
// When the file is half full, its successor begins with a checkpoint, and from then on gets a copy of every
// frame. When the file is full, the successor takes its name. So nothing is ever read back or moved, and
// there is a whole trace under that name at every instant.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "trace/cut/checkpoint.h"
#include "trace/file.h"

namespace hsareplay::capture {

class FlightRecorder {
 public:
  static constexpr trace::Word kLeastBytes = 256 << 10;

  FlightRecorder(std::string path, fb::HeaderT header, trace::Word limit,
                 std::function<void(const std::string&)> warn)
      : path_(std::move(path)), header_(std::move(header)), limit_(limit), warn_(std::move(warn)) {}
  FlightRecorder(const FlightRecorder&) = delete;
  FlightRecorder& operator=(const FlightRecorder&) = delete;
  ~FlightRecorder();

  // All of these throw Error.

  // After the trace's writer has taken the event.
  void observe(const trace::Event& event, trace::TraceWriter& writer);
  void copyFrame(trace::Bytes frame) {
    if (next_) next_->copyFrame(frame);
  }

  // At each commit. If so, the successor's writer is given, and takeOver() must follow.
  const trace::TraceWriter* successorIfFull(trace::Word traceBytes);
  trace::Word firstEventOfSuccessor() const { return header_.first_event; }
  trace::File takeOver();

 private:
  void startSuccessor(trace::TraceWriter& writer);
  trace::Word fullAt() const;
  std::string temporaryPath() const;

  const std::string path_;
  fb::HeaderT header_;
  trace::Word limit_;
  const std::function<void(const std::string&)> warn_;
  trace::Checkpointer checkpointer_;
  trace::File nextFile_;
  std::optional<trace::TraceWriter> next_;
  trace::Word checkpointBytes_ = 0;
  trace::Word lastBytes_ = 0;
  trace::Word largestGrowth_ = 0;  // From one commit to the next.
  trace::Word startAt_ = fullAt() / 2;
};

}  // namespace hsareplay::capture
