// The queues whose packets one tap copies. One is added after the runtime has made it, and removed before the
// runtime destroys it.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "capture/tap/queues/queue_tap.h"

namespace hsareplay::capture {

// What a reader needs to know of a queue that a call has just created.
fb::QueueInfoT describeQueue(const Function& creator, const Args& args);

class LiveQueues {
 public:
  LiveQueues(const ApiEntries& next, trace::Tap tap, fb::PacketMode mode, ContentTap* contents)
      : next_(next), tap_(tap), direct_(mode == fb::PacketMode::Copy), contents_(contents) {}

  // Starts to copy the packets of the queue that a call has just created, and logs the queue. An agent has
  // one cooperative queue, which every request for one returns.
  void add(ThreadLog& log, Origin origin, const Function& creator, const Args& args, bool isAdopted = false);
  // An intercept queue's packets are logged by a handler, so the ring beneath it is only sampled.
  void addIntercepted(Word queue);
  void remove(ThreadLog& log, Word queue);

  // An adopted queue may be destroyed as it was created, unseen. So before any call that could do that, this
  // leaves such queues alone, until resume() is told that the program still uses one.
  void suspendAdopted();
  // False unless the queue had been adopted and is still the same.
  bool resume(Word queue);
  void removeIfAdopted(ThreadLog& log, Word queue);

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

  // Logs each queue whose indices or headers have changed since it was last sampled, and the slots that its
  // device cannot see.
  void sample(ThreadLog& log, const ApiEntries& runtime);

  // The runtime is shutting down, and takes everything with it.
  void clear(ThreadLog& log);

 private:
  struct Sample {
    std::array<Word, 3> words{};
    std::vector<Word> headers{};

    bool operator==(const Sample&) const = default;
  };
  struct Queue {
    std::unique_ptr<QueueTap> tap;
    unsigned users = 0;
    bool isAdopted = false;
    bool isSuspended = false;
    Sample lastSample{};
  };
  struct Intercepted {
    RingBeneath ring;
    Sample lastSample{};
    bool wasIdle = false;
  };

  void index(QueueTap& tap);
  void unindex(const QueueTap& tap);
  void forget(ThreadLog& log, const Queue& queue);
  void logIfChanged(ThreadLog& log, Sample& last, Sample now) const;
  void sampleIntercepted(ThreadLog& log, const ApiEntries& runtime);

  const ApiEntries& next_;
  const trace::Tap tap_;
  const bool direct_;
  ContentTap* const contents_;
  // Recursive, because a tool below may create or destroy something inside any call made from here.
  std::recursive_mutex mutex_;
  std::map<Word, Queue> queues_;
  std::map<Word, Intercepted> intercepted_;
  // Of suspended queues that have gone. A thread may have been in one when its queue was suspended.
  std::vector<std::unique_ptr<QueueTap>> retired_;
  std::atomic<bool> hasAdopted_ = false;
  QueueIndex byQueue_;
  QueueIndex byDoorbell_;
};

}  // namespace hsareplay::capture
