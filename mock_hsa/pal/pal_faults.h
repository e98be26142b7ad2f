// Which of the mock PAL's calls fail or are late.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "mock_hsa/pal/pal.h"

namespace hsareplay::pal {

enum class Call : std::uint8_t {
  Submit,
  Fence,
  Initialize,
  RegisterQueue,
  RegisterCode,
  CountInstances,
  Begin,
  SampleClocks,
  TimedSubmit,
  BeginSample,
  EndSample,
  End,
  Results,
  Pause,
  Request,
  Parameters,
  BeginTrace,
  Abort,
  Write,
  EndTrace,
};
inline constexpr std::string_view kCallNames[] = {
    "submit",          "fence",       "initialize",    "register-queue", "register-code",
    "count-instances", "begin",       "sample-clocks", "timed-submit",   "begin-sample",
    "end-sample",      "end",         "results",       "pause",          "request",
    "parameters",      "begin-trace", "abort",         "write",          "end-trace"};

struct PalFault {
  // CALL[,nth=N][,count=N|all][,late=TIME], and any more after semicolons. Throws Error.
  static std::vector<PalFault> parse(std::string_view text);

  Call call = Call::Submit;
  Word nth = 1;
  Word count = 1;
  Nanoseconds delay = 0;  // 0 makes the call fail, and anything else makes it late.
};

class PalFaults {
 public:
  PalFaults(Clock& clock, std::vector<PalFault> faults) : clock_(clock), faults_(std::move(faults)) {}

  // For a blocking call: a delay makes it sleep.
  Result block(Call call);
  // For a polled call: a delay makes it return NotReady. Its repeats count as one call.
  Result poll(Call call);
  void forgetPolls() { readyAt_.clear(); }

  // The faults that were never triggered.
  std::vector<PalFault> unused() const;

 private:
  const PalFault* trigger(Call call);

  Clock& clock_;
  const std::vector<PalFault> faults_;
  std::map<Call, Word> counts_;
  std::map<Call, Nanoseconds> readyAt_;
};

}  // namespace hsareplay::pal
