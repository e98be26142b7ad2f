#include "replay/explore/screener.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>

#include "trace/system_calls.h"

namespace hsareplay::replay {
namespace {

using mock::Screening;

mock::RunFile runFileForScreening(const Supervised& supervised) {
  mock::RunFile run = mock::RunFile::create(supervised.script, "", supervised.replays);
  run.screening().supervisor = ::getpid();
  run.screening().phase = Screening::Wanted;
  return run;
}

}  // namespace

Screener::Screener(const Supervised& supervised)
    : timeLimit_(supervised.timeLimit),
      run_(runFileForScreening(supervised)),
      schedule_(supervised),
      child_(supervised.command, variablesOf(supervised, run_, schedule_),
             {.fixedAddresses = true, .output = supervised.output}) {
  serves_ = awaitReady();
}

// Its fork, if there is one, dies with it.
Screener::~Screener() {
  if (child_.waitStatus()) return;
  ::kill(child_.pid(), SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(child_.pid(), nullptr, 0));
}

bool Screener::awaitReady() {
  using Clock = std::chrono::steady_clock;
  constexpr timespec kLook{.tv_sec = 0, .tv_nsec = 20'000'000};
  std::atomic<std::uint32_t>& phase = run_.screening().phase;
  const Clock::time_point start = Clock::now();
  for (std::uint32_t seen = 0; (seen = phase) == Screening::Wanted || seen == Screening::Running;) {
    kernel::call(SYS_futex, reinterpret_cast<long>(&phase), FUTEX_WAIT, seen, reinterpret_cast<long>(&kLook));
    child_.handleSignals();
    if (child_.waitStatus() ||
        (timeLimit_ != 0 && Clock::now() - start > std::chrono::nanoseconds(timeLimit_)))
      return false;
  }
  return phase == Screening::Ready && interruptedBy() == 0;
}

std::optional<Report> Screener::run(const mock::Schedule& schedule) {
  if (!serves_) return std::nullopt;
  Screening& screening = run_.screening();
  run_.clearTallies();
  schedule_.contents().trail = 0;
  schedule_.contents().strategy = screening.strategy = schedule.strategy.value_or(mock::Strategy::Random);
  screening.seed = schedule.seed;
  screening.hasFinding = screening.lostControl = false;
  screening.phase = Screening::Running;
  kernel::call(SYS_futex, reinterpret_cast<long>(&screening.phase), FUTEX_WAKE, 1);
  serves_ = awaitReady();
  if (!serves_) return std::nullopt;

  Report report;
  report.verdict = screening.hasFinding || screening.waitStatus != 0 ? Verdict::Failed : Verdict::Ok;
  report.exitStatus = trace::exitStatusOf(screening.waitStatus);
  report.controlled = !screening.lostControl;
  report.digest = run_.total().digest;
  report.trail = schedule_.trail();
  return report;
}

}  // namespace hsareplay::replay
