// Turns the POSIX signals that would end this process into input on a descriptor.
//
// It uses handlers, because a signalfd needs the signals blocked in every thread, and a preloaded library
// such as rocprofv3's starts threads of its own before main.
#pragma once

#include <csignal>
#include <map>
#include <optional>

#include "os/file.h"

namespace hsareplay {

// Instances must nest, and the innermost gets the signals.
class CaughtSignals {
 public:
  // Leaves alone the signals that are ignored or blocked, so that a child inherits them so. Throws Error.
  CaughtSignals();
  CaughtSignals(const CaughtSignals&) = delete;
  CaughtSignals& operator=(const CaughtSignals&) = delete;
  // Raises the signals that were not taken, so a process can tidy up first and still end by its signal.
  ~CaughtSignals();

  void catchIgnoredAndBlockedToo();
  // In the child of a fork, which does not run the destructor.
  void restoreHandlers() const;

  // Readable while a signal has not been taken.
  int descriptor() const { return reader_.descriptor(); }
  std::optional<siginfo_t> take() const;

 private:
  void install(bool evenIfIgnored);

  File reader_;
  File writer_;
  int outerWriter_ = -1;
  sigset_t previousMask_{};
  std::map<int, struct sigaction> previousActions_;
};

// Ends this process as that signal's default action does. Does nothing for 0.
void endBySignal(int number);

}  // namespace hsareplay
