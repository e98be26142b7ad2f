// When an agent collects. There are no timers: the answer follows from the time of asking, so it holds on a
// virtual clock too, and needs no thread.
#pragma once

#include <atomic>

#include "agents/base/common_settings.h"

namespace hsareplay::agents {

class Window {
 public:
  // One that starts disabled is the program's to open and close, and has no delay or duration.
  Window(const CommonSettings& settings, Nanoseconds now)
      : opens_(settings.startsDisabled ? kNever : now + settings.delay),
        closes_(settings.startsDisabled || settings.duration == 0 ? kNever : opens_ + settings.duration) {}

  // It holds until the delay or the duration next ends.
  void set(bool open, Nanoseconds now) { wish_ = now << 2 | kWished | (open ? kOpen : 0); }

  bool isOpen(Nanoseconds now) const {
    const Word wish = wish_;
    const Nanoseconds lastEdge = now >= closes_ ? closes_ : now >= opens_ ? opens_ : 0;
    return (wish & kWished) != 0 && wish >> 2 >= lastEdge ? (wish & kOpen) != 0
                                                          : now >= opens_ && now < closes_;
  }

 private:
  static constexpr Nanoseconds kNever = ~Nanoseconds{0};
  static constexpr Word kOpen = 1;
  static constexpr Word kWished = 2;

  const Nanoseconds opens_;
  const Nanoseconds closes_;
  std::atomic<Word> wish_{0};  // Its time and those two bits.
};

}  // namespace hsareplay::agents
