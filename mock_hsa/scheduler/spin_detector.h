// Recognises a bare spin loop, such as `while (!flag) {}`.
//
// A signal interrupts the thread now and then. If its registers only take values that they have had, with
// processor time spent in between, it is in a loop that only somebody else can end. An interpreter that
// computes comes back to some of its states too, so the more states there have been, the longer no new one
// may appear. Whenever a spin is noticed, the thread is in the same state, so making it give way there keeps
// the run a function of the seed.
#pragma once

#include <ucontext.h>

#include <array>
#include <csignal>
#include <cstdint>

namespace hsareplay::mock {

class SpinDetector {
 public:
  // Ignored by default, so one that is pending across an exec does no harm.
  static constexpr int kSignal = SIGURG;

  // False if the program has a use of its own for the signal.
  static bool installHandler();
  // From another thread. Does nothing if the program has a use of its own for the signal.
  static void sample(std::int32_t tid);

  // Called on the sampled thread, whose `stretch` changes whenever it enters the scheduler. True if the
  // thread spins, and can safely give way here.
  bool observe(const ucontext_t& context, std::uint64_t stretch);

  // Called after giving way, so that time in the scheduler does not count as the loop's.
  void resume();

  // How often the thread has been found in this loop.
  std::uint32_t findings() const { return findings_; }

 private:
  // The latest run of samples that were close to each other.
  struct Loop {
    std::uint64_t place = 0;
    std::uint64_t stack = 0;
    std::uint32_t samples = 0;
  };

  Loop loop_;
  std::array<std::uint64_t, 64> states_{};
  std::uint32_t newStates_ = 0;
  std::uint32_t knownInRow_ = 0;
  std::uint32_t findings_ = 0;
  std::uint64_t stretch_ = 0;
  std::uint64_t cpuTime_ = 0;
};

}  // namespace hsareplay::mock
