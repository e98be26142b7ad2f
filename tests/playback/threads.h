// Programs with several threads. What each prints does not depend on the order in which its threads run.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>

#include "tests/playback/resources.h"

namespace playback {

constexpr unsigned kThreads = 4;

inline void onThreads(Seen& seen, unsigned count, const std::function<void(Seen&, unsigned)>& body) {
  std::vector<Seen> parts(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (unsigned i = 0; i < count; ++i) threads.emplace_back(body, std::ref(parts[i]), i);
  for (std::thread& thread : threads) thread.join();
  for (const Seen& part : parts) seen.add(part);
}

// Each thread captures the same graph, with two branches, and launches it until its result says to stop.
inline void graphs(Seen& all) {
  onThreads(all, kThreads, [](Seen& seen, unsigned thread) {
    constexpr unsigned kCount = 256;
    const Stream trunk;
    const Stream branch;
    const Event forked;
    const Event joined;
    const Buffer<> input(Memory::Pinned, kCount);
    const Buffer<> output(Memory::Pinned, 2);
    const Buffer<> words(Memory::Device, 3 * kCount);
    Word* const left = words + kCount;
    Word* const right = left + kCount;
    hipGraph_t graph = nullptr;
    hipGraphExec_t executable = nullptr;
    OK(hipStreamBeginCapture(trunk, hipStreamCaptureModeRelaxed));
    OK(hipMemcpyAsync(words, input, input.bytes(), hipMemcpyHostToDevice, trunk));
    forked.order(trunk, branch);
    stir<<<4, 64, 0, trunk>>>(left, words, kCount, 1);
    stir<<<4, 64, 0, branch>>>(right, words, kCount, 2);
    joined.order(branch, trunk);
    accumulate<<<4, 64, 0, trunk>>>(left, right, kCount, 3);
    reduce<<<1, 64, 0, trunk>>>(output, left, kCount, 4);
    OK(hipMemcpyAsync(output + 1, right, sizeof(Word), hipMemcpyDeviceToHost, trunk));
    OK(hipStreamEndCapture(trunk, &graph));
    OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));

    std::copy_n(hostNoise(kCount, thread).begin(), kCount, input.data());
    output[0] = output[1] = 0;
    for (unsigned round = 0; goesOn(round, output[0]); ++round) {
      OK(hipGraphLaunch(executable, trunk));
      trunk.synchronize();
      seen.add("output", input[round % kCount] = digestOf(output, 2));
    }
    OK(hipGraphExecDestroy(executable));
    OK(hipGraphDestroy(graph));
  });
}

// Each thread's kernels write one slice of a buffer, while the other threads and their kernels write theirs.
inline void slices(Seen& all) {
  constexpr unsigned kSlice = 101;
  const Buffer<> words(Memory::Pinned, kThreads * kSlice);
  onThreads(all, kThreads, [&](Seen& seen, unsigned thread) {
    const Stream stream;
    Word* const slice = words + thread * kSlice;
    std::fill_n(slice, kSlice, thread);
    for (unsigned round = 0; round < 8; ++round) {
      stir<<<2, 64, 0, stream>>>(slice, slice, kSlice, 1);
      stream.synchronize();
      seen.add("slice", slice[round] = digestOf(slice, kSlice));
    }
  });
}

// Only the data that each thread uploads first tells the threads apart.
inline void sameCalls(Seen& seen, unsigned thread, hipStream_t stream) {
  constexpr unsigned kCount = 200;
  const Buffer<> words(Memory::Device, kCount);
  const Buffer<> result(Memory::Device, 1);
  upload(words.data(), hostNoise(kCount, thread), stream);
  Word digest = 1;
  for (unsigned round = 0; goesOn(round, digest); ++round) {
    stir<<<4, 64, 0, stream>>>(words, words, kCount, 1);
    reduce<<<1, 64, 0, stream>>>(result, words, kCount, 0);
    seen.add("digest", digest = download<Word>(result, 1, stream)[0]);
  }
}

inline void identicalThreads(Seen& all) {
  onThreads(all, kThreads, [](Seen& seen, unsigned thread) { sameCalls(seen, thread, Stream()); });
}

inline void nullStream(Seen& all) {
  onThreads(all, kThreads, [](Seen& seen, unsigned thread) { sameCalls(seen, thread + kThreads, nullptr); });
}

// Which thread, stream and buffer serve a task differs from run to run. Odd tasks differ in an argument, and
// even ones in what they upload.
inline void threadPool(Seen& all) {
  constexpr unsigned kCount = 128;
  std::vector<Word> results(24);
  std::atomic<unsigned> taken{0};
  onThreads(all, 3, [&](Seen& /*seen*/, unsigned /*thread*/) {
    const Stream stream;
    const Buffer<> words(Memory::Device, kCount);
    const Buffer<> result(Memory::Pinned, 1);
    for (unsigned task = taken++; task < results.size(); task = taken++) {
      if (task % 2 == 1) {
        noise<<<2, 64, 0, stream>>>(words, kCount, task);
      } else {
        upload(words.data(), hostNoise(kCount, task), stream);
      }
      stir<<<2, 64, 0, stream>>>(words, words, kCount, 1);
      reduce<<<1, 64, 0, stream>>>(result, words, kCount, 0);
      const Word first = download<Word>(words, 1, stream)[0];
      results[task] = *result + first;
    }
  });
  for (const Word result : results) all.add("task", result);
}

}  // namespace playback
