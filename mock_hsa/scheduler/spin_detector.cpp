#include "mock_hsa/scheduler/spin_detector.h"

#include <unistd.h>

#include <csignal>

#include "mock_hsa/scheduler/blocked_call.h"
#include "mock_hsa/scheduler/interposition.h"
#include "mock_hsa/scheduler/stalls/hidden_handlers.h"
#include "os/process/system_calls.h"

namespace hsareplay::mock {
namespace {

// Two signals can arrive with no instruction run between them.
constexpr Nanoseconds kLeastTimeBetweenSamples = 100'000;

// Where the allocator cannot be told from the program by its address, a loop must be seen to stay in one
// stack frame and a few instructions for many samples in a row. A loop that calls the allocator does not.
constexpr Word kTightLoopBytes = 64;
constexpr std::uint32_t kTightLoopSamples = 32;

constexpr std::uint32_t kMostKnownInRow = 32;

void onSample(int /*number*/, siginfo_t* /*info*/, void* context) {
  const int error = errno;
  ucontext_t& interrupted = *static_cast<ucontext_t*>(context);
  if (ControlledScheduler* scheduler = ControlledScheduler::inControl();
      scheduler != nullptr && !parkIfBlocked(*scheduler, interrupted))
    scheduler->giveWayIfSpinning(interrupted);
  errno = error;
}

std::uint64_t hashOfRegisters(const mcontext_t& machine) {
  const auto hash = [](const void* start, std::size_t size) {
    return std::hash<std::string_view>{}({static_cast<const char*>(start), size});
  };
  return hash(machine.gregs, (REG_RIP + 1) * sizeof(greg_t)) ^
         hash(machine.fpregs->_xmm, sizeof machine.fpregs->_xmm);
}

}  // namespace

bool SpinDetector::installHandler() { return installHiddenHandler(kSignal, onSample, SA_RESTART); }

void SpinDetector::sample(std::int32_t tid) {
  if (installHandler()) kernel::call(SYS_tgkill, ::getpid(), tid, kSignal);
}

void SpinDetector::resume() { cpuTime_ = kernel::readClock(CLOCK_THREAD_CPUTIME_ID); }

bool SpinDetector::observe(const ucontext_t& context, std::uint64_t stretch) {
  if (stretch != stretch_) *this = {};
  stretch_ = stretch;
  const Nanoseconds cpuTime = kernel::readClock(CLOCK_THREAD_CPUTIME_ID);
  const auto place = static_cast<Word>(context.uc_mcontext.gregs[REG_RIP]);
  const auto stack = static_cast<Word>(context.uc_mcontext.gregs[REG_RSP]);
  if (cpuTime - cpuTime_ < kLeastTimeBetweenSamples || gAllocatorCode.isInLibrary(place)) return false;
  cpuTime_ = cpuTime;
  if (stack != loop_.stack || std::max(place, loop_.place) - std::min(place, loop_.place) > kTightLoopBytes)
    loop_ = {place, stack};
  const bool isSafe = ++loop_.samples >= kTightLoopSamples || !gAllocatorCode.mayBeInOwnAllocator(place);
  const std::uint64_t state = hashOfRegisters(context.uc_mcontext);
  const bool isNew = std::ranges::count(states_, state) == 0;
  if (isNew) states_.at(newStates_++ % states_.size()) = state;
  knownInRow_ = isNew ? 0 : knownInRow_ + 1;
  const bool spins = isSafe && knownInRow_ >= std::min(2 * newStates_, kMostKnownInRow);
  findings_ += spins ? 1 : 0;
  return spins;
}

}  // namespace hsareplay::mock
