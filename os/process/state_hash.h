// A hash of a thread's registers and stack that leaves out readings of a clock, so that a loop which only
// waits and looks at the time comes back to the same value, and one that counts does not.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "os/types.h"

namespace hsareplay {

// What the clocks show that the program can read.
struct Clocks {
  Nanoseconds calendar = 0;
  Nanoseconds uptime = 0;
  Nanoseconds runtime = 0;  // HSA's timestamp.
};

class StateHash {
 public:
  explicit StateHash(const Clocks& clocks) : clocks_(clocks) {}

  // The words may lie between a sanitizer's red zones.
  [[gnu::no_sanitize_address]] void add(const Word* words, std::size_t count) {
    // Unoptimised code leaves copies of the readings, and then stores narrower variables over parts of them.
    std::array<Word, 32> readings{};
    std::size_t found = 0;
    for (std::size_t i = 0; i < count && found + 1 < readings.size(); ++i) {
      // The two words of a timespec or a timeval.
      const bool isPair =
          i + 1 < count && words[i + 1] < kSecond &&
          (isNear(words[i], clocks_.uptime, kSecond) || isNear(words[i], clocks_.calendar, kSecond));
      if (isPair || isReading(words[i])) readings.at(found++) = words[i];
      if (isPair) readings.at(found++) = words[i + 1];
    }
    for (std::size_t i = 0; i < count; ++i) {
      constexpr Word kOddConstant = 0x9e3779b97f4a7c15;
      const Word word = words[i];
      const auto isCopied = [&](Word reading) {
        constexpr Word kFastBits = 0xffffff00;
        constexpr Word kLargestCount = 0xffffff;
        return word == reading || ((reading & kFastBits) != 0 && std::min(word, reading) > kLargestCount &&
                                   ((word ^ reading) & kFastBits) == 0);
      };
      if (word != 0 && !isReading(word) && std::none_of(readings.begin(), readings.begin() + found, isCopied))
        hash_ = std::rotl((hash_ ^ word) * kOddConstant, 29);
    }
  }

  Word value() const { return hash_; }

 private:
  // A deadline is a reading too, and lies ahead of the clock.
  static constexpr Nanoseconds kClockWindow = 100 * kSecond;

  static bool isNear(Word word, Nanoseconds clock, Nanoseconds unit) {
    return word != 0 && word + kClockWindow / unit - clock / unit <= 2 * kClockWindow / unit;
  }

  // An uptime in a coarse unit is a small number, which could as well be a count.
  bool isReading(Word word) const {
    constexpr Word kLeastReading = kSecond;
    constexpr double kMostSeconds = 1e10;
    if (word < kLeastReading) return false;
    const auto seconds = std::bit_cast<double>(word);
    const Word nanoseconds = seconds >= 1 && seconds < kMostSeconds ? static_cast<Word>(seconds * 1e9) : word;
    for (const Nanoseconds clock : {clocks_.calendar, clocks_.uptime, clocks_.runtime}) {
      if (isNear(nanoseconds, clock, 1)) return true;
    }
    return isNear(word, clocks_.calendar, 1000) || isNear(word, clocks_.calendar, 1'000'000) ||
           isNear(word, clocks_.calendar, kSecond);
  }

  Clocks clocks_;
  Word hash_ = 1;
};

}  // namespace hsareplay
