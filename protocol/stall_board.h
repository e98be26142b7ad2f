// How the processes of a free run and their supervisor agree that all of them are stuck, and how processes
// that hang together wait for each other's reports. It lies in the run file.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <span>

#include "os/types.h"

namespace hsareplay::protocol {

// What a process that uses the runtime says of itself.
enum class Standing : std::uint8_t {
  Works,
  Computes,     // It makes no progress in the runtime, but a thread of its runs.
  AwaitsChild,  // It has no work of its own left.
  Idle,         // It has only waited or repeated itself for long, as a healthy process may.
  Stuck,        // It hangs, unless another process helps it.
  Hung,         // No other process could help it.
};

struct StallBoard {
  struct Entry {
    std::atomic<pid_t> pid{0};
    std::atomic<Standing> standing{Standing::Works};
    std::atomic<bool> mayHearOutside{false};  // It has a socket, or memory that any process could map.
    // By CLOCK_MONOTONIC.
    std::atomic<Nanoseconds> since{0};
    std::atomic<Nanoseconds> postedAt{0};
    std::atomic<Word> reporters{0};  // Not 0 once the supervisor wants a report: from so many processes.

    // A process posts ten times a second, until it ends or executes another program.
    bool isCurrentAt(Nanoseconds now) const { return postedAt + kSecond > now; }
  };

  std::span<Entry> claimedEntries() {
    return std::span(entries).first(std::min(claimed.load(), entries.size()));
  }
  // Null when there are too many processes.
  Entry* claim(pid_t pid) {
    const Word index = claimed++;
    if (index >= entries.size()) return nullptr;
    entries.at(index).pid = pid;
    return &entries.at(index);
  }

  std::atomic<Word> heard{0};  // Of the processes that report the current hang.
  std::atomic<Word> hangs{0};  // Those of which all have been heard.
  std::atomic<Word> claimed{0};
  std::array<Entry, std::size_t{1} << 16> entries;
};

}  // namespace hsareplay::protocol
