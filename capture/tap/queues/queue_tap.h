// Copies every packet of a queue before the device can see it.
//
// The device invalidates a packet as soon as it is done with it, which another producer's doorbell can
// make it do before the packet's own. So the write index that the program sees is kept here. At a doorbell
// the packets that are complete and contiguous are copied, and only then is the real index moved past
// them. The real doorbell is rung for as many of them as the program has rung for.
//
// If something else moves the real index, the queue goes "direct": the program's calls pass through,
// packets are copied if they are still there, and those that are not are marked as missed.
#pragma once

#include <functional>
#include <map>

#include "capture/tap/queues/ring_headers.h"
#include "capture/tap/results/hold_limit.h"
#include "capture/tap/thread_log.h"
#include "rocm/api/entries.h"
#include "rocm/aql.h"

struct hsa_queue_s;

namespace hsareplay::capture {

class ContentTap;

class QueueTap {
 public:
  QueueTap(const ApiEntries& next, trace::Tap tap, hsa_queue_s* queue, bool direct, ContentTap* contents);

  Word queue() const { return queue_; }
  Word doorbell() const { return doorbell_; }

  // A load or update of the write index, in place of the runtime's `function`.
  [[gnu::always_inline]] Word writeIndex(const Function& function, Word first, Word second) {
    Word old = first;
    if (function.role == Role::AddWriteIndex) {
      old = reserved_.fetch_add(first);
    } else if (function.role == Role::CasWriteIndex && (first & kDirect) == 0) {
      reserved_.compare_exchange_strong(old, second);
    } else if (function.role == Role::StoreWriteIndex) {
      return storeWriteIndex(function, first);
    } else {
      old = reserved_.load();
    }
    return (old & kDirect) == 0 ? old : passThrough(function, first, second);
  }

  // A store to the doorbell, in place of the runtime's `store`.
  void ring(ThreadLog& log, FunctionId store, Word value);

  // A device that was rung waits at an unfinished slot, and needs no second doorbell once it is filled.
  // This stands in for that, if the queue is not in use. Returns whether it published anything.
  // With `onlyIfRung` it does not even look at an idle queue, which a tool below might block.
  bool catchUp(ThreadLog& log, bool onlyIfRung);

  // Logs what is new in the reserved slots that the device cannot see: each packet, and each unfilled slot
  // that has one behind it. `read` and `write` are the queue's indices.
  void sampleSlots(ThreadLog& log, Word read, Word write);
  // Of the packets that have been copied. Nothing if the queue is in use.
  std::optional<trace::HeaderSample> headersFrom(Word read);

  // Stops keeping the write index if something has moved the real one past it. Returns whether it has.
  bool noticeOtherProducer();
  // Then also records that producer's packets at once, and not at the next doorbell.
  void recordOtherProducer(ThreadLog& log);

  // The program is known to ring the hardware's doorbell without a call.
  void expectDirectDoorbell() { hasDirectDoorbell_ = true; }
  bool isDirect() const { return (reserved_.load() & kDirect) != 0; }
  // Whether the queue at this tap's address is still the one that it was made for.
  bool isOf(const hsa_queue_s& queue) const;

  void waitUntilIdle() { const std::lock_guard lock(mutex_); }

  // As the program sees it.
  Word currentWriteIndex(const ApiEntries& api) const;

 private:
  static constexpr Word kDirect = Word{1} << 63;

  void ringNow(ThreadLog& log, FunctionId store, Word value);
  Word storeWriteIndex(const Function& function, Word value);
  Word passThrough(const Function& function, Word first, Word second);
  Word readIndex() const;
  Word realWriteIndex() const;
  void goDirect();
  Word* slotAt(Word index) const { return slots_ + (index & (size_ - 1)) * kPacketWords; }
  void logSlot(ThreadLog& log, Kind kind, Origin origin, Word index, const AqlPacket& packet) const;
  bool copyNext(ThreadLog& log);
  bool publish(ThreadLog& log, FunctionId store);
  bool publishOneByOne(ThreadLog& log, FunctionId store);
  // Shows the device the packets that have been copied from `first` on.
  bool announce(FunctionId store, Word first);
  void awaitPublication(Word index);
  void copyWhatIsLeft(ThreadLog& log);

  const ApiEntries& next_;
  const trace::Tap tap_;
  ContentTap* const contents_;  // Null unless it wants to see the packets.
  const Word queue_;
  const Word id_;
  const Word doorbell_;
  Word* const slots_;
  const Word size_;
  std::atomic<Word> reserved_;
  std::atomic<bool> hasGoneDirect_;  // The real index has caught up too.
  // One more than the highest value of a signal handler that could not take the lock. The interrupted
  // doorbell or the sampler rings for it.
  std::atomic<Word> leftToRing_ = 0;

  // Recursive, because a tool below may submit to this queue from inside its doorbell.
  std::recursive_mutex mutex_;
  Word copied_;
  Word rung_ = 0;   // One more than the highest doorbell value.
  Word announced_;  // One more than the value that the real doorbell got last.
  Word knownRead_;
  bool hasDirectDoorbell_ = false;
  std::map<Word, AqlPacket> sampled_;
  std::function<void(ThreadLog&)> afterDoorbell_;  // For the packet that was copied last.
  HoldLimit publicationLimit_;
};

// Finds a queue's tap by the queue or by its doorbell, without a lock. The caller serialises changes.
class QueueIndex {
 public:
  QueueTap* find(Word key) const {
    for (const Node* node = buckets_[bucketOf(key)].load(std::memory_order_acquire); node != nullptr;
         node = node->next) {
      if (node->key.load(std::memory_order_acquire) == key) return node->tap;
    }
    return nullptr;
  }

  void insert(Word key, QueueTap* tap);
  void erase(Word key);

 private:
  static constexpr Word kVacant = ~Word{0};
  static constexpr unsigned kBucketBits = 10;

  // Never freed, only reused, so that a reader can always follow the chain.
  struct Node {
    Node(Word key, QueueTap* tap, Node* next) : key(key), tap(tap), next(next) {}

    std::atomic<Word> key;
    QueueTap* tap;
    Node* next;
  };

  static std::size_t bucketOf(Word key) { return key * 0x9e3779b97f4a7c15 >> (64 - kBucketBits); }

  std::array<std::atomic<Node*>, std::size_t{1} << kBucketBits> buckets_{};
  std::list<Node> nodes_;
};

}  // namespace hsareplay::capture
