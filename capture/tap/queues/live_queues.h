// The queues whose packets one tap copies. One is added after the runtime has made it, and removed before the
// runtime destroys it.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "capture/tap/queues/queue_tap.h"

namespace hsareplay::capture {

// Logs what a reader needs to know of a queue that a call has just created.
void logQueue(ThreadLog& log, Origin origin, trace::Tap tap, const Function& creator, const Args& args,
              Word writeIndex);

class LiveQueues {
 public:
  LiveQueues(const ApiEntries& next, trace::Tap tap, fb::PacketMode mode, ContentTap* contents)
      : next_(next), tap_(tap), direct_(mode == fb::PacketMode::Copy), contents_(contents) {}

  // An agent has one cooperative queue, which every request for one returns.
  const QueueTap& add(Word queue);
  void remove(ThreadLog& log, Word queue);

  // The tap that this call has to go through, if any.
  [[gnu::always_inline]] QueueTap* findFor(const Function& function, Word firstArgument) const {
    if (usesWriteIndex(function.role)) return byQueue_.find(firstArgument);
    return function.role == Role::Store ? byDoorbell_.find(firstArgument) : nullptr;
  }
  static constexpr bool usesWriteIndex(Role role) {
    return writesIndex(role) || role == Role::LoadWriteIndex;
  }

  // See QueueTap::catchUp.
  bool catchUp(ThreadLog& log, bool onlyIfRung);

  // Logs each queue whose indices have changed since it was last sampled, and the slots that its
  // device cannot see.
  void sample(ThreadLog& log, const ApiEntries& runtime);

  // The runtime is shutting down, and takes everything with it.
  void clear(ThreadLog& log);

 private:
  struct Queue {
    std::unique_ptr<QueueTap> tap;
    unsigned users = 0;
    std::optional<std::array<Word, 3>> lastSample{};
  };

  void forget(ThreadLog& log, QueueTap& tap);

  const ApiEntries& next_;
  const trace::Tap tap_;
  const bool direct_;
  ContentTap* const contents_;
  // Recursive, because a tool below may create or destroy something inside any call made from here.
  std::recursive_mutex mutex_;
  std::map<Word, Queue> queues_;
  QueueIndex byQueue_;
  QueueIndex byDoorbell_;
};

}  // namespace hsareplay::capture
