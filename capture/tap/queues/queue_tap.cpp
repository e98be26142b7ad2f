#include "capture/tap/queues/queue_tap.h"

#include <hsa/hsa.h>

#include "capture/tap/calls/call_recorder.h"
#include "capture/tap/contents/content_tap.h"

namespace hsareplay::capture {

QueueTap::QueueTap(const ApiEntries& next, trace::Tap tap, hsa_queue_t* queue, bool direct,
                   ContentTap* contents)
    : next_(next),
      tap_(tap),
      contents_(contents),
      queue_(toWord(queue)),
      id_(queue->id),
      doorbell_(queue->doorbell_signal.handle),
      slots_(static_cast<Word*>(queue->base_address)),
      size_(queue->size),
      reserved_(realWriteIndex()),
      hasGoneDirect_(direct),
      copied_(reserved_),
      announced_(copied_),
      knownRead_(readIndex()) {
  if (direct) reserved_ |= kDirect;
}

bool QueueTap::isOf(const hsa_queue_t& queue) const {
  return queue.id == id_ && queue.doorbell_signal.handle == doorbell_ && queue.base_address == slots_;
}

Word QueueTap::readIndex() const {
  return next_.call<FunctionId::hsa_queue_load_read_index_scacquire>(queue_);
}

Word QueueTap::realWriteIndex() const {
  return next_.call<FunctionId::hsa_queue_load_write_index_scacquire>(queue_);
}

Word QueueTap::currentWriteIndex(const ApiEntries& api) const {
  const Word reserved = reserved_.load();
  return (reserved & kDirect) == 0 ? reserved
                                   : api.call<FunctionId::hsa_queue_load_write_index_scacquire>(queue_);
}

Word QueueTap::passThrough(const Function& function, Word first, Word second) {
  if (!hasGoneDirect_) waitUntilIdle();
  return callEntry(next_[function.id], queue_, first, second);
}

Word QueueTap::storeWriteIndex(const Function& function, Word value) {
  // Moving the index forward needs no lock, so a signal handler may do it.
  if (Word old = reserved_; old <= value && value < kDirect && reserved_.compare_exchange_strong(old, value))
    return 0;
  const std::lock_guard lock(mutex_);
  if (value < copied_ || (value & kDirect) != 0) {
    goDirect();
    copied_ = value;
  }
  if (isDirect()) return passThrough(function, value, 0);
  reserved_ = value;
  return 0;
}

void QueueTap::goDirect() {
  const Word reserved = reserved_.fetch_or(kDirect);
  if ((reserved & kDirect) == 0 && reserved > realWriteIndex())
    next_.call<FunctionId::hsa_queue_store_write_index_screlease>(queue_, reserved);
  hasGoneDirect_ = true;
}

bool QueueTap::noticeOtherProducer() {
  // In this order, since our own publishing never moves the real index past what has been reserved.
  const Word real = realWriteIndex();
  if (real <= reserved_.load()) return false;
  const std::lock_guard lock(mutex_);
  goDirect();
  return true;
}

void QueueTap::recordOtherProducer(ThreadLog& log) {
  const std::lock_guard lock(mutex_);
  if (noticeOtherProducer() || isDirect()) copyWhatIsLeft(log);
}

[[gnu::always_inline]] inline void QueueTap::logSlot(ThreadLog& log, Kind kind, Origin origin, Word index,
                                                     const AqlPacket& packet) const {
  std::array<Word, 2 + kPacketWords> words{queue_, index};
  std::ranges::copy(packet.words, words.begin() + 2);
  log.write(kind, origin, FunctionId::None, words, {}, tap_);
}

bool QueueTap::copyNext(ThreadLog& log) {
  // Until the device has passed the packet of the lap before, the slot holds that one.
  if (copied_ >= knownRead_ + size_) knownRead_ = readIndex();
  AqlPacket packet;
  Word* const slot = slotAt(copied_);
  if (copied_ >= knownRead_ + size_ || !packet.loadFrom(slot)) return false;
  // On a direct queue the slot may belong to the next lap by now.
  if (isDirect() && readIndex() > copied_ && realWriteIndex() > copied_ + size_) return false;
  if (contents_ != nullptr) [[unlikely]] {
    const Probing probing(log);
    log.guard([&] {
      afterDoorbell_ = contents_->onPacket(log, queue_, copied_, packet, isDirect() ? nullptr : slot);
    });
  }
  logSlot(log, Kind::Packet, log.origin, copied_++, packet);
  return true;
}

bool QueueTap::publish(ThreadLog& log, FunctionId store) {
  if (contents_ != nullptr && contents_->holdsThreads()) [[unlikely]]
    return publishOneByOne(log, store);
  const Word first = copied_;
  const Word reserved = reserved_.load();
  while (copied_ < reserved && copyNext(log)) {
  }
  return announce(store, first);
}

// A packet that has not been rung for is left to its own doorbell, because waiting for it would be in vain.
bool QueueTap::publishOneByOne(ThreadLog& log, FunctionId store) {
  const Word first = copied_;
  while (copied_ < std::min(reserved_.load(), rung_) && copyNext(log)) {
    const ContentTap::AfterDoorbell next = std::exchange(afterDoorbell_, nullptr);
    announce(store, copied_ - 1);
    const Probing probing(log);
    if (next) log.guard([&] { next(log); });
  }
  return copied_ != first;
}

// Another thread that is filling an earlier slot would publish this thread's packet, while this one runs on.
void QueueTap::awaitPublication(Word index) {
  publicationLimit_.waitUntil([&] {
    const std::unique_lock lock(mutex_);
    return copied_ > index || isDirect() || index >= reserved_.load();
  });
}

[[gnu::always_inline]] inline bool QueueTap::announce(FunctionId store, Word first) {
  if (copied_ != first) next_.call<FunctionId::hsa_queue_store_write_index_screlease>(queue_, copied_);
  // A doorbell beyond the program's own would hide its mistake of ringing for too few packets.
  const Word due = std::min(copied_, rung_);
  if (copied_ == first && due <= announced_) return false;
  announced_ = due;
  callEntry(next_[store], doorbell_, due - 1);
  return true;
}

void QueueTap::copyWhatIsLeft(ThreadLog& log) {
  for (const Word end = realWriteIndex(); copied_ < end;) {
    if (copyNext(log)) continue;
    const Word consumed = std::min(readIndex(), end);
    if (consumed <= copied_) return;
    fb::MissedPacketsT missed;
    missed.queue = queue_;
    missed.first = copied_;
    missed.count = consumed - copied_;
    log.writeDetail(log.origin, missed, tap_);
    copied_ = consumed;
  }
}

void QueueTap::ring(ThreadLog& log, FunctionId store, Word value) {
  if (log.interrupted != nullptr && (contents_ != nullptr || log.mayInterruptDoorbell())) [[unlikely]] {
    for (Word left = leftToRing_; left <= value && !leftToRing_.compare_exchange_weak(left, value + 1);) {
    }
    return;
  }
  ringNow(log, store, value);
  while (leftToRing_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    if (const Word left = leftToRing_.exchange(0)) ringNow(log, store, left - 1);
  }
  if (contents_ != nullptr && contents_->holdsThreads()) [[unlikely]]
    awaitPublication(value);
}

inline void QueueTap::ringNow(ThreadLog& log, FunctionId store, Word value) {
  const Scoped<bool> ringing(log.ringsDoorbell, true);
  const std::lock_guard lock(mutex_);
  // A doorbell that ran ahead of the index can let the device pass a slot that was never copied.
  const bool overtaken = rung_ > copied_ && readIndex() > copied_;
  if (!isDirect() && (realWriteIndex() != copied_ || overtaken)) goDirect();
  rung_ = std::max(rung_, value + 1);
  if (isDirect()) {
    copyWhatIsLeft(log);
  } else {
    publish(log, store);
    if (value < reserved_.load()) return;
  }
  callEntry(next_[store], doorbell_, value);
}

bool QueueTap::catchUp(ThreadLog& log, bool onlyIfRung) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (const Word left = lock ? leftToRing_.exchange(0) : 0) {
    ringNow(log, FunctionId::hsa_signal_store_screlease, left - 1);
    return true;
  }
  if (!lock || (onlyIfRung && rung_ <= copied_)) return false;
  // A program that rings the hardware's doorbell itself never gets to ring().
  if (!isDirect() && (realWriteIndex() != copied_ || readIndex() > copied_)) goDirect();
  if (!isDirect()) return rung_ > copied_ && publish(log, FunctionId::hsa_signal_store_screlease);
  // Where no doorbell is seen, a kernel at the read index may be running all the same.
  const Word read = readIndex();
  const bool isRungUnseen = rung_ == 0 && (read > 0 || hasDirectDoorbell_);
  if (rung_ > copied_ || read > copied_ || isRungUnseen) copyWhatIsLeft(log);
  return false;
}

void QueueTap::sampleSlots(ThreadLog& log, Word read, Word write) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  // The program's packets are complete by the time they reach the lower tap, so a gap there is a tool's.
  const Origin origin = tap_ == trace::Tap::Upper ? Origin::Program : Origin::Tool;
  const auto sample = [&](Word index, const AqlPacket& packet) {
    if (std::exchange(sampled_[index], packet).words != packet.words)
      logSlot(log, Kind::SlotSample, origin, index, packet);
  };
  Word next = std::max(copied_, read);
  sampled_.erase(sampled_.begin(), sampled_.lower_bound(next));
  for (Word index = next; index < std::min(write, read + size_); ++index) {
    AqlPacket packet;
    if (!packet.loadFrom(slotAt(index))) continue;
    while (next < index) sample(next++, {{HSA_PACKET_TYPE_INVALID}});
    sample(next++, packet);
  }
}

std::optional<trace::HeaderSample> QueueTap::headersFrom(Word read) {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return std::nullopt;
  const Word end = copied_;
  // A slot that is filled again meanwhile only looks as if the device had yet to take it.
  lock.unlock();
  return sampleHeaders(slots_, size_, read, end);
}

void QueueIndex::insert(Word key, QueueTap* tap) {
  std::atomic<Node*>& bucket = buckets_[bucketOf(key)];
  for (Node* node = bucket; node != nullptr; node = node->next) {
    if (node->key != kVacant) continue;
    node->tap = tap;
    node->key = key;
    return;
  }
  bucket = &nodes_.emplace_back(key, tap, bucket.load());
}

void QueueIndex::erase(Word key) {
  for (Node* node = buckets_[bucketOf(key)]; node != nullptr; node = node->next) {
    if (node->key == key) node->key = kVacant;
  }
}

}  // namespace hsareplay::capture
