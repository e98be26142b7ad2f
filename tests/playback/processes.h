// Programs that use the GPU outside the main function of one process.
#pragma once

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/playback/loops.h"

namespace playback {

// Two children without ranks solve at the same time. The parent must not have started HIP.
inline void forks(Seen& seen) {
  constexpr unsigned kChildren = 2;
  void* shared =
      mmap(nullptr, kChildren * sizeof(Word), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  EXPECT(shared != MAP_FAILED);
  auto* digests = static_cast<Word*>(shared);
  for (unsigned child = 0; child < kChildren; ++child) {
    if (fork() != 0) continue;
    {
      Field field(5 + child);
      for (Word steps = 0; field.step() > kSmallResidual && steps < kMostSteps;) ++steps;
      digests[child] = field.digest();
    }
    exit(0);
  }
  for (int status = 0; wait(&status) > 0;) EXPECT(status == 0);
  for (unsigned child = 0; child < kChildren; ++child) seen.add("field", digests[child]);
}

// It is made before HIP starts, and so is destroyed after the exit handlers that were registered since.
struct LastDownload {
  ~LastDownload() {
    Word word = 0;
    if (from == nullptr) return;
    OK(hipMemcpy(&word, from, sizeof word, hipMemcpyDeviceToHost));
    printf("destructor: word=%" PRIx64 "\n", word);
  }

  Word* from = nullptr;
};
inline LastDownload lastDownload;

inline void destructor(Seen& /*seen*/) {
  OK(hipMalloc(&lastDownload.from, sizeof(Word)));
  noise<<<1, 1>>>(lastDownload.from, 1, 1);
  OK(hipDeviceSynchronize());
}

}  // namespace playback
