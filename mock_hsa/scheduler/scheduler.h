// All of the mock's blocking and all of its time go through this interface.
//
// There are two kinds of task. A thread is the program's, a tool's or the mock's own. An actor is a piece
// of the device, such as a packet processor: it has no stack, and takes one step each time it is picked.
//
// The runtime lock guards all of the mock's state. Actors step under it, and a thread holds it from enter()
// to leave(), except while the thread blocks.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>

#include "protocol/hang_snapshot.h"
#include "protocol/schedule.h"
#include "protocol/stall_board.h"

namespace hsareplay::mock {

inline constexpr Nanoseconds kForever = ~Nanoseconds{0};
// HSA's timestamp when a scheduler's time is 0, as CLOCK_BOOTTIME shows under the controlled scheduler.
inline constexpr Nanoseconds kFirstTimestamp = 1000 * kSecond;

class Task {
 public:
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  bool isActor() const { return isActor_; }

  // For the strategies: 0 until one is drawn, and what its next step touches, if that is known.
  std::uint64_t priority = 0;
  const void* object = nullptr;

 protected:
  explicit Task(bool isActor) : isActor_(isActor) {}
  ~Task() = default;

 private:
  friend class ReadySet;
  friend class Timers;
  static constexpr std::size_t kNotReady = ~std::size_t{0};
  using TimerMap = std::multimap<Nanoseconds, Task*>;

  bool isActor_;
  bool hasTimer_ = false;
  bool timerIsWork_ = false;
  std::size_t readyIndex_ = kNotReady;
  TimerMap::iterator timer_;
  TimerMap::node_type spareNode_;  // So that setting a timer seldom allocates.
};

// Must be cancelled before it is destroyed.
class Actor : public Task {
 public:
  virtual void step() = 0;

 protected:
  Actor() : Task(true) {}
  ~Actor() = default;
};

// Why an actor sets a timer. Only work keeps a run from counting as stalled.
enum class TimerKind : std::uint8_t { Work, Poll };

class Scheduler {
 public:
  // Both are switching points. `object` is what the thread is about to touch, if it knows.
  virtual void enter(const void* object = nullptr) = 0;
  virtual void leave() = 0;

  // As enter(), but false if the calling thread is inside the scheduler or holds the runtime lock already.
  // The caller is then a POSIX signal handler, which can only ask for a call of onCatchUp.
  virtual bool tryEnter(const void* object) = 0;
  virtual void catchUpSoon() = 0;

  // The rest need the runtime lock, unless their comments say otherwise.

  virtual Nanoseconds now() = 0;
  // A number below `bound`, for a decision that is the runtime's or the device's to make.
  virtual std::uint64_t choose(std::uint64_t bound) = 0;

  virtual Task& currentThread() = 0;
  // Threads are numbered in the order of their creation.
  virtual std::uint32_t currentThreadNumber() = 0;

  // Blocks until the thread is woken or the deadline passes. It may return for no reason.
  virtual void block(Nanoseconds deadline) = 0;
  // Blocks a thread of the runtime's that has nothing to do, which is no sign of a stall.
  virtual void blockUntilNeeded() { block(kForever); }
  // Blocks for a moment of a wait that has no timeout, and that has to look at memory again and again.
  virtual void blockBetweenLooks(Nanoseconds deadline) { block(deadline); }
  // Blocks as block() does, but the run does not count as stalled meanwhile.
  virtual void sleepAsWork(Nanoseconds deadline) = 0;
  // The thread looked at something without changing it. One that keeps doing so makes way for others.
  // `caller` is the return address in the loop that may be doing so, if that is known.
  virtual void poll(Word caller = 0) = 0;

  virtual void wake(Task& task) = 0;
  virtual void wakeAt(Actor& actor, Nanoseconds time, TimerKind kind) = 0;
  virtual void cancel(Actor& actor) = 0;

  // Where the device has a thread of its own, the work that arises between these two is done by the second,
  // as far as it is due. That saves two switches of thread. The runtime lock must be held throughout.
  virtual void beginOwnWork() {}
  virtual void finishOwnWork() {}

  // Something changed that a poller might be waiting for.
  virtual void progress() = 0;
  // The program has created or destroyed something. That wakes nobody, but a timeout in real time starts
  // again.
  virtual void noteProgramsWork() {}

  // The runtime has read or written a signal that other processes share.
  virtual void noteSharedAccess(bool /*wrote*/) {}

  // Blocks until nothing else can run, or nothing but polls that change nothing; or until woken. In a command
  // of several processes, that holds for all of them, and one that has a remedy left is served before one
  // that `hasNoRemedy`.
  virtual void awaitStall(bool hasNoRemedy = false) = 0;

  // The function is called, under the runtime lock, for a stall that no thread awaits. Polls that change
  // nothing for `patience` are a stall; 0 leaves that to the scheduler. The function does not return.
  virtual void onStall(std::function<void()> function, Nanoseconds patience) = 0;
  // From now on, a stall is noticed although no thread calls the runtime.
  virtual void watchForStalls() = 0;
  // Why the stall that is being reported might not be a hang. Empty if there is no such doubt.
  const std::string& doubt() const { return doubt_; }
  // How many processes report that stall.
  virtual Word stalledProcesses() const = 0;
  virtual Nanoseconds lastProgress() = 0;
  // Until when the schedule has made some thread pause for no reason.
  virtual Nanoseconds endOfNaps() { return 0; }

  virtual std::vector<HostThread> threads() = 0;

  // Whether the scheduler has drawn nothing from its seed yet, so that any seed would have given this state.
  virtual bool isUntouched() { return false; }
  // Forks an untouched process, without the runtime lock. The child goes on as if it had started with `seed`.
  virtual int forkWith(std::uint64_t /*seed*/, protocol::Strategy /*strategy*/) { return -1; }

  // From a signal handler, for a thread that has crashed: no other thread enters the runtime again. Returns
  // the thread's number, if it can have one.
  virtual std::optional<std::uint32_t> holdStill() = 0;

  // Where time is real, the command's other processes are heard through this, if there is one.
  protocol::StallBoard* stallBoard = nullptr;
  // Whether the device's work may wait for another process, although the two share nothing.
  bool dependsOnPeers = false;
  // Whether the main thread is in a call that waits for other processes by polling, and is made only once.
  std::function<bool()> isJoiningPeers;
  // Where time is real, a stall is not reported while this returns true, until the patience is over.
  std::function<bool()> excusesStall;
  // Whether the runtime is starting or stopping, or has unfinished work. Called under the runtime lock.
  std::function<bool()> isMidway;
  // Called, under the runtime lock, whenever something happens that the seed does not fix.
  std::function<void(const std::string&)> onLossOfControl;
  // Called under the runtime lock and on any thread, as an actor's step is.
  std::function<void()> onCatchUp;
  // The same, when another process may have written a shared signal. It is set only while there are such
  // signals.
  std::function<void()> onPeersWrite;

 protected:
  ~Scheduler() = default;

  std::string doubt_;
};

class RuntimeLock {
 public:
  explicit RuntimeLock(Scheduler& scheduler, const void* object = nullptr) : scheduler_(scheduler) {
    scheduler.enter(object);
  }
  RuntimeLock(Scheduler& scheduler, std::adopt_lock_t /*tag*/) : scheduler_(scheduler) {}
  RuntimeLock(const RuntimeLock&) = delete;
  RuntimeLock& operator=(const RuntimeLock&) = delete;
  ~RuntimeLock() { scheduler_.leave(); }

 private:
  Scheduler& scheduler_;
};

// Releases the runtime lock while the program's or a tool's code runs. Anything may have changed afterwards.
class RuntimeUnlock {
 public:
  explicit RuntimeUnlock(Scheduler& scheduler) : scheduler_(scheduler) { scheduler.leave(); }
  RuntimeUnlock(const RuntimeUnlock&) = delete;
  RuntimeUnlock& operator=(const RuntimeUnlock&) = delete;
  ~RuntimeUnlock() { scheduler_.enter(); }

 private:
  Scheduler& scheduler_;
};

// The preloaded library exports a function of this name and type, which returns null if it is not in control.
inline constexpr const char* kSchedulerSymbol = "hsareplay_controlled_scheduler";
using SchedulerFunction = Scheduler*();

}  // namespace hsareplay::mock
