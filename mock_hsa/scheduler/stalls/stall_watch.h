// Judges a free run in which the runtime sees no progress, from repeated looks at the process's threads.
//
// A stall is certain if no thread has run, and each waits with no timeout for another. It is inferred if the
// threads that do run only come back to where they were, and nothing outside the process could end their
// loops. That takes longer, because a loop that waits for a deadline looks the same until the deadline. Where
// another process could end them, the supervisor decides (harness/supervision/job_watch.h).
#pragma once

#include <map>
#include <string>

#include "mock_hsa/scheduler/stalls/outside_events.h"
#include "mock_hsa/scheduler/stalls/own_proc_files.h"
#include "mock_hsa/scheduler/stalls/thread_state.h"
#include "protocol/stall_board.h"

namespace hsareplay::mock {

// One for each stall.
class StallWatch {
 public:
  // What the scheduler has seen of a thread.
  struct Activity {
    std::int32_t tid = 0;
    bool isBlocked = false;  // In a call of the runtime.
    Word polls = 0;
    std::optional<Word> state{};  // At its first poll since the last look.
  };
  struct Facts {
    std::map<std::int32_t, Activity> threads;
    // The device has unfinished work, or the process is starting the runtime, stopping it or exiting.
    bool isMidway = false;
    bool dependsOnPeers = false;
    Clocks clocks;
  };
  struct Judgement {
    bool computes = false;
    bool isCertain = false;
    Nanoseconds repeatedFor = 0;  // Not 0 if a stall is inferred.
    bool hasThreads = true;
    bool needsPeers = false;  // Another process could end some wait or loop. Only then does `standing` count.
    bool mayHearOutside = false;
    protocol::Standing standing = protocol::Standing::Works;
  };

  // On a thread of the mock's, which must not hold the runtime lock: others may be waiting for just that.
  Judgement look(const Facts& facts);

 private:
  enum class Doing : std::uint8_t {
    Parked,         // Waits for another thread of the process, with no timeout.
    Sleeping,       // Waits with a timeout.
    AwaitsOutside,  // Waits for a descriptor, a child, a signal or shared memory.
    Running,
  };

  struct Watched {
    Doing doing = Doing::Running;
    Nanoseconds cpuTime = 0;
    Word sleeps = 0;
    Word polls = 0;
    std::optional<std::int32_t> joins;
    bool waitsForMutex = false;
    bool isTimed = false;
    bool readsInput = false;
    bool awaitsPeer = false;  // With no timeout, on shared memory, a pipe or a socket.
    bool isPoller = false;
    bool hasMoved = false;
    bool spins = false;
    bool placeRecurs = false;
    bool stateRecurs = false;
    bool tookLongStep = false;
    unsigned looksUnseen = 0;
    std::uint8_t newSpinSamples = 0xff;  // One bit for each of the latest samples.
    unsigned spinLooks = 0;
    StateHistory<16> places;
    StateHistory<128> states;
  };

  // False if the thread has ended.
  bool lookAt(std::int32_t tid, const Facts& facts, const SharedMemory& shared, Watched& thread);
  void noteState(Watched& thread, Word place, std::optional<Word> state);
  void sampleSpin(std::int32_t tid, const Clocks& clocks, Watched& thread);
  const std::pair<const std::int32_t, Watched>& leadingThread() const;
  Nanoseconds patienceFor(const Facts& facts) const;
  bool hasRepeatedFor(Nanoseconds patience) const;
  protocol::Standing standingAmongOthers(const Facts& facts) const;

  std::map<std::int32_t, Watched> threads_;
  TimerAllowance timers_;
  Nanoseconds lastLook_ = 0;
  // These times count only while the watch itself can run.
  Nanoseconds now_ = 0;
  Nanoseconds lastMove_ = 0;
  Nanoseconds lastNewState_ = 0;
  Nanoseconds lastWork_ = 0;
  bool ranAtLastLook_ = false;
};

}  // namespace hsareplay::mock
