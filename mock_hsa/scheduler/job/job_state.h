// What the processes of a seeded command share. It lies in the schedule file (protocol/schedule.h).
//
// The processes are the job's members. One member has the turn, and runs its own threads and device as if it
// were alone. Before it passes the turn on, it publishes an outlook, from which the others can tell when it
// has something to do. Fields that are not atomic belong to whoever has the turn.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <bitset>

#include "mock_hsa/scheduler/random_policy.h"
#include "mock_hsa/scheduler/scheduler.h"

namespace hsareplay::mock {

// Who could end a wait.
enum class Reach : std::uint8_t {
  Job,      // Only the job's members.
  Perhaps,  // Also somebody else, who may not exist: a client of a listening socket, or the sender of a
            // signal.
  Outside,  // Somebody else, who does exist.
  Timer,    // The kernel, in real time.
};

// What a replay that awaits a stall would do about it. The lowest but None is served first.
enum class StallUse : std::uint8_t { None, Remedy, Verdict };

struct Outlook {
  Nanoseconds earliest = kForever;  // Of its timers.
  Nanoseconds earliestWork = kForever;
  bool earliestIsWork = false;
  bool isReady = false;
  bool looks = false;    // It has waits that only a look can end.
  bool listens = false;  // One of those is for a descriptor or for shared memory.
  bool awaitsChild = false;
  bool backsOff = false;
  bool sharesSignals = false;
  bool needsRealTime = false;  // It has a real timer, or an uncontrolled thread that may come back.
  bool hasStrays = false;      // It has uncontrolled threads.
  bool straysRun = false;
  bool mayHear = false;     // Somebody outside the job could end one of its waits.
  bool readsInput = false;  // It uses the runtime, and waits for its standard input.
  bool usesRuntime = false;
  bool isHeldUp = false;  // Its device has unfinished work, or a thread wants a mutex.
  StallUse stallUse = StallUse::None;

  // Nothing but a POSIX signal can make it go on.
  bool isSealed() const {
    return !isReady && earliest == kForever && !listens && !awaitsChild && !needsRealTime && !sharesSignals;
  }
};

// How far the job has come. It starts at 0.
struct Pace {
  Nanoseconds now = 0;
  Nanoseconds lastProgress = 0;
  Nanoseconds realTimeIdle = 0;  // Since the last progress, as are the next two.
  std::uint32_t jumps = 0;
  Nanoseconds endOfCounting = 0;  // Until when loops that count their sleeps may go on, once that is decided.
  Word realTicks = 0;

  // A member that has seen another count than these has something to look at.
  struct Counts {
    Word progress = 0;
    Word events = 0;  // Anything that could end a wait for a descriptor, a child or shared memory.
    Word signalWrites = 0;
  } counts;

  void noteProgress(Nanoseconds time) {
    ++counts.progress;
    lastProgress = time;
    realTimeIdle = endOfCounting = 0;
    jumps = 0;
  }
};

struct alignas(64) Member {
  bool waitsForTurn() const { return pid != 0 && !isAstray && !mustReport; }

  std::atomic<pid_t> pid{0};  // 0 if the place is free.
  std::uint32_t serial = 0;   // Members are numbered in the order of their creation.
  pid_t parent = 0;
  std::uint32_t children = 0;
  pid_t outsideChild = 0;              // The latest one that has left the job.
  std::atomic<std::uint32_t> bell{0};  // A futex.

  // For the member that watches this one (turn_watch.h).
  std::atomic<Word> lease{0};  // As in watchdog.h.
  std::atomic<Word> watchdogTicks{0};
  std::atomic<Nanoseconds> now{0};
  std::atomic<bool> takesSamples{false};

  std::atomic<bool> isAstray{false};   // It runs or sleeps without the turn, and does not wait for it.
  std::atomic<bool> isStirred{false};  // A signal or an uncontrolled thread has something for it.
  std::atomic<bool> mustReport{false};
  bool isExpected = false;  // A member created it.
  bool takesStall = false;

  Outlook outlook{.isReady = true};
  Pace::Counts seen;
  Nanoseconds lookedAt = 0;
  Word agreedToStall = 0;
  bool hasDoubt = false;  // It agreed, but may yet go on.
  std::uint32_t stallsTaken = 0;
  std::array<std::uint64_t, 2> occasions{};  // Of Decision::Process and Decision::NextProcess.
};

// An object in shared memory has one offset in its page, whatever its address in each process.
class WakeCounts {
 public:
  std::uint32_t& of(const void* object) { return counts_.at(toWord(object) / sizeof(int) % counts_.size()); }

 private:
  std::array<std::uint32_t, 1024> counts_{};
};

struct JobState {
  static constexpr std::uint32_t kMostMembers = 4096;
  static constexpr std::uint32_t kNobody = kMostMembers;

  struct FileId {
    dev_t device = 0;
    ino_t inode = 0;
    bool operator==(const FileId&) const = default;
  };

  // What starts afresh with each schedule.
  struct Run {
    explicit Run(std::uint64_t seed) : random(~seed) {}

    // Returns whether the thread must lose the turn. Control is then lost anyway, and ranks that poll for
    // each other's messages, as UCX's do, must not take seconds for each.
    bool endsComputation(Nanoseconds length) {
      constexpr Nanoseconds kLongestAfterLoss = 1'000'000;
      if (length <= longestComputation) return false;
      longestComputation = kLongestAfterLoss;
      return true;
    }

    std::atomic<std::uint32_t> holder{kNobody};
    std::atomic<std::uint32_t> living{0};
    std::atomic<std::uint32_t> watcher{kNobody};
    std::atomic<std::uint32_t> places{0};  // No member lies beyond.
    std::uint32_t serials = 0;
    std::uint32_t reporters = 1;
    std::uint32_t runtimeUsers = 0;  // Those that have ended too.
    // How long a thread may keep the turn without a switching point while others could run. A loop that
    // counts while it waits looks just like work, and HIP compiles its own kernels in about a second.
    std::atomic<Nanoseconds> longestComputation{5 * kSecond};
    Pace pace;

    RandomPolicy random;
    std::uint64_t longestTurn = std::uint64_t{2} << random.below(10);  // In switching points.
    std::uint64_t turnLeft = longestTurn;
    std::uint64_t followedTurn = 0;
    std::uint64_t sharingRarity = std::uint64_t{2} << random.below(3);

    // By port, or by a hash of a Unix socket's name.
    std::bitset<1 << 16> ownAddresses;
    std::bitset<1 << 16> reachedAddresses;
    WakeCounts wakes{};
  };

  std::atomic<pid_t> lock{0};  // For adding and removing members.
  bool isStarted = false;
  Nanoseconds patience = 0;  // For polls that change nothing. 0 until the mock has set it.
  bool patienceIsUsers = false;
  std::array<FileId, 64> inherited;  // The pipes and sockets that the command was started with.
  Run run;
  std::array<Member, kMostMembers> members;
  std::bitset<1 << 22> pids;  // Of all that have been members.
};

static_assert(sizeof(JobState) <= sizeof(protocol::ScheduleFile::job));

}  // namespace hsareplay::mock
