// Owners of HIP's objects, and the way in which a program writes down what it saw.
#pragma once

#include <cinttypes>
#include <cstring>
#include <string>
#include <vector>

#include "tests/clients/expect.h"
#include "tests/playback/kernels.h"

#define OK(call) EXPECT((call) == hipSuccess)

namespace playback {

// What a program saw, as " label=value" for each thing.
class Seen {
 public:
  void add(const char* label, Word value) {
    char digits[24];
    static_cast<void>(snprintf(digits, sizeof digits, "=%" PRIx64, value));
    text_.append(" ").append(label).append(digits);
  }
  void add(const char* label, const std::vector<Word>& words) {
    add(label, digestOf(words.data(), words.size()));
  }
  void add(const Seen& other) { text_ += other.text_; }
  const char* text() const { return text_.c_str(); }

 private:
  std::string text_;
};

inline Word bitsOf(double value) {
  Word bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

enum class Memory { Device, Pinned, Managed, FineGrained };

template <class T = Word>
class Buffer {
 public:
  Buffer(Memory memory, size_t count) : memory_(memory), count_(static_cast<unsigned>(count)) {
    void* address = nullptr;
    if (memory == Memory::Device) OK(hipMalloc(&address, bytes()));
    if (memory == Memory::Pinned) OK(hipHostMalloc(&address, bytes()));
    if (memory == Memory::Managed) OK(hipMallocManaged(&address, bytes()));
    if (memory == Memory::FineGrained)
      OK(hipExtMallocWithFlags(&address, bytes(), hipDeviceMallocFinegrained));
    data_ = static_cast<T*>(address);
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    void* address = static_cast<void*>(data_);
    OK(memory_ == Memory::Pinned ? hipHostFree(address) : hipFree(address));
  }

  operator T*() const { return data_; }
  T* operator->() const { return data_; }
  T* data() const { return data_; }
  Memory memory() const { return memory_; }
  unsigned count() const { return count_; }
  size_t bytes() const { return count_ * sizeof(T); }

 private:
  Memory memory_;
  unsigned count_;
  T* data_ = nullptr;
};

class Stream {
 public:
  Stream() { OK(hipStreamCreateWithFlags(&stream_, hipStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { OK(hipStreamDestroy(stream_)); }

  operator hipStream_t() const { return stream_; }
  void synchronize() const { OK(hipStreamSynchronize(stream_)); }

 private:
  hipStream_t stream_ = nullptr;
};

class Event {
 public:
  Event() { OK(hipEventCreateWithFlags(&event_, hipEventDisableTiming)); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { OK(hipEventDestroy(event_)); }

  operator hipEvent_t() const { return event_; }
  // What `later` is given from now on waits for what `earlier` has been given.
  void order(hipStream_t earlier, hipStream_t later) const {
    OK(hipEventRecord(event_, earlier));
    OK(hipStreamWaitEvent(later, event_, 0));
  }

 private:
  hipEvent_t event_ = nullptr;
};

// Into pageable memory. It returns when the copy has ended.
template <class T>
std::vector<T> download(const T* from, size_t count, hipStream_t stream = nullptr) {
  std::vector<T> values(count);
  OK(hipMemcpyAsync(values.data(), from, count * sizeof(T), hipMemcpyDeviceToHost, stream));
  OK(hipStreamSynchronize(stream));
  return values;
}

template <class T>
void upload(T* to, const std::vector<T>& values, hipStream_t stream = nullptr) {
  OK(hipMemcpyAsync(static_cast<void*>(to), static_cast<const void*>(values.data()),
                    values.size() * sizeof(T), hipMemcpyHostToDevice, stream));
  OK(hipStreamSynchronize(stream));
}

inline std::vector<Word> hostNoise(size_t count, Word key) {
  std::vector<Word> words(count);
  for (Word& word : words) word = key = mix(key + 1);
  return words;
}

// Whether a loop goes on. It ends on a result, or after many rounds where kernels compute nothing.
inline bool goesOn(unsigned round, Word result) { return round < 3 || (result % 4 != 0 && round < 100); }

// Spins, with no call at all.
inline Word take(Mailbox& mailbox) {
  while (__atomic_load_n(&mailbox.isFull, __ATOMIC_ACQUIRE) == 0) {
  }
  const Word value = mailbox.value;
  mailbox.isFull = 0;
  return value;
}

}  // namespace playback
