// Learns when kernels and copies have completed, for their times and their results.
//
// It adds no packet and no thread. It looks after each of the program's polls, and before a signal is reused,
// which is as soon as the program can know. A dispatch without a completion signal is lent one.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "capture/tap/thread_log.h"
#include "rocm/api/entries.h"

namespace hsareplay::capture {

class CompletionWatch {
 public:
  struct Work {
    Word signal = 0;
    Word queue = 0;  // 0 for a copy.
    Word index = 0;
    Word gpu = 0;
    bool isTimed = false;
    // Its thread submits nothing more until it ends, so the next decrement of a signal that counts is its
    // own.
    bool isHeld = false;
    // Told of the value that the signal is below by then.
    std::function<void(ThreadLog&, std::int64_t bound)> onComplete{};
  };

  explicit CompletionWatch(const ApiEntries& runtime) : runtime_(runtime) {}

  // Before the device can start it. Returns the signal that it lends if the work has none, or else 0.
  Word add(Work work);
  // For work that the runtime refused, and a signal that is about to be reused.
  void forgetSignal(Word signal);
  void forgetQueue(Word queue);

  void look(ThreadLog& log);
  // The runtime is shutting down, and takes the signals with it.
  void clear();

 private:
  struct Pending {
    Work work;
    std::int64_t bound = 1;
    bool isLent = false;
  };

  bool takeIfComplete(ThreadLog& log, const Pending& pending);
  void release(const Pending& pending);

  const ApiEntries& runtime_;
  std::mutex mutex_;
  std::map<Word, std::list<Pending>> byQueue_;
  std::unordered_map<Word, std::int64_t> users_;  // Of the program's signals.
  std::vector<Word> spare_;
};

}  // namespace hsareplay::capture
