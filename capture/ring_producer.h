// The program's end of the rings that trace/ring/ring_layout.h specifies.
#pragma once

#include "os/file.h"
#include "trace/ring/ring_layout.h"

namespace hsareplay::capture {

class RingProducer;

// Tells the user without allocating, and without stdio, whose locks and buffers are the program's.
void warn(std::string_view first, std::string_view second = {}, std::string_view third = {});

// Takes no lock and allocates nothing, so that a POSIX signal handler may use it.
class RingPool {
 public:
  explicit RingPool(trace::RingFileHeader& header) : header_(header) {}

  // Waits for the writer to make room in the file. The producer drops everything if recording has stopped.
  RingProducer claim();

  bool stopped() const {
    return header_.stopReason.load(std::memory_order_relaxed) != trace::StopReason::None;
  }
  // For every thread at once, so that the trace has no holes, and with one warning.
  void stop(trace::StopReason reason);
  // `error` is what the capture library's own work has thrown.
  void stop(const std::exception& error);

  bool hasWaitingThreads() const { return waitingThreads_ > 0; }

 private:
  friend class RingProducer;

  // Waits until the writer has made `isDone` true. Stops the recording and returns false if the writer is
  // gone, or has done nothing for too long.
  template <class Condition>
  bool awaitWriter(Condition isDone);
  bool writerIsAlive();

  trace::RingFileHeader& header_;
  std::atomic<unsigned> waitingThreads_ = 0;
};

// Owned by one thread. Appending takes no lock, no allocation and, unless the ring is full, no system call.
class RingProducer {
 public:
  RingProducer() = default;

  // A record must not be larger than half the ring. `isRough` if no order is inferred from its time.
  [[gnu::always_inline]] void append(trace::RecordHeader header, std::span<const Word> words, Bytes data = {},
                                     bool isRough = false) {
    const Word size = trace::RecordHeader::kWords + words.size() + wordsFor(data.size());
    if ((head_ + size > limit_ || pool_->stopped()) && !makeRoom(size)) [[unlikely]]
      return;
    Word* const ring = words_;
    const Word mask = mask_;
    Word at = head_;
    ring[at++ & mask] = header.bits;
    ring[at++ & mask] = isRough ? clock_.roughTicks() : clock_.ticks();
    for (const Word word : words) ring[at++ & mask] = word;
    // The writer has read what lies ahead, so it is in another processor's cache.
    asm("prefetchw %0" : : "m"(ring[(at + kPrefetchedWords) & mask]));
    if (!data.empty()) copyData(at, data);
    head_ += size;
    control_->head.store(head_, std::memory_order_release);
  }

  // Null if the producer drops everything.
  RingPool* pool() const { return pool_; }

 private:
  friend class RingPool;
  RingProducer(RingPool& pool, std::size_t index);

  static constexpr Word kPrefetchedWords = 64;

  bool makeRoom(Word size);
  void copyData(Word at, Bytes data);

  RingPool* pool_ = nullptr;
  trace::RingControl* control_ = nullptr;
  Word* words_ = nullptr;
  Word mask_ = 0;
  Word head_ = 0;
  Word limit_ = 0;  // The tail as last read, plus the ring's size.
  trace::RingClock clock_;
};

}  // namespace hsareplay::capture
