// A thread that looks at signals and queues while some wait is long. The device's writes pass through no
// call, so without it a trace could not tell a stuck program from one that was killed in an ordinary wait.
// It samples beneath the tools, whose locks may be what is stuck.
#pragma once

#include <condition_variable>
#include <thread>

#include "capture/tap/tap_context.h"

namespace hsareplay::capture {

class Sampler {
 public:
  // Throws std::system_error if there is no thread to be had.
  Sampler(TapContext& context, bool overTools);
  ~Sampler();

 private:
  struct Seen {
    Word actions = 0;
    Word polls = 0;
    unsigned sweepsSincePoll = 0;
  };

  void run();
  void sweep(ThreadLog& log);

  TapContext& context_;
  const bool overTools_;
  std::map<trace::ThreadId, Seen> seen_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace hsareplay::capture
