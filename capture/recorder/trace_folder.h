// The folder that traces go into, and the start of each process's recording there.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "capture/handshake.h"
#include "capture/recorder/recording.h"

namespace hsareplay::capture {

// Finds the rate of the rings' clock, from the time that passes between its construction and its first use.
class Calibration {
 public:
  Calibration();

  // The TSC, if the kernel trusts it to agree between processors. Waits until a few milliseconds have passed.
  trace::RingClock clock() const;

 private:
  struct Readings {
    Word ticks = 0;
    Nanoseconds time = 0;
  };

  static Readings readBothClocks();

  std::optional<Readings> first_;
};

class TraceFolder {
 public:
  using Warn = std::function<void(const std::string&)>;

  // `keepLast` is a size as people write it, or empty. Throws Error.
  TraceFolder(std::string path, const std::string& keepLast, Warn warn);

  // Null while the request has not arrived. Throws Error, and then leaves no file and no answer.
  std::unique_ptr<Recording> answer(const Request& request) const;

 private:
  const std::string path_;
  const Word keepLast_;  // 0 for all.
  const Warn warn_;
  const Calibration calibration_;
};

}  // namespace hsareplay::capture
