// What fixes a controlled run, and the shared memory through which its decisions come and go.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

namespace hsareplay::protocol {

// See scheduler/strategies.h. Unless one is named, seeds take them in turn.
enum class Strategy : std::uint8_t { Random, Pct, Pos, Naps };
inline constexpr std::array<const char*, 4> kStrategyNames{"random", "pct", "pos", "naps"};

// A departure from the plainest run, in which a thread goes on until it blocks and every choice is the first.
// Each thread counts its own occasions of each kind, so that leaving one out disturbs the others little.
struct Decision {
  enum Kind : std::uint8_t {
    Switch,  // At a switching point. The value names a task.
    Pick,    // When the thread blocks. The value names a task.
    Nap,     // At a switching point, for so many nanoseconds.
    Choice,  // One of the runtime's or the device's.
    Call,    // As Switch, at a call on a descriptor or a child.
    // The value of these is one more than a process's number. Their thread is 0.
    Process,      // At any switching point.
    NextProcess,  // When the process has nothing to do.
  };
  static constexpr std::array<const char*, 7> kKindNames{"switch", "pick",    "nap",         "choice",
                                                         "call",   "process", "next-process"};

  // Process and NextProcess number all processes in the order of their creation. The other kinds number them
  // in the order of their first occasion.
  std::uint32_t process = 0;
  std::uint32_t thread = 0;
  Kind kind = Switch;
  std::uint64_t occasion = 0;
  // A task is twice a thread's number plus one, or twice a place among the device's ready parts plus two.
  std::uint64_t value = 0;

  auto operator<=>(const Decision&) const = default;
};

struct Schedule {
  std::uint64_t seed = 0;
  std::optional<Strategy> strategy{};
  // If there are any, even none, they take the place of the seed.
  std::optional<std::vector<Decision>> decisions{};
};

// The last part of the run file. The preloaded scheduler takes control of a process whose run file has one.
struct ScheduleFile {
  enum Mode : std::uint8_t { Seeded, Records, Follows };
  static constexpr std::size_t kMostDecisions = std::size_t{1} << 22;

  std::uint64_t seed = 0;
  Mode mode = Seeded;
  Strategy strategy = Strategy::Random;
  std::atomic<std::uint32_t> processes{0};
  // A hash of where and to whom control has passed, which a deterministic program repeats.
  std::atomic<std::uint64_t> trail{0};
  // Why the order of the processes was not the seed's alone, if it was not.
  std::array<char, 200> lossOfControl;
  alignas(64) std::array<std::byte, std::size_t{3} << 19> job;  // mock_hsa/scheduler/job/job_state.h
  std::atomic<std::uint64_t> count{0};                          // It goes on counting beyond the room.
  std::array<Decision, kMostDecisions> decisions;               // Sorted, when they are followed.

  // The file ends after so many decisions.
  static constexpr std::size_t bytesWith(std::size_t room) {
    return sizeof(ScheduleFile) - (kMostDecisions - room) * sizeof(Decision);
  }
};

}  // namespace hsareplay::protocol
