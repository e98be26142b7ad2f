// Programs whose loops end on a result.
#pragma once

#include <mpi.h>

#include <memory>

#include "tests/playback/resources.h"

namespace playback {

constexpr unsigned kCells = 1000;
constexpr double kSmallResidual = 1e-12;
// Far more than any solver here takes.
constexpr Word kMostSteps = 1000;

class Field {
 public:
  explicit Field(unsigned period) {
    std::vector<double> values(kCells);
    for (unsigned i = 0; i < kCells; ++i) values[i] = i % period;
    OK(hipMemcpy(now_, values.data(), first_.bytes(), hipMemcpyHostToDevice));
  }

  // Returns the residual.
  double step() {
    double left = 0;
    relax<<<4, 256>>>(next_, now_, kCells);
    residual<<<1, 1>>>(result_, next_, now_, kCells);
    OK(hipMemcpy(&left, result_, sizeof left, hipMemcpyDeviceToHost));
    std::swap(now_, next_);
    return left;
  }
  double* cells() const { return now_; }
  Word digest() const { return digestOf(download(reinterpret_cast<Word*>(now_), kCells).data(), kCells); }

 private:
  Buffer<double> first_{Memory::Device, kCells};
  Buffer<double> second_{Memory::Device, kCells};
  Buffer<double> result_{Memory::Device, 1};
  double* now_ = first_;
  double* next_ = second_;
};

inline void solver(Seen& seen) {
  Field field(17);
  Word steps = 0;
  double left = 1;
  for (; left > kSmallResidual && steps < kMostSteps; ++steps) left = field.step();
  seen.add("steps", steps);
  seen.add("residual", bitsOf(left));
  seen.add("field", field.digest());
}

// Two ranks make the same calls on halves of a field, and exchange the cells at its seam.
inline void ranks(Seen& seen) {
  int rank = 0;
  int size = 0;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  EXPECT(size == 2);
  Word digests[2]{};
  Word steps = 0;
  {
    Field field(rank == 0 ? 17 : 5);
    for (double left = 1; left > kSmallResidual && steps < kMostSteps; ++steps) {
      left = field.step();
      double cell = download(field.cells() + (rank == 0 ? kCells - 2 : 1), 1)[0];
      MPI_Sendrecv_replace(&cell, 1, MPI_DOUBLE, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      upload(field.cells() + (rank == 0 ? kCells - 1 : 0), {cell});
      MPI_Allreduce(MPI_IN_PLACE, &left, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    const Word digest = field.digest();
    MPI_Gather(&digest, 1, MPI_UINT64_T, digests, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  if (rank != 0) return;
  seen.add("steps", steps);
  for (const Word digest : digests) seen.add("field", digest);
}

// Each round's allocation has the size that the round before computed.
inline void sizes(Seen& seen) {
  const Buffer<> result(Memory::Device, 1);
  auto words = std::make_unique<Buffer<>>(Memory::Device, 100);
  noise<<<1, 64>>>(*words, words->count(), 1);
  for (int round = 0; round < 8; ++round) {
    reduce<<<1, 64>>>(result, *words, words->count(), 0);
    const Word digest = download<Word>(result, 1)[0];
    auto next = std::make_unique<Buffer<>>(digest >> 63 != 0 ? Memory::Pinned : Memory::Device,
                                           1 + digest % (round % 2 == 0 ? 500 : 200'000));
    noise<<<next->count() / 256 + 1, 256>>>(*next, next->count(), digest);
    accumulate<<<1, 64>>>(*next, *words, std::min(next->count(), words->count()), 0);
    words = std::move(next);
    seen.add("count", words->count());
  }
  seen.add("words", download<Word>(*words, words->count()));
}

// Waits for each round's result with no HIP call.
template <class Post>
void pollRounds(Seen& seen, Mailbox& mailbox, Word value, const Post& launchPost) {
  const Stream stream;
  const Buffer<> words(Memory::Device, 300);
  mailbox = {};
  for (unsigned round = 0; goesOn(round, value); ++round) {
    noise<<<2, 256, 0, stream>>>(words, words.count(), value);
    launchPost(words, stream);
    value = take(mailbox);
    seen.add("value", value);
  }
  stream.synchronize();
}

inline void polling(Seen& seen) {
  const Buffer<Mailbox> mailbox(Memory::Pinned, 1);
  pollRounds(seen, *mailbox, 1, [&](const Buffer<>& words, hipStream_t stream) {
    post<<<1, 1, 0, stream>>>(mailbox, words, words.count());
  });
}

// No argument of the kernel leads to the mailbox. The variable is set once by a copy and once by a kernel.
inline void variable(Seen& seen) {
  const auto launchPost = [](const Buffer<>& words, hipStream_t stream) {
    postThroughVariable<<<1, 1, 0, stream>>>(words, words.count());
  };
  const Buffer<Mailbox> copied(Memory::Pinned, 10);
  Mailbox* const address = copied + 3;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(currentMailbox), static_cast<const void*>(&address), sizeof(Mailbox*)));
  pollRounds(seen, *address, 2, launchPost);

  const Buffer<Mailbox> set(Memory::Pinned, 1);
  setMailbox<<<1, 1>>>(set);
  OK(hipDeviceSynchronize());
  pollRounds(seen, *set, 3, launchPost);
}

// Prints each state at once, since it does not come to its end. The recording holds the thread of a kernel on
// pinned memory, so it lacks the launch behind the one that faults.
inline void stumbleUntil(Trouble trouble) {
  const Buffer<> state(trouble == Trouble::Fault ? Memory::Pinned : Memory::Device, 1);
  const Buffer<> other(Memory::Device, 1);
  upload<Word>(state, {1});
  for (int round = 0; round < 100; ++round) {
    stumble<<<1, 1>>>(state, trouble);
    if (trouble == Trouble::Fault) noise<<<1, 1>>>(other, 1, round);
    printf("round %d: %" PRIx64 "\n", round, download<Word>(state, 1)[0]);
    static_cast<void>(fflush(stdout));
  }
}

inline void hang(Seen& /*seen*/) { stumbleUntil(Trouble::Hang); }
inline void fault(Seen& /*seen*/) { stumbleUntil(Trouble::Fault); }

}  // namespace playback
