// Which task runs next, as a function of a seed.
//
// A fair coin at every point would give one kind of run only: finely interleaved, with the device always
// level with the host. Races also hide where one side gets far ahead, so each seed first draws its own
// odds of a thread switch and of a device step.
#pragma once

#include <cstdint>

namespace hsareplay::mock {

class RandomPolicy {
 public:
  explicit RandomPolicy(std::uint64_t seed)
      : state_(seed),
        switchOdds_(kOutOf >> (2 + 2 * below(3))),
        deviceOdds_(kOutOf / 8 * (1 + 3 * below(3))) {}

  std::uint64_t below(std::uint64_t bound) {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(next()) * bound >> 64);
  }

  // At a switching point of a thread that could go on.
  bool switchesThread() { return below(kOutOf) < switchOdds_; }
  bool stepsDevice() { return below(kOutOf) < deviceOdds_; }

 private:
  static constexpr std::uint64_t kOutOf = 256;

  // SplitMix64. The standard distributions differ between libraries, and a seed must mean one run everywhere.
  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  std::uint64_t state_;
  std::uint64_t switchOdds_;  // 1/4, 1/16 or 1/64.
  std::uint64_t deviceOdds_;  // 1/8, 1/2 or 7/8.
};

}  // namespace hsareplay::mock
