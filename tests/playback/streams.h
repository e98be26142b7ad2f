// Programs with one thread that learn in different ways that their results are there.
#pragma once

#include <algorithm>
#include <atomic>
#include <thread>

#include "tests/playback/resources.h"

namespace playback {

// One stream computes into two buffers in turn, while another downloads them.
inline void events(Seen& seen) {
  constexpr unsigned kCount = 3000;
  const Stream computing;
  const Stream copying;
  const Event computed;
  const Event copied[2];
  const Buffer<> device(Memory::Device, 2 * kCount);
  const Buffer<> host(Memory::Pinned, 2 * kCount);
  Word key = 0;
  for (unsigned round = 0; round < 10; ++round) {
    const unsigned first = round % 2 * kCount;
    const Event& done = copied[round % 2];
    if (round >= 2) {
      while (round % 3 == 0 && hipEventQuery(done) == hipErrorNotReady) std::this_thread::yield();
      OK(hipEventSynchronize(done));
      seen.add("words", key = digestOf(host + first, kCount));
    }
    noise<<<8, 64, 0, computing>>>(device + first, kCount, key + round);
    computed.order(computing, copying);
    OK(hipMemcpyAsync(host + first, device + first, kCount * sizeof(Word), hipMemcpyDeviceToHost, copying));
    OK(hipEventRecord(done, copying));
  }
  OK(hipDeviceSynchronize());
}

// All rounds are submitted at once. Each callback reads a word that the next kernel overwrites, and writes
// the next kernel's input.
inline void callbacks(Seen& seen) {
  constexpr unsigned kRounds = 6;
  struct Shared {
    Seen& seen;
    Buffer<> words{Memory::Pinned, 2};
    std::atomic<unsigned> calls{0};
  } shared{seen};
  const auto callback = [](hipStream_t, hipError_t, void* data) {
    Shared& shared = *static_cast<Shared*>(data);
    shared.seen.add("word", shared.words[0]);
    shared.words[1] = shared.words[0] / 3;
    ++shared.calls;
  };
  const Stream stream;
  std::fill_n(shared.words.data(), 2, 0);
  for (Word round = 0; round < kRounds; ++round) {
    stir<<<1, 1, 0, stream>>>(shared.words, shared.words + 1, 1, round + 1);
    OK(hipStreamAddCallback(stream, callback, &shared, 0));
  }
  stream.synchronize();
  while (shared.calls < kRounds) std::this_thread::yield();
}

// The host polls the last word of a large copy, and clears it before any call says that the copy has ended.
inline void polledCopy(Seen& seen) {
  constexpr unsigned kCount = 1 << 17;
  const Stream stream;
  const Buffer<> device(Memory::Device, kCount);
  const Buffer<> host(Memory::Pinned, kCount);
  auto& end = *reinterpret_cast<Mailbox*>(host + kCount - 2);
  for (Word round = 0; round < 3; ++round) {
    end = {};
    noise<<<64, 256, 0, stream>>>(device, kCount, round);
    OK(hipMemcpyAsync(host, device, host.bytes(), hipMemcpyDeviceToHost, stream));
    take(end);
    stream.synchronize();
    seen.add("words", digestOf(host, kCount - 1));
  }
}

inline void answer(Seen& seen, Dialogue& dialogue, Word value) {
  dialogue.answer.value = value;
  __atomic_store_n(&dialogue.answer.isFull, 1, __ATOMIC_RELEASE);
  OK(hipDeviceSynchronize());
  seen.add("result", dialogue.result);
}

// The kernel cannot end until the launching thread has gone on.
inline void waitingKernel(Seen& seen) {
  const Buffer<Dialogue> dialogue(Memory::Pinned, 1);
  *dialogue = {};
  awaitAnswer<<<1, 1>>>(dialogue, 1);
  answer(seen, *dialogue, 2);
}

// The host also needs what the kernel writes while it runs.
inline void askingKernel(Seen& seen) {
  const Buffer<Dialogue> dialogue(Memory::Pinned, 1);
  *dialogue = {};
  awaitAnswer<<<1, 1>>>(dialogue, 3);
  const Word question = take(dialogue->question);
  seen.add("question", question);
  answer(seen, *dialogue, question / 2);
}

// Nothing orders the streams, which do what kernels do with atomic additions.
inline void sumOfStreams(Seen& seen) {
  const std::vector<Stream> streams(3);
  const Buffer<> sum(Memory::Managed, 1);
  const Buffer<> term(Memory::Device, 1);
  *sum = 0;
  noise<<<1, 1>>>(term, 1, 5);
  OK(hipDeviceSynchronize());
  for (Word round = 0; round < 12; ++round)
    accumulate<<<1, 1, 0, streams[round % streams.size()]>>>(sum, term, 1, round);
  OK(hipDeviceSynchronize());
  seen.add("sum", *sum);
}

}  // namespace playback
