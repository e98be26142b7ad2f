#include "mock_hsa/scheduler/stalls/outside_events.h"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "mock_hsa/scheduler/stalls/own_proc_files.h"

namespace hsareplay::mock {
namespace {

// As many as a thread's sleeps that count as work under a seed.
constexpr unsigned kExpiriesThatCount = 8;
// For the signal to be handled on a busy machine, and for a handler that counts the ticks of a fast timer.
constexpr Nanoseconds kTimeAfterExpiry = kSecond;

// glibc's own signal, which starts the function of a SIGEV_THREAD timer.
constexpr int kTimerThreadSignal = 32;

std::optional<struct sigaction> handlerOf(int number) {
  struct sigaction action{};
  if (::sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_DFL ||
      action.sa_handler == SIG_IGN)
    return std::nullopt;
  return action;
}

struct ArmedTimer {
  int signal;
  Nanoseconds left;
};

// A timer of processor time does not advance while the process waits.
std::vector<ArmedTimer> armedTimers() {
  std::vector<ArmedTimer> timers;
  const auto add = [&](int signal, const timespec& left, bool repeats) {
    const Nanoseconds length =
        static_cast<Nanoseconds>(left.tv_sec) * kSecond + static_cast<Nanoseconds>(left.tv_nsec);
    if ((length != 0 || repeats) && (signal == kTimerThreadSignal || handlerOf(signal)))
      timers.push_back({signal, length});
  };
  if (itimerval alarm{}; ::getitimer(ITIMER_REAL, &alarm) == 0)
    add(SIGALRM, {alarm.it_value.tv_sec, alarm.it_value.tv_usec * 1000}, timerisset(&alarm.it_interval));

  const std::string list = '\n' + readOwnProcFile("timers");
  for (std::size_t at = list.find("\nID:"); at != std::string::npos; at = list.find("\nID:", at + 1)) {
    const auto field = [&](std::string_view name) {
      const std::size_t start = list.find(name, at);
      return start == std::string::npos ? "" : list.c_str() + start + name.size();
    };
    const long clock = std::strtol(field("\nClockID:"), nullptr, 10);
    itimerspec times{};
    if (clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID &&
        !std::string_view(field("\nnotify:")).starts_with(" none") &&
        kernel::call(SYS_timer_gettime, std::strtol(field("\nID:"), nullptr, 10),
                     reinterpret_cast<long>(&times)) == 0)
      add(static_cast<int>(std::strtol(field("\nsignal:"), nullptr, 10)), times.it_value, false);
  }
  return timers;
}

}  // namespace

// Unless the call asks for children that have ended, those do not count as children.
bool hasLivingChildren() {
  siginfo_t info{};
  return kernel::call(SYS_waitid, P_ALL, 0, reinterpret_cast<long>(&info), WSTOPPED | WNOHANG | WNOWAIT) == 0;
}

bool expectsSignal() {
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) {
    if (handlerOf(number)) return true;
  }
  return handlerOf(SIGUSR1) || handlerOf(SIGUSR2) || handlerOf(SIGTERM) || handlerOf(SIGHUP) ||
         handlerOf(SIGIO) || (handlerOf(SIGCHLD) && hasLivingChildren());
}

bool timersInterruptWaits() {
  return std::ranges::any_of(armedTimers(), [](const ArmedTimer& timer) {
    const std::optional<struct sigaction> handler = handlerOf(timer.signal);
    return handler && (handler->sa_flags & SA_RESTART) == 0;
  });
}

bool aTimerExpiresWithin(Nanoseconds length) {
  return std::ranges::any_of(armedTimers(), [&](const ArmedTimer& timer) { return timer.left <= length; });
}

bool hasSockets() {
  DIR* folder = ::opendir("/proc/self/fd");
  if (folder == nullptr) return false;
  bool found = false;
  while (const dirent* entry = ::readdir(folder)) {
    const auto descriptor = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    struct stat status{};
    found = found ||
            (descriptor > STDERR_FILENO && ::fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode));
  }
  ::closedir(folder);
  return found;
}

SharedMemory::SharedMemory() {
  const std::string maps = readOwnProcFile("maps");
  for (std::size_t start = 0, end = 0; (end = maps.find('\n', start)) != std::string::npos; start = end + 1) {
    const std::string_view line = std::string_view(maps).substr(start, end - start);
    char* rest = nullptr;
    const Word first = std::strtoull(maps.c_str() + start, &rest, 16);
    const Word last = std::strtoull(rest + 1, &rest, 16);
    const bool isGpuObject = line.find("/memfd:hsareplay-shared") != std::string_view::npos;
    hasGpuObjects_ = hasGpuObjects_ || isGpuObject;
    if (isGpuObject || (std::string_view(rest).starts_with(" rw-s") &&
                        line.find("/memfd:hsareplay") == std::string_view::npos && !line.ends_with(".rings")))
      ranges_.push_back(
          {first, last, line.find(" /") != std::string_view::npos && !line.ends_with("(deleted)")});
  }
}

const SharedMemory::Range* SharedMemory::rangeOf(Word address) const {
  const auto found = std::ranges::find_if(
      ranges_, [&](const Range& range) { return address >= range.first && address < range.last; });
  return found != ranges_.end() ? &*found : nullptr;
}

bool TimerAllowance::isLeft(Nanoseconds now) {
  if (now < end_) return true;
  if (expiries_ == kExpiriesThatCount) return false;
  const std::vector<ArmedTimer> timers = armedTimers();
  if (timers.empty()) return false;
  ++expiries_;
  end_ = now + std::ranges::max(timers, {}, &ArmedTimer::left).left + kTimeAfterExpiry;
  return true;
}

}  // namespace hsareplay::mock
