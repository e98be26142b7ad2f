// Takes over a queue whose creation no tap has seen, when the program first uses its write index.
//
// The trace gets an hsa_queue_create that the program never called, so that readers meet nothing new but the
// description's mark. Nothing is known of how the program uses such a queue, so its packets are never held
// back.
#pragma once

#include <unordered_set>

#include "capture/tap/queues/live_queues.h"

namespace hsareplay::capture {

class QueueAdoption {
 public:
  QueueAdoption(const ApiEntries& runtime, LiveQueues& queues) : runtime_(runtime), queues_(queues) {}

  // For a queue that a recorded call has made, and whose packets the upper tap does not copy.
  void ignore(Word queue);
  void forget(Word queue);
  void clear();

  // Before a call that uses the write index of a queue that has no tap.
  void consider(ThreadLog& log, Word queue);

 private:
  Word agentOf(Word queue) const;
  void adopt(ThreadLog& log, Word queue);

  const ApiEntries& runtime_;
  LiveQueues& queues_;
  std::recursive_mutex mutex_;  // A tool may make a queue inside any call from here.
  std::unordered_set<Word> ignored_;
  bool hasWarned_ = false;
};

}  // namespace hsareplay::capture
