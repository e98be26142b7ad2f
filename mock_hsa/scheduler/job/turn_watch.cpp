#include "mock_hsa/scheduler/job/turn_watch.h"

#include <unistd.h>

#include "mock_hsa/scheduler/blocked_call.h"
#include "mock_hsa/scheduler/spin_detector.h"
#include "mock_hsa/scheduler/watchdog.h"

namespace hsareplay::mock {
namespace {

constexpr Nanoseconds kPause = 50'000;
// A handler may never return.
constexpr Nanoseconds kLongestHandler = 2 * kSecond;
// A watchdog that has not ticked for this many checks is gone, as after an exec.
constexpr std::uint32_t kChecksWithoutTick = 1000;

struct ProcessStatus {
  char state = 'X';
  long threads = 0;
};

ProcessStatus statusOfProcess(pid_t process) {
  const std::string stat = kernel::readTaskFile(std::to_string(process), process, "stat");
  std::size_t at = stat.rfind(") ");
  if (at == std::string::npos || at + 2 >= stat.size()) return {};
  const char state = stat[at += 2];
  constexpr int kFieldsBeforeThreads = 17;
  for (int field = 0; field < kFieldsBeforeThreads && at != std::string::npos; ++field)
    at = stat.find(' ', at + 1);
  return {state, at != std::string::npos ? std::strtol(&stat[at], nullptr, 10) : 1};
}

bool hasEnded(const ProcessStatus& status) {
  return status.state == 'X' || (status.state == 'Z' && status.threads <= 1);
}

Nanoseconds cpuTimeOfProcess(pid_t process) {
  constexpr clockid_t kSchedulingClock = 2;
  return kernel::readClock(static_cast<clockid_t>(~static_cast<unsigned>(process) << 3) | kSchedulingClock);
}

std::string describeProcess(const Member& member) {
  std::string name = kernel::readTaskFile(std::to_string(member.pid), member.pid, "comm");
  if (name.ends_with('\n')) name.pop_back();
  return "the process " + name;
}

}  // namespace

bool hasEnded(pid_t process) { return hasEnded(statusOfProcess(process)); }

void awaitEnd(pid_t process, Nanoseconds limit) {
  const Nanoseconds end = kernel::readClock(CLOCK_MONOTONIC) + limit;
  while (!hasEnded(process) && kernel::readClock(CLOCK_MONOTONIC) < end) kernel::sleep(TurnWatch::kInterval);
}

void awaitSleepOfThreads(pid_t process) {
  const std::string name = std::to_string(process);
  const Nanoseconds end = kernel::readClock(CLOCK_MONOTONIC) + kLongestHandler;
  const auto await = [&](auto isBusy) {
    while (isBusy() && kernel::readClock(CLOCK_MONOTONIC) < end) kernel::sleep(kPause);
  };
  for (const std::int32_t tid : kernel::threadIds(name))
    await([&] { return tid != kernel::threadId() && kernel::statusOf(tid, name).runs; });
  // A fatal signal ends the threads one after another.
  await([&] {
    const ProcessStatus status = statusOfProcess(process);
    return status.state == 'Z' && !hasEnded(status) && process != ::getpid() && hasRunningThread(process);
  });
}

bool hasRunningThread(pid_t process) {
  const std::string name = std::to_string(process);
  return std::ranges::any_of(kernel::threadIds(name),
                             [&](std::int32_t tid) { return kernel::statusOf(tid, name).runs; });
}

TurnWatch::Finding TurnWatch::look(JobState::Run& run, const Member& holder,
                                   const std::function<bool(bool)>& othersCouldRun) {
  const pid_t pid = holder.pid;
  const Watchdog::Lease lease = holder.lease;
  const std::array<Word, 3> now{static_cast<Word>(pid), lease, holder.watchdogTicks};
  const std::array<Word, 3> before = std::exchange(watched_, now);
  checks_ = before == now ? checks_ + 1 : 0;
  if (checks_ == 0 && before[0] == now[0]) return {};
  const ProcessStatus process = statusOfProcess(pid);
  if (hasEnded(process)) return {Finding::Ended};
  if (checks_ <= 1) {
    checksAsleep_ = 0;
    firstCpuTime_ = cpuTimeOfProcess(pid);
  }
  if (process.state == 'T' && checks_ >= Watchdog::kChecksAtOtherCall)
    return {Finding::Astray, describeProcess(holder) + " was stopped"};
  if (lease == 0 || checks_ == 0 || (holder.watchdogTicks != 0 && checks_ < kChecksWithoutTick)) return {};

  const std::int32_t tid =
      process.threads == 1 || holder.watchdogTicks != 0 ? pid : Watchdog::threadOf(lease);
  const kernel::ThreadStatus status = kernel::statusOf(tid, std::to_string(pid));
  checksAsleep_ = status.sleeps ? checksAsleep_ + 1 : 0;
  // Only a parent may be allowed to see the call.
  const bool wantsSample = status.sleeps ? checksAsleep_ < Watchdog::kChecksAtOtherCall &&
                                               (status.call < 0 || mayParkIn(status.call))
                                         : Watchdog::samplesSpinAt(checks_);
  if (wantsSample && holder.takesSamples) kernel::call(SYS_tgkill, pid, tid, SpinDetector::kSignal);
  if (checksAsleep_ >= Watchdog::kChecksAtOtherCall && othersCouldRun(true))
    return {Finding::Astray, describeProcess(holder) + " slept in the system call " + status.callName()};
  if (othersCouldRun(false) &&
      run.endsComputation(std::max(cpuTimeOfProcess(pid), firstCpuTime_) - firstCpuTime_))
    return {Finding::Astray, describeProcess(holder) + " ran for seconds without a switching point"};
  return {};
}

}  // namespace hsareplay::mock
