// Times asynchronous copies, by giving each a signal of the agent's own to complete. No packet can follow a
// copy, so the host passes the completion on to the program's signal.
//
// Copies complete in any order, and ROCr 7 cannot safely wait for several signals. So each signal has a
// handler, which the runtime's handler thread runs at once. The program may have blocked that thread, so a
// watcher also polls, less and less often. A copy that outlasts the polling gets a thread that waits for it
// alone, since a process that polls for ever would not look hung.
#pragma once

#include <list>

#include "agents/files/atp_file.h"
#include "agents/hsa/hsa_agent.h"

namespace hsareplay::agents {

struct Transfer {
  Device from;
  Device to;
  Word bytes = 0;
};

// What one completion signal stands for. Only a batch copy has more than one transfer.
struct Copy {
  std::vector<Transfer> transfers;
  Word engines = 0;  // The mask that the program chose, if it did.
  Launch launch{};
  AtpFile::Extras extras{};

  Word original = 0;  // A batch copy need not have one.
  Word signal = 0;    // 0 once the copy has completed.
  std::array<Word, 2> ticks{};
  bool programProfiles = false;
  bool hasWaiter = false;
};

// Every method is called with the agent's lock held. Only begin() can throw.
class CopyTimer {
 public:
  CopyTimer(const ApiEntries& api, std::mutex& mutex, std::function<void()> onCompletion)
      : api_(api),
        mutex_(mutex),
        pool_(api, SignalPool::Use::Awaited),
        watcher_(api, mutex, [this](Agent::Lock& /*lock*/) { return poll(); }),
        onCompletion_(std::move(onCompletion)) {}

  static bool isTimed(const Function& function) {
    return function.role == Role::Copy && function.movesBytes();
  }

  // Null if the runtime is going to refuse it. Otherwise the arguments may be changed, and end() must follow.
  std::shared_ptr<Copy> begin(const Function& function, Args& args, const std::vector<Device>& devices);
  void end(const std::shared_ptr<Copy>& copy, bool submitted);

  bool isBusy() const { return !pending_.empty(); }

  // The agent keeps copy profiling on, whatever the program says.
  void setProgramProfiles(bool profiles) { programProfiles_ = profiles; }
  // The times that the program expects to find in a signal of its own; or null.
  const Copy* copyBehind(Word signal) const;
  void forgetSignal(Word signal);
  // Call this before the program's signal goes to a copy that is not timed, or is destroyed.
  void forgetTimes(Word signal) { byProgramSignal_.erase(signal); }

  void stop(Agent::Lock& lock);

 private:
  struct Waiter {
    std::thread thread;
    bool isDone = false;
  };

  static bool onSignal(std::int64_t value, CopyTimer* self);
  void passOnCompletions();
  Watcher::Sleep poll();
  void startWaiter(Copy& copy);

  const ApiEntries& api_;
  std::mutex& mutex_;
  SignalPool pool_;
  Watcher watcher_;
  std::function<void()> onCompletion_;
  std::list<std::shared_ptr<Copy>> pending_;
  std::unordered_map<Word, std::shared_ptr<Copy>> byProgramSignal_;
  bool programProfiles_ = false;
  Nanoseconds pause_ = 0;  // Until the next poll.
  std::list<Waiter> waiters_;
};

}  // namespace hsareplay::agents
