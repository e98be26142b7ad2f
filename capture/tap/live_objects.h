// The signals, groups and queues that exist, so that the sampler never touches one that does not.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "capture/tap/queue_tap.h"

namespace hsareplay::capture {

// An object is added after the runtime has made it, and removed before the runtime destroys it.
class LiveObjects {
 public:
  LiveObjects(const trace::ApiEntries& next, bool directQueues) : next_(next), directQueues_(directQueues) {}

  void addSignal(Word signal, Word value);
  void removeSignal(Word signal);

  void addGroup(Word group, Word members);
  void removeGroup(Word group);
  Word membersOf(Word group);

  // An agent has one cooperative queue, which every request for one returns.
  const QueueTap& addQueue(hsa_queue_s* queue);
  void removeQueue(ThreadLog& log, Word queue);

  QueueTap* findByQueue(Word queue) const { return byQueue_.find(queue); }
  QueueTap* findByDoorbell(Word signal) const { return byDoorbell_.find(signal); }

  // See QueueTap::catchUp.
  bool catchUp(ThreadLog& log);

  // Logs each signal and queue that has changed since it was last sampled, and each awaited signal that
  // never was.
  void sample(ThreadLog& log, std::span<const Word> awaited);

  // The runtime is shutting down, and takes everything with it.
  void clear(ThreadLog& log);

 private:
  struct Signal {
    Word value;
    bool sampled = false;
  };
  struct Queue {
    std::unique_ptr<QueueTap> tap;
    unsigned users = 0;
    std::optional<std::array<Word, 3>> lastSample;
  };

  void forget(ThreadLog& log, QueueTap& tap);

  const trace::ApiEntries& next_;
  const bool directQueues_;
  // Recursive, because a tool below may create or destroy something inside any call made from here.
  std::recursive_mutex mutex_;
  std::map<Word, Signal> signals_;
  std::unordered_map<Word, Word> groups_;
  std::map<Word, Queue> queues_;
  QueueIndex byQueue_;
  QueueIndex byDoorbell_;
};

}  // namespace hsareplay::capture
