// Programs that get their results through each kind of memory and copy.
#pragma once

#include <unistd.h>

#include <algorithm>

#include "tests/playback/resources.h"

namespace playback {

// The host and kernels take turns to write memory that both see. `device` is its address for kernels.
inline void takeTurns(Seen& seen, Word* host, Word* device, unsigned count) {
  for (unsigned i = 0; i < count; ++i) host[i] = i;
  for (Word round = 0; round < 4; ++round) {
    const unsigned first = host[0] % (count / 2);
    (round % 2 == 0 ? stir : sprinkle)<<<8, 64>>>(device + first, device + first, count - first, round + 1);
    OK(hipDeviceSynchronize());
    seen.add("words", host[0] = digestOf(host, count));
    host[count - 1 - round] = 0;
  }
}

inline void takeTurnsIn(Seen& seen, Memory memory) {
  const Buffer<> words(memory, 20'000);
  takeTurns(seen, words, words, words.count());
}

inline void pinned(Seen& seen) { takeTurnsIn(seen, Memory::Pinned); }
inline void managed(Seen& seen) { takeTurnsIn(seen, Memory::Managed); }
inline void fineGrained(Seen& seen) { takeTurnsIn(seen, Memory::FineGrained); }
// The CPU uses memory from hipMalloc, as it can with a large BAR.
inline void largeBar(Seen& seen) { takeTurnsIn(seen, Memory::Device); }

// The range starts and ends inside pages.
inline void registered(Seen& seen) {
  constexpr unsigned kCount = 5000;
  std::vector<Word> storage(kCount + 10);
  Word* host = &storage[5];
  void* device = nullptr;
  OK(hipHostRegister(host, kCount * sizeof(Word), hipHostRegisterMapped));
  OK(hipHostGetDevicePointer(&device, host, 0));
  takeTurns(seen, host, static_cast<Word*>(device), kCount);
  const Buffer<> words(Memory::Device, kCount);
  noise<<<8, 64>>>(words, kCount, 4);
  OK(hipMemcpy(host, words, words.bytes(), hipMemcpyDeviceToHost));
  OK(hipHostUnregister(host));
  seen.add("copied", storage);
}

// HIP copies by the CPU, a kernel, a staging buffer or pinning the target, depending on the size.
inline void downloads(Seen& seen) {
  constexpr size_t kCount = 700'000;
  const Stream stream;
  const Buffer<> words(Memory::Device, kCount);
  const Buffer<> pinnedTarget(Memory::Pinned, kCount);
  const auto* source = reinterpret_cast<const char*>(words.data());
  noise<<<64, 256, 0, stream>>>(words, kCount, 5);
  stream.synchronize();
  for (const size_t bytes : {1, 7, 64, 4099, 70'001, 1'500'003, 5'500'000}) {
    // The word after the copy must stay as it is.
    const size_t count = bytes / sizeof(Word) + 2;
    std::vector<Word> pageable(count, 1);
    OK(hipMemcpy(reinterpret_cast<char*>(pageable.data()) + 3, source + bytes % 11, bytes,
                 hipMemcpyDeviceToHost));
    seen.add("pageable", pageable);
    std::fill_n(pinnedTarget.data(), count, 2);
    OK(hipMemcpyAsync(pinnedTarget, source + bytes % 13, bytes, hipMemcpyDeviceToHost, stream));
    stream.synchronize();
    seen.add("pinned", digestOf(pinnedTarget, count));
  }
}

// The bytes between the rows must stay as they are.
inline void rows(Seen& seen) {
  constexpr size_t kPitch = 512;
  constexpr size_t kHostPitch = 320;
  constexpr size_t kRows = 30;
  constexpr size_t kHostWords = kHostPitch * kRows / sizeof(Word);
  const Buffer<> words(Memory::Device, kPitch * kRows / sizeof(Word));
  const Buffer<> pinnedTarget(Memory::Pinned, kHostWords);
  noise<<<8, 64>>>(words, words.count(), 6);
  for (const size_t width : {101, 256}) {
    std::vector<Word> pageable(kHostWords, 1);
    OK(hipMemcpy2D(pageable.data(), kHostPitch, words, kPitch, width, kRows, hipMemcpyDeviceToHost));
    seen.add("pageable", pageable);
    std::fill_n(pinnedTarget.data(), kHostWords, 2);
    OK(hipMemcpy2D(pinnedTarget, kHostPitch, words + 1, kPitch, width, kRows, hipMemcpyDeviceToHost));
    seen.add("pinned", digestOf(pinnedTarget, kHostWords));
  }
}

inline void symbol(Seen& seen) {
  std::vector<Word> words = hostNoise(kTableWords, 7);
  OK(hipMemcpyToSymbol(HIP_SYMBOL(table), words.data(), sizeof(Word) * kTableWords));
  for (size_t first = 0; first < 3; ++first) {
    stirTable<<<1, 64>>>(words[0]);
    OK(hipMemcpyFromSymbol(words.data(), HIP_SYMBOL(table), sizeof(Word) * (kTableWords - first),
                           sizeof(Word) * first));
    seen.add("table", words);
  }
}

inline void array(Seen& seen) {
  constexpr size_t kRow = 256;
  constexpr size_t kRows = 20;
  const hipChannelFormatDesc format = hipCreateChannelDesc(32, 0, 0, 0, hipChannelFormatKindUnsigned);
  hipArray_t image = nullptr;
  OK(hipMallocArray(&image, &format, kRow / sizeof(uint32_t), kRows));
  const Buffer<> words(Memory::Device, kRow * kRows / sizeof(Word));
  noise<<<8, 64>>>(words, words.count(), 8);
  OK(hipMemcpy2DToArray(image, 0, 0, words, kRow, kRow, kRows, hipMemcpyDeviceToDevice));
  std::vector<Word> found(words.count());
  OK(hipMemcpy2DFromArray(found.data(), kRow, image, 0, 0, kRow, kRows, hipMemcpyDeviceToHost));
  seen.add("image", found);
  OK(hipFreeArray(image));
}

// The host's half differs from run to run, and the host writes it before, while and after the kernel runs.
inline void ownWrites(Seen& seen) {
  constexpr unsigned kHalf = 600;
  const auto process = static_cast<uint32_t>(getpid());
  const Buffer<> words(Memory::Pinned, 2 * kHalf);
  Word* const own = words + kHalf;
  std::fill_n(words.data(), words.count(), 0);
  for (Word round = 0; round < 3; ++round) {
    const Word value = mix(process + round);
    std::fill_n(own, kHalf / 3, value);
    noise<<<8, 64>>>(words, kHalf, round);
    std::fill_n(own + kHalf / 3, kHalf / 3, value);
    OK(hipDeviceSynchronize());
    std::fill_n(own + 2 * kHalf / 3, kHalf / 3, value);
    seen.add("kernel's", digestOf(words, kHalf));
    seen.add("intact", std::count(own, own + kHalf, value));
  }

  // The same within each word.
  auto* const halves = reinterpret_cast<uint32_t*>(words.data());
  for (size_t i = 0; i < kHalf; ++i) halves[2 * i] = process;
  noiseInUpperHalves<<<8, 64>>>(halves, kHalf, 9);
  OK(hipDeviceSynchronize());
  Word digest = 0;
  for (size_t i = 0; i < kHalf; ++i) digest = mix(digest + halves[2 * i + 1] + (halves[2 * i] - process));
  seen.add("halves", digest);
}

// Whether HIP's pool hands out the same memory again depends on how far the device has got.
inline void streamOrdered(Seen& seen) {
  // It is never destroyed, because HIP 5.2 spins for ever if it destroys a stream after this.
  hipStream_t stream = nullptr;
  OK(hipStreamCreate(&stream));
  const Buffer<> results(Memory::Pinned, 4);
  std::fill_n(results.data(), results.count(), 0);
  for (int round = 0; round < 3; ++round) {
    const Word key = digestOf(results, results.count());
    for (unsigned i = 0; i < results.count(); ++i) {
      const unsigned count = 1000 * (1 + (key >> i) % 2);
      Word* words = nullptr;
      OK(hipMallocAsync(reinterpret_cast<void**>(&words), count * sizeof(Word), stream));
      noise<<<8, 64, 0, stream>>>(words, count, key + i);
      OK(hipMemcpyAsync(results + i, words + count - 1, sizeof(Word), hipMemcpyDeviceToHost, stream));
      OK(hipFreeAsync(words, stream));
    }
    OK(hipStreamSynchronize(stream));
    seen.add("results", digestOf(results, results.count()));
  }
}

}  // namespace playback
