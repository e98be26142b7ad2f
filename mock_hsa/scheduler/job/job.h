// A process's place in its job: joining, passing the turn to another member, and noticing that one has ended.
#pragma once

#include <span>
#include <string_view>

#include "mock_hsa/scheduler/job/job_state.h"

namespace hsareplay::mock {

// The members' outlooks, taken together.
struct JobOutlook : Outlook {
  // The processes that a hang would be reported for wait for the device or for each other, so that a terminal
  // or a listening socket of their launcher is no reason to wait on.
  bool isBeyondHelp = false;
  // One of them is held up and sealed, and no process that uses the runtime has work to do.
  bool hasDeadEnd = false;
};

class TurnWatch;

class Job {
 public:
  // Joins the schedule file's job, or starts one of its own if there is no file. The turn must be awaited.
  Job(protocol::ScheduleFile* file, std::uint64_t seed);
  void joinAfterFork();
  // For the fork that runs a search's next schedule. It ends the processes that the last schedule has left.
  void restart(std::uint64_t seed);
  // The process goes on in real time, and the others no longer count on it.
  void leave();

  JobState& state() const { return *state_; }
  JobState::Run& run() const { return state_->run; }
  Member& self() const { return *self_; }
  // Free places are among them.
  std::span<Member> members() const { return std::span(state_->members).first(run().places); }
  bool hasTurn() const { return run().holder.load(std::memory_order_relaxed) == place_; }
  bool isAlone() const { return hasTurn() && run().living.load(std::memory_order_relaxed) == 1; }
  bool wasMember(pid_t pid) const { return pid > 0 && state_->pids[static_cast<std::size_t>(pid)]; }

  // Returns when this process has the turn, or must report a hang.
  void awaitTurn();
  void passTo(Member& next);
  // Whether a member that does not wait for the turn has a thread that runs.
  bool hasRunningStray() const;

  // Async-signal-safe, and for any thread.
  void stir() const;
  // With the turn. Returns early if a member is stirred.
  void sleep(Nanoseconds length);
  void loseControl(std::string_view why) const;

  // The rest need the turn.

  // Null if the child is a member that was adopted before, or there is no room.
  Member* adopt(pid_t child);
  // The same for the calling thread's newest child, where the C library keeps its id to itself.
  Member* adoptNewestChild();
  // Waits until a process that was sent a signal has handled it or has ended. 0 stands for every member.
  void settle(pid_t process);

  // `staleAfter` is how old a member's last look may be.
  bool canRun(const Member& member, Nanoseconds now, Nanoseconds staleAfter = kForever) const;
  JobOutlook outlook() const;
  // Whether the member is one that a hang would be reported for, and not a launcher or a reader of its
  // output.
  static bool isSuspect(const Member& member);
  // Makes the suspects report a hang, and returns when this process is one of them or they have ended.
  void haveHangReported();

 private:
  void join();
  Member* findOrAdd(pid_t pid);
  void remove(Member& member);
  void buryIfEnded(Member& member);
  void appointWatcher();
  bool takesOverAsWatcher();
  void watchHolder(TurnWatch& watch);
  std::uint32_t placeOf(const Member& member) const {
    return static_cast<std::uint32_t>(&member - state_->members.data());
  }

  protocol::ScheduleFile* file_;
  std::uint64_t seed_;
  JobState* state_;
  Member* self_ = nullptr;
  std::uint32_t place_ = 0;
};

}  // namespace hsareplay::mock
