// The base of the agents: settings, the collection window, limits, and files that are kept up to date while
// the program runs and completed however it ends. A library holds one agent. The agent is never destroyed,
// because programs call their runtime from destructors.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "agents/base/common_settings.h"
#include "agents/base/ids.h"
#include "agents/base/step_aside.h"
#include "output/output_folder.h"

namespace hsareplay::agents {

using output::warn;
using output::warnOnce;

// When an agent collects. There are no timers: the answer follows from the time of asking, so it holds on a
// virtual clock too, and needs no thread.
class Window {
 public:
  // A window that starts disabled has no delay or duration: only the program opens and closes it.
  Window(const CommonSettings& settings, Nanoseconds now)
      : opens_(settings.startsDisabled ? kNever : now + settings.delay),
        closes_(settings.startsDisabled || settings.duration == 0 ? kNever : opens_ + settings.duration) {}

  // The program's request overrides the window until the delay or the duration next ends.
  void set(bool open, Nanoseconds now) { request_ = now << 2 | kRequested | (open ? kOpen : 0); }

  bool isOpen(Nanoseconds now) const {
    const Word request = request_;
    const Nanoseconds lastEdge = now >= closes_ ? closes_ : now >= opens_ ? opens_ : 0;
    return (request & kRequested) != 0 && request >> 2 >= lastEdge ? (request & kOpen) != 0
                                                                   : now >= opens_ && now < closes_;
  }

 private:
  static constexpr Nanoseconds kNever = ~Nanoseconds{0};
  static constexpr Word kOpen = 1;
  static constexpr Word kRequested = 2;

  const Nanoseconds opens_;
  const Nanoseconds closes_;
  std::atomic<Word> request_{0};  // The time of the program's last request, above kRequested and kOpen.
};

// Counts the items that are kept, and warns once when the limit is reached.
class Limit {
 public:
  Limit(Word most, const char* what) : most_(most), what_(what) {}

  bool admit();
  bool isReached() const { return seen_ >= most_; }

 private:
  const Word most_;
  const char* what_;
  Word seen_ = 0;
};

// A warning that a POSIX signal handler may give. `line` is all of it.
class SignalSafeWarning {
 public:
  explicit constexpr SignalSafeWarning(std::string_view line) : line_(line) {}

  void giveOnce();

 private:
  const std::string_view line_;
  std::atomic<bool> isGiven_{false};
};

class Agent {
 public:
  using Lock = std::unique_lock<std::mutex>;

  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;

  // Call this inside startUp().
  template <class Derived, class... Arguments>
  static Derived* launch(Arguments&&... arguments) {
    auto* agent = new Derived(std::forward<Arguments>(arguments)...);
    agent->start();
    return agent;
  }

  // Runs the steps that load an agent, and returns whether they were completed. Bad settings end the process
  // with status 2, before the program has done any work. Without memory, the agent steps aside.
  template <class Steps>
  static bool startUp(Steps steps) {
    if (hasSteppedAside()) return false;
    try {
      steps();
      return true;
    } catch (const std::bad_alloc& error) {
      stepAside(error);
      return false;
    } catch (const std::exception& error) {
      refuseToStart(error);
    }
  }

  // The child of a fork has none of the agent's threads, and must not touch its parent's files.
  bool isAbandoned() const { return abandoned_.load(std::memory_order_relaxed); }

  // Waits for work on the device, and completes the files. The agent can go on afterwards.
  void finish();

 protected:
  Agent();
  ~Agent() = default;

  // collect(), abandonPending() and flush() are called with the lock held, and not after the agent has
  // stepped aside. They may throw.

  // Takes in the results that are there, and returns how many are still to come.
  virtual std::size_t collect() = 0;
  // Writes the pending results as unfinished.
  virtual void abandonPending() = 0;
  // Unless `whole`, a file that is costly to rewrite may be left for later, and the lock may be released
  // meanwhile. Returns whether a file was left.
  virtual bool flush(bool whole) = 0;

  // On the clock of ROCr's timestamps.
  Nanoseconds now() const;
  // Tells the flush thread that there is something to write.
  void touch();
  // Releases the lock, and waits until nothing is outstanding or the count has not fallen for `timeout`.
  static void await(Lock& lock, Nanoseconds timeout, const std::function<std::size_t()>& outstanding);

  // NOLINTBEGIN(readability-identifier-naming): they are the derived agents' own members.
  // Guards all of an agent's state. It is never held over a call that can block.
  std::mutex mutex_;
  const CommonSettings settings_;
  const output::OutputFolder folder_;
  std::atomic<Nanoseconds> clockOffset_{0};
  Window window_;
  Ids ids_;
  Limit callLimit_{settings_.maxCalls, "API calls"};
  Limit kernelLimit_{settings_.maxKernels, "kernels"};
  // NOLINTEND(readability-identifier-naming)

  bool isCollecting() const { return !hasSteppedAside() && window_.isOpen(bootTime()); }
  // False once every library has been finalised.
  bool mayCallRuntime() const { return !isFinalised_; }
  static Nanoseconds bootTime();

 private:
  friend void finishAtExit();

  [[noreturn]] static void refuseToStart(const std::exception& error);
  void start();
  void completeFiles();
  [[noreturn]] void flushPeriodically();

  std::atomic<bool> abandoned_{false};
  std::condition_variable changed_;
  bool hasChanges_ = false;
  bool isExiting_ = false;
  bool isFinalised_ = false;
};

}  // namespace hsareplay::agents
