#include "os/process/caught_signals.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "os/error.h"
#include "os/process/system_calls.h"

namespace hsareplay {
namespace {

std::atomic<int> gSignalWriter{-1};

// A direct system call leaves errno alone.
void passSignalOn(int /*number*/, siginfo_t* info, void* /*registers*/) {
  kernel::call(SYS_write, gSignalWriter, reinterpret_cast<long>(info), sizeof *info);
}

}  // namespace

CaughtSignals::CaughtSignals() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw systemError("cannot watch for signals");
  reader_ = File(ends[0], "signals");
  writer_ = File(ends[1], "signals");
  outerWriter_ = gSignalWriter.exchange(ends[1]);
  pthread_sigmask(SIG_SETMASK, nullptr, &previousMask_);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ})
    ::sigaction(number, nullptr, &previousActions_[number]);
  install(false);
}

CaughtSignals::~CaughtSignals() {
  pthread_sigmask(SIG_SETMASK, &previousMask_, nullptr);
  restoreHandlers();
  gSignalWriter = outerWriter_;
  while (const std::optional<siginfo_t> info = take()) static_cast<void>(std::raise(info->si_signo));
}

void CaughtSignals::install(bool evenIfIgnored) {
  struct sigaction action{};
  action.sa_sigaction = passSignalOn;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const auto& [number, previous] : previousActions_) {
    if (evenIfIgnored || previous.sa_handler != SIG_IGN) ::sigaction(number, &action, nullptr);
  }
}

void CaughtSignals::catchIgnoredAndBlockedToo() {
  install(true);
  sigset_t mask = previousMask_;
  for (const auto& [number, previous] : previousActions_) sigdelset(&mask, number);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

void CaughtSignals::restoreHandlers() const {
  for (const auto& [number, previous] : previousActions_) ::sigaction(number, &previous, nullptr);
}

std::optional<siginfo_t> CaughtSignals::take() const {
  siginfo_t info{};
  return ::read(descriptor(), &info, sizeof info) == sizeof info ? std::optional(info) : std::nullopt;
}

void endBySignal(int number) {
  if (number == 0) return;
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

}  // namespace hsareplay
