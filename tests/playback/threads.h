// Programs with several threads. Each thread writes down what it saw, and those lists are printed in order.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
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

// A graph that is captured from the calls that `capture` makes on its stream.
class Graph {
 public:
  Graph(hipStream_t stream, const std::function<void()>& capture) : stream_(stream) {
    const std::unique_lock lock = lockOnHip5();
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    capture();
    OK(hipStreamEndCapture(stream, &graph_));
    OK(hipGraphInstantiate(&executable_, graph_, nullptr, nullptr, 0));
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() {
    OK(hipGraphExecDestroy(executable_));
    OK(hipGraphDestroy(graph_));
  }

  void launch() const {
    const std::unique_lock lock = lockOnHip5();
    OK(hipGraphLaunch(executable_, stream_));
  }

 private:
  // HIP 5 keeps a kernel's arguments in an object that all threads share, and its graphs do not take that
  // object's lock. Without this one, a kernel now and then gets another thread's arguments.
  static std::unique_lock<std::mutex> lockOnHip5() {
    static std::mutex mutex;
    int version = 0;
    OK(hipRuntimeGetVersion(&version));
    return version < 60'000'000 ? std::unique_lock(mutex) : std::unique_lock<std::mutex>();
  }

  hipStream_t stream_;
  hipGraph_t graph_ = nullptr;
  hipGraphExec_t executable_ = nullptr;
};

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
    const Graph graph(trunk, [&] {
      OK(hipMemcpyAsync(words, input, input.bytes(), hipMemcpyHostToDevice, trunk));
      forked.order(trunk, branch);
      stir<<<4, 64, 0, trunk>>>(left, words, kCount, 1);
      stir<<<4, 64, 0, branch>>>(right, words, kCount, 2);
      joined.order(branch, trunk);
      accumulate<<<4, 64, 0, trunk>>>(left, right, kCount, 3);
      reduce<<<1, 64, 0, trunk>>>(output, left, kCount, 4);
      OK(hipMemcpyAsync(output + 1, right, sizeof(Word), hipMemcpyDeviceToHost, trunk));
    });

    std::copy_n(hostNoise(kCount, thread).begin(), kCount, input.data());
    output[0] = output[1] = 0;
    for (unsigned round = 0; goesOn(round, output[0]); ++round) {
      graph.launch();
      trunk.synchronize();
      seen.add("output", input[round % kCount] = digestOf(output, 2));
    }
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

// The threads send the same, and differ only in when they stop.
inline void twins(Seen& all) {
  onThreads(all, kThreads, [](Seen& seen, unsigned thread) {
    const Stream stream;
    const Buffer<> word(Memory::Device, 1);
    noise<<<1, 1, 0, stream>>>(word, 1, 1);
    for (unsigned round = 0; round < 3 * (thread + 1); ++round) {
      stir<<<1, 1, 0, stream>>>(word, word, 1, 1);
      seen.add("word", download<Word>(word, 1, stream)[0]);
    }
  });
}

// The threads send the same and get different results, so only the order of their creation tells them apart.
// This program prints something else in each recording.
inline void tickets(Seen& all) {
  onThreads(all, kThreads, [](Seen& seen, unsigned /*thread*/) {
    const Stream stream;
    const Buffer<> word(Memory::Device, 1);
    for (int round = 0; round < 4; ++round) {
      takeTicket<<<1, 1, 0, stream>>>(word);
      seen.add("ticket", download<Word>(word, 1, stream)[0]);
    }
  });
}

// A thread's first work is a graph with two roots, which HIP may give to streams of its own.
inline void graphRoots(Seen& all) {
  onThreads(all, 2, [](Seen& seen, unsigned thread) {
    constexpr unsigned kCount = 64;
    const Stream trunk;
    const Stream branch;
    const Event forked;
    const Event joined;
    const Buffer<> words(Memory::Pinned, 2 * kCount);
    std::fill_n(words.data(), words.count(), thread);
    const Graph graph(trunk, [&] {
      forked.order(trunk, branch);
      stir<<<1, 64, 0, trunk>>>(words, words, kCount, 1);
      sprinkle<<<1, 64, 0, branch>>>(words + kCount, words + kCount, kCount, 2);
      joined.order(branch, trunk);
      accumulate<<<1, 64, 0, trunk>>>(words, words + kCount, kCount, 3);
    });
    for (int round = 0; round < 3; ++round) {
      graph.launch();
      trunk.synchronize();
      seen.add("words", digestOf(words, words.count()));
    }
  });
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

// A task differs only in what the host writes to its worker's pinned buffer, which still holds the output of
// that worker's task before. Whichever worker comes first also does something once.
inline void pinnedPool(Seen& all) {
  constexpr unsigned kCount = 20'000;
  std::vector<Word> results(18);
  std::atomic<unsigned> taken{0};
  std::once_flag once;
  const Buffer<> settings(Memory::Device, 3);
  onThreads(all, 3, [&](Seen& /*seen*/, unsigned /*thread*/) {
    const Stream stream;
    const Buffer<> words(Memory::Pinned, kCount + 1);
    std::fill_n(words.data(), words.count(), 0);
    for (unsigned task = taken++; task < results.size(); task = taken++) {
      words[kCount] = task + 1;
      std::call_once(once, [&] { upload(settings.data(), hostNoise(3, 9), stream); });
      reduce<<<1, 64, 0, stream>>>(words, words + 1, kCount, 0);
      stream.synchronize();
      results[task] = *words;
    }
  });
  for (const Word result : results) all.add("task", result);
}

// The results depend on how many turns came before, and not on whose they were.
inline void turns(Seen& all) {
  const Buffer<> counter(Memory::Device, 1);
  OK(hipMemset(counter, 0, counter.bytes()));
  OK(hipDeviceSynchronize());
  std::mutex mutex;
  std::vector<Word> inOrder;
  onThreads(all, 3, [&](Seen& /*seen*/, unsigned /*thread*/) {
    const Stream stream;
    for (int round = 0; round < 4; ++round) {
      std::this_thread::yield();
      const std::lock_guard lock(mutex);
      stir<<<1, 1, 0, stream>>>(counter, counter, 1, 1);
      inOrder.push_back(download<Word>(counter, 1, stream)[0]);
    }
  });
  for (const Word result : inOrder) all.add("turn", result);
}

}  // namespace playback
