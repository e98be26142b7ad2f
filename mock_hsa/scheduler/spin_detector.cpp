#include "mock_hsa/scheduler/spin_detector.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <unistd.h>

#include <csignal>

#include "mock_hsa/scheduler/interposition.h"
#include "os/process/system_calls.h"

namespace hsareplay::mock {
namespace {

// Ignored by default, so one that is pending across an exec does no harm.
constexpr int kSampleSignal = SIGURG;

// Two signals can arrive with no instruction run between them.
constexpr Nanoseconds kLeastTimeBetweenSamples = 100'000;

// A thread must not be switched out in the C library, where it may hold the allocator's lock.
const auto kLibraryCode = [] {
  std::pair<Word, Word> range{toWord(&::gnu_get_libc_version), 0};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        auto& [start, size] = *static_cast<std::pair<Word, Word>*>(data);
        for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || start - (info->dlpi_addr + segment.p_vaddr) >= segment.p_memsz)
            continue;
          start = info->dlpi_addr + segment.p_vaddr;
          size = segment.p_memsz;
          return 1;
        }
        return 0;
      },
      &range);
  return range;
}();

void onSample(int /*number*/, siginfo_t* /*info*/, void* context) {
  const int error = errno;
  if (ControlledScheduler* scheduler = ControlledScheduler::inControl())
    scheduler->giveWayIfSpinning(*static_cast<const ucontext_t*>(context));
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

void SpinDetector::sample(std::int32_t tid) {
  struct sigaction action{};
  ::sigaction(kSampleSignal, nullptr, &action);
  if (action.sa_handler == SIG_DFL) {
    action.sa_sigaction = onSample;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    ::sigaction(kSampleSignal, &action, nullptr);
  }
  if (action.sa_sigaction == onSample) kernel::call(SYS_tgkill, ::getpid(), tid, kSampleSignal);
}

void SpinDetector::resume() { cpuTime_ = kernel::readClock(CLOCK_THREAD_CPUTIME_ID); }

bool SpinDetector::observe(const ucontext_t& context, std::uint64_t stretch) {
  if (stretch != stretch_) *this = {};
  stretch_ = stretch;
  const Nanoseconds cpuTime = kernel::readClock(CLOCK_THREAD_CPUTIME_ID);
  const auto place = static_cast<Word>(context.uc_mcontext.gregs[REG_RIP]);
  if (cpuTime - cpuTime_ < kLeastTimeBetweenSamples || place - kLibraryCode.first < kLibraryCode.second)
    return false;
  cpuTime_ = cpuTime;
  const std::uint64_t state = states_[samples_++ % states_.size()] = hashOfRegisters(context.uc_mcontext);
  const bool spins = std::ranges::count(states_, state) >= 3;
  findings_ += spins ? 1 : 0;
  return spins;
}

}  // namespace hsareplay::mock
