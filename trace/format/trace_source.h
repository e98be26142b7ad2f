// The bytes of a trace as they were at one moment, including what only its ring file holds.
#pragma once

#include "os/file.h"

namespace hsareplay::trace {

class TraceSource {
 public:
  static TraceSource open(const std::string& path);
  static TraceSource fromBytes(std::string name, Buffer bytes);

  const std::string& name() const { return name_; }
  std::uint64_t size() const { return fileBytes_ + rest_.size(); }
  std::size_t readAt(std::uint64_t offset, std::span<std::uint8_t> into) const;

  // Whether the end comes from the ring file. If so, the trace is the first fileBytes() of its file,
  // followed by recoveredFrames().
  bool isRecovered() const { return file_ && !rest_.empty(); }
  std::uint64_t fileBytes() const { return fileBytes_; }
  Bytes recoveredFrames() const { return rest_; }

 private:
  TraceSource() = default;

  std::string name_;
  File file_;
  std::uint64_t fileBytes_ = 0;
  Buffer rest_;
};

// A file stands for itself, and a folder for the traces in it, sorted. Throws Error if there are none.
std::vector<std::string> findTraces(const std::string& path);

// Like findTraces(), but throws an Error that lists the traces if there are several.
std::string findOneTrace(const std::string& path);

inline constexpr std::string_view kTraceSuffix = ".hsatrace";

}  // namespace hsareplay::trace
