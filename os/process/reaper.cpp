#include "os/process/reaper.h"

#include <dirent.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "os/process/descriptors.h"
#include "os/process/thread_status.h"

namespace hsareplay {
namespace {

// A process that is stuck in a driver, or that has changed its user, may never die. The reaper gives up when
// none has died for this many rounds, which is 5 s.
constexpr timespec kKillRound{.tv_sec = 0, .tv_nsec = 50'000'000};
constexpr int kMostIdleRounds = 100;
// 30 s, because a trace may be on a slow network file system.
constexpr int kMostRoundsForWriters = 600;

bool isOwnChild(pid_t pid) {
  siginfo_t info{};
  return pid > 0 && ::waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool isTraceWriter(pid_t pid) {
  const std::string name = kernel::readTaskFile(std::to_string(pid), pid, "comm");
  return name.substr(0, name.find('\n')) == kTraceWriterName;
}

void reportToOwner(int value) { [[maybe_unused]] const ssize_t written = ::write(0, &value, sizeof value); }

class Reaper {
 public:
  // Only a reaper outside the command's process group may forward signals, or the command would get them
  // twice.
  Reaper(pid_t owner, pid_t command, bool forwardsSignals) : owner_(owner), command_(command) {
    sigemptyset(&awaited_);
    for (const int number : {SIGCHLD, kKillTreeSignal, kTerminateTreeSignal}) sigaddset(&awaited_, number);
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
      if (forwardsSignals) sigaddset(&awaited_, number);
    }
  }

  // Returns how many processes it has signalled.
  std::size_t run() {
    while (idleRounds_ < kMostIdleRounds) {
      int status = 0;
      const pid_t reaped = ::waitpid(-1, &status, WNOHANG);
      if (reaped < 0) break;
      if (reaped > 0) {
        if (reaped == command_) reportToOwner(status);
        idleRounds_ = 0;
        continue;
      }
      if (sending_ != 0) signalChildren();
      awaitNews();
    }
    return signalled_.size();
  }

 private:
  // Not every kernel has /proc/PID/task/TID/children.
  void signalChildren() {
    sparesWriter_ = false;
    signalIfChild(command_);
    DIR* processes = ::opendir("/proc");
    if (processes == nullptr) return;
    while (const dirent* entry = ::readdir(processes))
      signalIfChild(static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10)));
    ::closedir(processes);
  }

  void signalIfChild(pid_t pid) {
    if (!isOwnChild(pid)) return;
    if (roundsForWriters_ < kMostRoundsForWriters && isTraceWriter(pid)) {
      sparesWriter_ = true;
    } else if (signalled_.insert(pid).second || sending_ == SIGKILL) {
      ::kill(pid, sending_);
    }
  }

  // No signal announces an orphan whose parent was not the reaper's own child, so it looks in rounds.
  void awaitNews() {
    siginfo_t info{};
    const int number = ::sigtimedwait(&awaited_, &info, sending_ != 0 ? &kKillRound : nullptr);
    if (sending_ == SIGKILL) {
      ++(sparesWriter_ ? roundsForWriters_ : idleRounds_);
    } else if (number == kKillTreeSignal || number == kTerminateTreeSignal) {
      if (info.si_pid == owner_) sending_ = number == kKillTreeSignal ? SIGKILL : SIGTERM;
    } else if (number > 0 && number != SIGCHLD && isOwnChild(command_)) {
      ::kill(command_, number);
    }
  }

  const pid_t owner_;
  const pid_t command_;
  sigset_t awaited_{};
  int sending_ = 0;
  std::set<pid_t> signalled_;
  bool sparesWriter_ = false;
  int idleRounds_ = 0;
  int roundsForWriters_ = 0;
};

}  // namespace

void runReaper(pid_t owner, bool endsWithOwner, int report, const std::function<pid_t()>& start) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (endsWithOwner) ::prctl(PR_SET_PDEATHSIG, kKillTreeSignal);
  if (::getppid() != owner) ::_exit(0);
  const pid_t command = start();
  // The command keeps the owner's process group and terminal. The reaper must survive a SIGKILL to that
  // group. A mere group of its own would also change which groups the terminal takes for orphaned.
  if (endsWithOwner) ::setsid();
  ::prctl(PR_SET_NAME, kReaperName);
  // Whoever reads one of the owner's pipes or sockets must see it close with the owner.
  ::dup2(report, 0);
  closeDescriptorsFrom(1);
  reportToOwner(command);
  ::_exit(static_cast<int>(std::min<std::size_t>(Reaper(owner, command, endsWithOwner).run(), 255)));
}

}  // namespace hsareplay
