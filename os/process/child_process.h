// Starts a process, learns of its exit, and can end it with all of its descendants.
//
// No signal announces the exit, because a thread that a preloaded library has started may take SIGCHLD. The
// status comes from a reaper process if there is one, else from a pidfd, and before Linux 5.3 by polling.
#pragma once

#include <chrono>
#include <functional>

#include "os/process/caught_signals.h"

namespace hsareplay {

using Variables = std::map<std::string, std::string>;

class ChildProcess {
 public:
  enum class Tree : std::uint8_t {
    Left,           // kill() ends the child alone, and nothing else ends it.
    EndsOnRequest,  // kill() ends its descendants too.
    EndsWithOwner,  // The tree is also killed by the destructor, and when this process dies.
  };

  struct Options {
    std::vector<std::string> command{};
    // In place of a command: what a fork of this process does, and its exit status. It dies with its parent.
    std::function<int()> body{};
    Variables variables{};  // Set in a copy of this process's environment.
    // Descriptors for its stdout and, if that is another, its stderr. With an output, stdin is /dev/null.
    std::optional<int> output{};
    std::optional<int> errors{};
    Tree tree = Tree::Left;
    // The signals that would end this process go to the child, so that this process outlives it.
    bool forwardsSignals = false;

    std::string folder{};  // Its working folder. The tree must then be other than Left.

    // These two apply to a command only.
    bool ownProcessGroup = false;
    // Without address randomisation, where the system allows that: some programs order things by address.
    bool fixedAddresses = false;
  };

  // Throws Error if it cannot start.
  explicit ChildProcess(const Options& options);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }

  // Readable when update() may find that the child has exited. -1 once it has.
  int exitDescriptor() const { return waitStatus_ ? -1 : exit_.descriptor(); }
  // Notes an exit and forwards signals. It does not block.
  void update();
  // Sleeps until there is news of the child, one of the descriptors is readable or the time is up. Then
  // updates, unless the time is up: that gives false.
  bool await(std::vector<int> descriptors = {}, std::chrono::nanoseconds most = std::chrono::hours(1));
  // Until the child has exited. Returns its wait status.
  int wait();
  // With SIGKILL. If a tree is to end, it has when this returns.
  void kill();
  // Once the child has exited: waits that long for the rest of its tree, sends SIGTERM, waits again, and then
  // kills. It skips the first wait if this process was asked to end. Returns how many processes it has ended.
  int endLeftovers(std::chrono::nanoseconds patience);

  // As waitpid gives it, once the child has exited.
  std::optional<int> waitStatus() const { return waitStatus_; }
  // With forwarded signals: the signal by which this process was asked to end, or 0; and whether one came
  // after the child had exited, so that it went to nobody.
  int endingSignal() const { return endingSignal_; }
  bool interrupted() const { return interrupted_; }

 private:
  // Each returns a process id, or a negated errno.
  pid_t start(const Options& options, const sigset_t& mask);
  pid_t startUnderReaper(const Options& options, const sigset_t& mask);
  // Returns how many processes the reaper has signalled.
  int killTree();

  const Tree tree_;
  std::optional<CaughtSignals> signals_;
  pid_t pid_ = 0;
  pid_t reaper_ = 0;  // Until it has been reaped itself.
  File exit_;
  std::optional<int> waitStatus_;
  bool interrupted_ = false;
  int endingSignal_ = 0;
};

// Sleeps until one of them is readable, a signal is handled or the time is up. Negative ones are skipped.
// True in the first case.
bool awaitReadable(const std::vector<int>& descriptors, std::chrono::nanoseconds most);

// The exit status that a shell would report.
int exitStatusOf(int waitStatus);

}  // namespace hsareplay
