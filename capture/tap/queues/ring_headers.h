// Reads the headers in a hardware queue's ring, which show how far the device has got where its read index
// lags.
#pragma once

#include "trace/format/header_sample.h"

namespace hsareplay::capture {

// `slots` has room for `size` packets. Every slot from `read` up to `end` must have been filled.
trace::HeaderSample sampleHeaders(const Word* slots, Word size, Word read, Word end);

// The hardware queue beneath one of ROCr's intercept queues. Without it, a trace could not tell which of
// several kernels with no completion signal is stuck.
//
// No function gives that queue, so it is looked for in ROCr's own objects, by reads that cannot fault. Only
// a queue with the intercept queue's id and size, whose doorbell points back to it, is accepted.
class RingBeneath {
 public:
  explicit RingBeneath(Word interceptQueue) : proxy_(interceptQueue) {}

  // Nothing if the hardware queue cannot be found. The intercept queue must be alive.
  std::optional<trace::HeaderSample> sample();

 private:
  Word proxy_;
  std::optional<Word> hardware_;  // 0 once the search has failed.
};

}  // namespace hsareplay::capture
