// The command that the user asked for, run so that it behaves as it would alone.
#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <optional>

#include "os/file.h"

namespace hsareplay {

// While it exists, the signals that would end this process go to the command, so that this one
// outlives it.
class Child {
 public:
  struct Options {
    // Without address randomisation, where the system allows that: some programs order things by address.
    bool fixedAddresses = false;
    // A descriptor for its stdout and stderr. It then reads nothing either.
    std::optional<int> output{};
    // If there is one, the child is a fork that calls it in place of the command, and ends with its result.
    std::function<int()> body{};
  };

  // The command gets this process's environment, with `variables` set. Throws Error if it cannot start.
  Child(const std::vector<std::string>& command, const std::map<std::string, std::string>& variables,
        const Options& options);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }

  // Readable when handleSignals() has something to do.
  int descriptor() const { return signals_.descriptor(); }
  void handleSignals();

  // As waitpid gives it, once the command has ended.
  std::optional<int> waitStatus() const { return waitStatus_; }

  // Whether this process was asked to end after the command had.
  bool interrupted() const { return interrupted_; }

  // The signal by which it was asked to end at any time, or 0.
  int endingSignal() const { return endingSignal_; }

 private:
  int spawn(const std::vector<std::string>& command, const std::map<std::string, std::string>& variables,
            const Options& options);
  int fork(const std::map<std::string, std::string>& variables, const Options& options);

  sigset_t previousMask_{};
  File signals_;
  pid_t pid_ = 0;
  std::optional<int> waitStatus_;
  bool interrupted_ = false;
  int endingSignal_ = 0;
};

// The exit status that a shell would report.
int exitStatusOf(int waitStatus);

}  // namespace hsareplay
