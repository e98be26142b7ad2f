#include "capture/ring_producer.h"

#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

#include "capture/patience.h"

namespace hsareplay::capture {

using trace::StopReason;

void warn(std::string_view first, std::string_view second, std::string_view third) {
  const auto part = [](std::string_view text) {
    return iovec{const_cast<char*>(std::to_address(text.begin())), text.size()};
  };
  const std::array line{part("hsareplay: "), part(first), part(second), part(third), part("\n")};
  [[maybe_unused]] const ssize_t written = ::writev(STDERR_FILENO, line.data(), line.size());
}

bool RingPool::writerIsAlive() {
  const int state = pthread_mutex_trylock(&header_.writerAlive);
  if (state == 0 || state == EOWNERDEAD) pthread_mutex_unlock(&header_.writerAlive);
  return state == EBUSY;
}

template <class Condition>
bool RingPool::awaitWriter(Condition isDone) {
  if (isDone()) return true;
  constexpr Nanoseconds kShortestNap = 100'000;
  const int programErrno = errno;
  ++waitingThreads_;
  Patience patience;
  for (Word generation = header_.generation; !stopped() && !isDone();) {
    // A writer that moves its journal is at work, if only on other rings.
    if (const Word latest = header_.generation; std::exchange(generation, latest) != latest) patience = {};
    if (!writerIsAlive()) {
      stop(StopReason::WriterGone);
    } else if (patience.isOver()) {
      stop(StopReason::WriterStalled);
    } else {
      const timespec nap =
          kernel::timespecOf(std::clamp(patience.waited() / 64, kShortestNap, Patience::kLongestNap));
      ::nanosleep(&nap, nullptr);
      patience.countNap();
    }
  }
  --waitingThreads_;
  errno = programErrno;
  return !stopped();
}

RingProducer RingPool::claim() {
  std::uint32_t index = header_.claimed;
  do {
    if (index >= trace::RingFileHeader::kMaxRings) stop(StopReason::TooManyThreads);
    if (stopped()) return {};
  } while (!header_.claimed.compare_exchange_weak(index, index + 1));
  if (!awaitWriter([&] { return header_.provisioned > index; })) return {};
  return {*this, index};
}

void RingPool::stop(StopReason reason) {
  StopReason expected = StopReason::None;
  if (header_.stopReason.compare_exchange_strong(expected, reason))
    warn("recording has stopped, because ", explain(reason), "; the program runs on");
}

void RingPool::stop(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return stop(StopReason::OutOfMemory);
  if (!stopped()) warn(error.what());
  stop(StopReason::CaptureFailed);
}

RingProducer::RingProducer(RingPool& pool, std::size_t index)
    : pool_(&pool),
      control_(&pool.header_.rings[index]),
      words_(pool.header_.wordsOfRing(index)),
      mask_(pool.header_.ringWords - 1),
      head_(control_->head),
      clock_(pool.header_.clock) {}

bool RingProducer::makeRoom(Word size) {
  if (pool_ == nullptr || pool_->stopped()) return false;
  return pool_->awaitWriter([&] {
    limit_ = control_->tail.load(std::memory_order_acquire) + mask_ + 1;
    return head_ + size <= limit_;
  });
}

void RingProducer::copyData(Word at, Bytes data) {
  for (std::size_t done = 0; done < data.size(); done += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, &data[done], std::min(sizeof word, data.size() - done));
    words_[at++ & mask_] = word;
  }
}

}  // namespace hsareplay::capture
