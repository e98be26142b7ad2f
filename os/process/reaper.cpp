#include "os/process/reaper.h"

#include <dirent.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace hsareplay {
namespace {

// A process that is stuck in a driver, or that has changed its user, may never die. The reaper gives up when
// none has died for this many rounds, which is 5 s.
constexpr timespec kKillRound{.tv_sec = 0, .tv_nsec = 50'000'000};
constexpr int kMostIdleRounds = 100;

void killIfChild(pid_t pid) {
  siginfo_t info{};
  if (pid > 0 && ::waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOHANG | WNOWAIT) == 0)
    ::kill(pid, SIGKILL);
}

// Not every kernel has /proc/PID/task/TID/children.
void killChildren(pid_t command) {
  killIfChild(command);
  DIR* processes = ::opendir("/proc");
  if (processes == nullptr) return;
  while (const dirent* entry = ::readdir(processes))
    killIfChild(static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10)));
  ::closedir(processes);
}

void reportToOwner(int value) { [[maybe_unused]] const ssize_t written = ::write(0, &value, sizeof value); }

}  // namespace

void runReaper(pid_t owner, bool endsWithOwner, int report, const std::function<pid_t()>& start) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (endsWithOwner) ::prctl(PR_SET_PDEATHSIG, kEndTreeSignal);
  if (::getppid() != owner) ::_exit(0);
  const pid_t command = start();
  ::prctl(PR_SET_NAME, "hsareplay-reap");
  // Whoever reads one of the owner's pipes or sockets must see it close with the owner.
  ::dup2(report, 0);
  ::closefrom(1);
  reportToOwner(command);

  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGCHLD);
  sigaddset(&awaited, kEndTreeSignal);
  bool isEnding = false;
  for (int idleRounds = 0; idleRounds < kMostIdleRounds;) {
    int status = 0;
    const pid_t reaped = ::waitpid(-1, &status, WNOHANG);
    if (reaped < 0) break;
    if (reaped == command) reportToOwner(status);
    idleRounds = reaped == 0 && isEnding ? idleRounds + 1 : 0;
    if (reaped > 0) continue;
    if (isEnding) killChildren(command);
    siginfo_t info{};
    if (::sigtimedwait(&awaited, &info, isEnding ? &kKillRound : nullptr) == kEndTreeSignal)
      isEnding = isEnding || info.si_pid == owner;
  }
  ::_exit(0);
}

}  // namespace hsareplay
