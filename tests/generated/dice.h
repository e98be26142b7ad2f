#pragma once

#include <cstdint>

namespace client {

// SplitMix64, since the standard library's distributions differ between its versions.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
  }
  unsigned between(unsigned least, unsigned most) {
    return least + static_cast<unsigned>(next() % (most - least + 1));
  }
  bool oneIn(unsigned count) { return between(1, count) == 1; }

 private:
  uint64_t state_;
};

}  // namespace client
