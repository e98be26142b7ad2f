// A program that is drawn from a seed while it runs. Every result that it reads goes into the dice, so its
// further course depends on it. It has no data race, so a seed gives the same output on any device that
// computes.
//
// The program can also make one change to itself, at a place that the seed picks. The work at which playback
// must notice that is submitted from a source line of its own, which the program prints on stderr.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "tests/generated/dice.h"
#include "tests/playback/threads.h"

namespace playback {

enum class Change { Kernel, Grid, Value, Buffer, Stream, Upload, Added, Dropped };

using UniformKernel = void (*)(Word*, const Word*, unsigned, Word);

inline UniformKernel uniformKernel(unsigned number) {
  const UniformKernel kernels[] = {stir, accumulate, sprinkle, reduce};
  return kernels[number % std::size(kernels)];
}

struct Work {
  enum Kind { Launch, Copy, Fill } kind;
  hipStream_t stream;
  Word* to;
  const Word* from;
  unsigned count;
  Word key = 0;
  unsigned kernel = 0;
  unsigned blocks = 1;

  size_t bytes() const { return count * sizeof(Word); }
};

inline void submit(const Work& work) {
  if (work.kind == Work::Launch)
    uniformKernel(work.kernel)<<<work.blocks, 64, 0, work.stream>>>(work.to, work.from, work.count, work.key);
  if (work.kind == Work::Copy)
    OK(hipMemcpyAsync(work.to, work.from, work.bytes(), hipMemcpyDefault, work.stream));
  if (work.kind == Work::Fill)
    OK(hipMemsetAsync(work.to, static_cast<int>(work.key % 256), work.bytes(), work.stream));
}

inline void announceLine(int line) {
  static_cast<void>(fprintf(stderr, "the change shows at generated.h:%d\n", line));
}

[[gnu::noinline]] inline void submitAsDeparture(const Work& work) {
  const auto [kind, stream, to, from, count, key, kernel, blocks] = work;
  if (kind == Work::Launch) {
    announceLine(__LINE__ + 1);
    uniformKernel(kernel)<<<blocks, 64, 0, stream>>>(to, from, count, key);
  } else {
    announceLine(__LINE__ + 1);
    OK(hipMemcpyAsync(to, from, work.bytes(), hipMemcpyDefault, stream));
  }
}

// One thread's part. It has its own streams and buffers, and may also read one that all threads share.
class GeneratedThread {
 public:
  static constexpr unsigned kSteps = 40;

  // The change is made at the first opportunity from that step on.
  struct Plan {
    Change change;
    unsigned step;
  };

  GeneratedThread(Word seed, const Buffer<>& shared, std::optional<Plan> plan, Seen& seen)
      : dice_(seed), shared_(shared), plan_(plan), seen_(seen), ownStreams_(dice_.between(2, 3)) {
    streams_.assign(ownStreams_.begin(), ownStreams_.end());
    if (dice_.oneIn(3)) streams_.push_back(nullptr);
  }

  void run() {
    for (int i = 0; i < 3; ++i) allocate();
    for (; step_ < kSteps; ++step_) takeStep();
    // These give every change an opportunity.
    allocate(Memory::Device);
    uploadTo(slots_.back());
    computeAndRead(slots_.back(), slots_.front());
    for (Slot& slot : slots_) read(slot);
    EXPECT(!plan_);
  }

 private:
  struct Slot {
    std::unique_ptr<Buffer<>> words;
    hipStream_t stream;  // That was last given work on it.
  };

  void takeStep() {
    const unsigned first = dice_.between(0, static_cast<unsigned>(slots_.size()) - 1);
    const unsigned distance = dice_.between(1, static_cast<unsigned>(slots_.size()) - 1);
    Slot& slot = slots_[first];
    Slot& other = slots_[(first + distance) % slots_.size()];
    switch (dice_.between(0, 11)) {
      case 0: return allocate();
      case 1: return release(first);
      case 2: return uploadTo(slot);
      case 3: return submit(between(Work::Copy, slot, other));
      case 4: return submit(between(Work::Fill, slot, slot));
      case 5: return read(slot);
      case 6: return writeOnHost(slot);
      case 7: return stirShared(slot);
      case 8: return computeAndRead(slot, other);
      default: return compute(between(Work::Launch, slot, other));
    }
  }

  void allocate(std::optional<Memory> memory = {}) {
    const Memory kinds[] = {Memory::Device, Memory::Device, Memory::Pinned, Memory::Managed};
    const Memory drawn = kinds[dice_.between(0, 3)];
    const unsigned most = dice_.oneIn(8) ? 200'000 : 2000;
    const unsigned count = dice_.oneIn(4) ? 512 : dice_.between(1, most);
    const Slot& slot =
        slots_.emplace_back(Slot{std::make_unique<Buffer<>>(memory.value_or(drawn), count), anyStream()});
    noise<<<count / 64 + 1, 64, 0, slot.stream>>>(*slot.words, count, dice_.next());
  }

  void release(unsigned index) {
    if (slots_.size() <= 3) return;
    await(slots_[index].stream);
    slots_.erase(slots_.begin() + index);
  }

  hipStream_t anyStream() { return streams_[dice_.next() % streams_.size()]; }

  // Work on a part of each of two buffers, on a stream that has been made to wait for their earlier work.
  Work between(Work::Kind kind, Slot& to, Slot& from) {
    hipStream_t stream = dice_.oneIn(2) ? to.stream : anyStream();
    for (Slot* slot : {&to, &from}) {
      if (slot->stream != stream) event_.order(slot->stream, stream);
      slot->stream = stream;
    }
    const unsigned most = std::min(to.words->count(), from.words->count());
    const unsigned count = dice_.oneIn(2) ? most : dice_.between(1, most);
    const auto partOf = [&](const Buffer<>& words) {
      return words + dice_.between(0, words.count() - count);
    };
    return {kind,  stream,       partOf(*to.words),   partOf(*from.words),
            count, dice_.next(), dice_.between(0, 3), dice_.between(1, 3)};
  }

  // Whether the change is to be made now.
  bool makes(Change change) {
    if (!plan_ || plan_->change != change || step_ < plan_->step) return false;
    plan_.reset();
    return true;
  }

  // A change draws no dice, so that all before it is as in the recording.
  void launch(Work work) {
    if (makes(Change::Added)) {
      Work added = work;
      ++added.kernel;
      submitAsDeparture(added);
    }
    if (makes(Change::Kernel)) {
      ++work.kernel;
    } else if (makes(Change::Grid)) {
      ++work.blocks;
    } else if (makes(Change::Value)) {
      work.key ^= Word{1} << work.key % 64;
    } else if (makes(Change::Buffer)) {
      work.from = std::exchange(work.to, const_cast<Word*>(work.from));
    } else if (makes(Change::Stream)) {
      work.stream = streams_[work.stream == streams_[0] ? 1 : 0];
    } else {
      return submit(work);
    }
    submitAsDeparture(work);
  }

  // One or two launches. The second has another kernel, so that it cannot pass for the first.
  void compute(Work work) {
    if (dice_.oneIn(2)) {
      const Work first = work;
      ++work.kernel;
      if (makes(Change::Dropped)) return submitAsDeparture(work);
      launch(first);
    }
    launch(work);
  }

  void computeAndRead(Slot& to, Slot& from) {
    const Work work = between(Work::Launch, to, from);
    if (to.words->memory() != Memory::Device) {
      launch(work);
      return read(to);
    }
    Word first = 0;
    const Work copy{Work::Copy, work.stream, &first, work.to, 1};
    if (makes(Change::Dropped)) {
      submitAsDeparture(copy);
    } else {
      launch(work);
      submit(copy);
    }
    await(work.stream);
    learn(first);
  }

  void stirShared(Slot& slot) {
    Work work = between(Work::Launch, slot, slot);
    work.from = shared_;
    work.count = std::min(work.count, shared_.count());
    launch(work);
  }

  void uploadTo(Slot& slot) {
    Work work = between(Work::Copy, slot, slot);
    std::vector<Word> words = hostNoise(work.count, work.key);
    work.from = words.data();
    // To memory that the host sees, HIP copies with the CPU, and no trace shows that.
    if (slot.words->memory() == Memory::Device && makes(Change::Upload)) {
      reinterpret_cast<unsigned char*>(words.data())[work.key % work.bytes()] ^= 1;
      submitAsDeparture(work);
    } else {
      submit(work);
    }
    await(work.stream);
  }

  void writeOnHost(Slot& slot) {
    if (slot.words->memory() == Memory::Device) return;
    const Work work = between(Work::Copy, slot, slot);
    await(work.stream);
    std::fill_n(work.to, work.count, dice_.oneIn(2) ? 0 : work.key);
  }

  void read(Slot& slot) {
    Work work = between(Work::Copy, slot, slot);
    std::vector<Word> words(work.count);
    if (slot.words->memory() == Memory::Device) {
      work.to = words.data();
      submit(work);
      work.from = words.data();
    }
    await(work.stream);
    learn(digestOf(work.from, work.count));
  }

  void await(hipStream_t stream) {
    const unsigned way = dice_.between(0, 3);
    if (way < 2) return OK(hipStreamSynchronize(stream));
    OK(hipEventRecord(event_, stream));
    if (way == 2) return OK(hipEventSynchronize(event_));
    while (hipEventQuery(event_) == hipErrorNotReady) std::this_thread::yield();
  }

  void learn(Word result) {
    seen_.add("read", result);
    dice_ = client::Dice(dice_.next() ^ result);
  }

  client::Dice dice_;
  const Buffer<>& shared_;
  std::optional<Plan> plan_;
  Seen& seen_;
  std::vector<Stream> ownStreams_;
  std::vector<hipStream_t> streams_;
  Event event_;
  std::vector<Slot> slots_;
  unsigned step_ = 0;
};

// In half of all programs, only the main thread submits work.
inline void generated(Seen& all, Word seed, std::optional<Change> change) {
  client::Dice dice(seed);
  const unsigned threads = dice.oneIn(2) ? 1 : dice.between(2, kThreads);
  const unsigned changedThread = dice.between(0, threads - 1);
  const unsigned changedStep = dice.between(0, GeneratedThread::kSteps);
  const Buffer<> shared(dice.oneIn(2) ? Memory::Device : Memory::Pinned, 1000);
  noise<<<1, 64>>>(shared, shared.count(), seed);
  OK(hipDeviceSynchronize());
  const auto body = [&](Seen& seen, unsigned thread) {
    std::optional<GeneratedThread::Plan> plan;
    if (change && thread == changedThread) plan = {*change, changedStep};
    GeneratedThread(mix(seed * kThreads + thread), shared, plan, seen).run();
  };
  all.add("threads", threads);
  if (threads == 1) return body(all, 0);
  onThreads(all, threads, body);
}

}  // namespace playback
