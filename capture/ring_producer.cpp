#include "capture/ring_producer.h"

#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

namespace hsareplay::capture {

using trace::StopReason;

void warn(std::string_view first, std::string_view second, std::string_view third) {
  const auto part = [](std::string_view text) {
    return iovec{const_cast<char*>(std::to_address(text.begin())), text.size()};
  };
  const std::array line{part("hsareplay: "), part(first), part(second), part(third), part("\n")};
  [[maybe_unused]] const ssize_t written = ::writev(STDERR_FILENO, line.data(), line.size());
}

RingProducer RingPool::claim() {
  std::unique_lock lock(mutex_);
  if (!released_.empty()) {
    const std::size_t index = released_.back();
    released_.pop_back();
    return {*this, index};
  }
  if (header_.claimed == trace::RingFileHeader::kMaxRings) stop(StopReason::TooManyThreads);
  if (stopped()) return {};
  const std::size_t index = header_.claimed++;
  lock.unlock();
  while (header_.provisioned <= index) {
    if (!waitForWriter()) return {};
  }
  return {*this, index};
}

void RingPool::release(RingProducer producer) {
  const std::lock_guard lock(mutex_);
  if (producer.pool_ != nullptr) released_.push_back(producer.index_);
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

bool RingPool::waitForWriter() {
  if (stopped()) return false;
  if (const int state = pthread_mutex_trylock(&header_.writerAlive); state != EBUSY) {
    stop(StopReason::WriterGone);
    if (state == 0 || state == EOWNERDEAD) pthread_mutex_unlock(&header_.writerAlive);
    return false;
  }
  const int programErrno = errno;
  constexpr timespec kNap{.tv_sec = 0, .tv_nsec = 100'000};
  nanosleep(&kNap, nullptr);
  errno = programErrno;
  return true;
}

RingProducer::RingProducer(RingPool& pool, std::size_t index)
    : pool_(&pool),
      control_(&pool.header_.rings[index]),
      words_(pool.header_.wordsOfRing(index)),
      mask_(pool.header_.ringWords - 1),
      head_(control_->head),
      clock_(pool.header_.clock),
      index_(index) {}

bool RingProducer::makeRoom(Word size) {
  if (pool_ == nullptr || pool_->stopped()) return false;
  do {
    limit_ = control_->tail.load(std::memory_order_acquire) + mask_ + 1;
    if (head_ + size <= limit_) return true;
  } while (pool_->waitForWriter());
  return false;
}

void RingProducer::copyData(Word at, Bytes data) {
  for (std::size_t done = 0; done < data.size(); done += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, &data[done], std::min(sizeof word, data.size() - done));
    words_[at++ & mask_] = word;
  }
}

}  // namespace hsareplay::capture
