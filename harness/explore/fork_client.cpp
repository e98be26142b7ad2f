#include "harness/explore/fork_client.h"

#include <atomic>
#include <chrono>

#include "os/process/system_calls.h"

namespace hsareplay::harness {
namespace {

using protocol::ForkServerState;

protocol::RunFile runFileForForkServer(const Supervised& supervised) {
  protocol::RunFile run = protocol::RunFile::create(supervised.launch, supervised.schedule, false, "");
  run.forkServer().phase = ForkServerState::Wanted;
  return run;
}

}  // namespace

ForkClient::ForkClient(const Supervised& supervised)
    : timeLimit_(supervised.timeLimit),
      run_(runFileForForkServer(supervised)),
      child_(childOptionsOf(supervised, run_)) {
  run_.forkServer().server = child_.pid();
  serves_ = awaitReady();
}

bool ForkClient::awaitReady() {
  using Clock = std::chrono::steady_clock;
  constexpr timespec kLook{.tv_sec = 0, .tv_nsec = 20'000'000};
  std::atomic<std::uint32_t>& phase = run_.forkServer().phase;
  const Clock::time_point start = Clock::now();
  for (std::uint32_t seen = 0;
       (seen = phase) == ForkServerState::Wanted || seen == ForkServerState::Running;) {
    kernel::call(SYS_futex, reinterpret_cast<long>(&phase), FUTEX_WAIT, seen, reinterpret_cast<long>(&kLook));
    child_.update();
    if (child_.waitStatus() || Clock::now() - start > std::chrono::nanoseconds(timeLimit_)) return false;
  }
  return phase == ForkServerState::Ready && interruptedBy() == 0;
}

std::optional<diagnosis::Report> ForkClient::run(const protocol::Schedule& schedule) {
  if (!serves_) return std::nullopt;
  ForkServerState& forkServer = run_.forkServer();
  run_.clearCounters();
  run_.schedule()->trail = 0;
  run_.schedule()->strategy = forkServer.strategy = schedule.strategy.value_or(protocol::Strategy::Random);
  run_.schedule()->seed = forkServer.seed = schedule.seed;
  forkServer.hasFinding = forkServer.lostControl = false;
  forkServer.phase = ForkServerState::Running;
  kernel::call(SYS_futex, reinterpret_cast<long>(&forkServer.phase), FUTEX_WAKE, 1);
  serves_ = awaitReady();
  if (!serves_) return std::nullopt;

  diagnosis::Report report;
  report.verdict =
      forkServer.hasFinding || forkServer.waitStatus != 0 ? protocol::Verdict::Failed : protocol::Verdict::Ok;
  report.exitStatus = exitStatusOf(forkServer.waitStatus);
  report.controlled = !forkServer.lostControl;
  report.digest = run_.total().digest;
  report.trail = run_.schedule()->trail;
  return report;
}

}  // namespace hsareplay::harness
