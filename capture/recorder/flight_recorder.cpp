#include "capture/recorder/flight_recorder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

namespace hsareplay::capture {

FlightRecorder::~FlightRecorder() {
  if (nextFile_) ::unlink(temporaryPath().c_str());
}

// Below the limit by as much as may be written before the next commit.
Word FlightRecorder::fullAt() const {
  return limit_ - std::clamp(2 * largestGrowth_, limit_ / 8, limit_ / 2);
}

void FlightRecorder::observe(const trace::Event& event, trace::TraceWriter& writer) {
  checkpointer_.observe(event);
  if (!next_ && writer.position().bytes >= startAt_ && checkpointer_.allowsCut()) startSuccessor(writer);
}

void FlightRecorder::startSuccessor(trace::TraceWriter& writer) {
  writer.flush();
  // Where the file system allows, the new file has no name yet, so a killed recorder leaves none behind.
  const std::string folder = std::filesystem::absolute(path_).parent_path();
  nextFile_ = {::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR), path_};
  if (!nextFile_) nextFile_ = {File::open(temporaryPath(), O_WRONLY | O_CREAT | O_EXCL).release(), path_};
  header_.first_event = writer.events();
  trace::TraceWriter& next =
      next_.emplace([this](std::uint64_t offset, Bytes bytes) { nextFile_.writeAt(offset, bytes); }, header_);
  checkpointer_.write(next);
  next.flush();
  checkpointBytes_ = next.position().bytes;
  if (checkpointBytes_ <= fullAt() * 3 / 4) return;
  limit_ = 4 * checkpointBytes_;
  warn_(fmt::format(
      "--keep-last is too small for {}: what is alive takes {} bytes, so the trace may grow to {}", path_,
      checkpointBytes_, limit_));
}

const trace::TraceWriter* FlightRecorder::successorIfFull(Word traceBytes) {
  largestGrowth_ = std::max(largestGrowth_, traceBytes - std::exchange(lastBytes_, traceBytes));
  if (!next_) startAt_ = (fullAt() + checkpointBytes_) / 2;
  if (!next_ || traceBytes < fullAt()) return nullptr;
  lastBytes_ = next_->position().bytes;
  return &*next_;
}

File FlightRecorder::takeOver() {
  const std::string temporary = temporaryPath();
  const std::string unnamed = fmt::format("/proc/self/fd/{}", nextFile_.descriptor());
  if ((::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) != 0 &&
       errno != EEXIST) ||
      ::rename(temporary.c_str(), path_.c_str()) != 0)
    throw systemError("cannot replace " + path_);
  next_.reset();
  return std::exchange(nextFile_, {});
}

}  // namespace hsareplay::capture
