// When an agent collects. There are no timers: the answer follows from the time of asking, so it holds on a
// virtual clock too, and needs no thread.
#pragma once

#include <atomic>

#include "agents/base/common_settings.h"

namespace hsareplay::agents {

class Window {
 public:
  // A window that starts disabled has no delay or duration: only the program opens and closes it.
  Window(const CommonSettings& settings, Nanoseconds now)
      : opens_(settings.startsDisabled ? kNever : now + settings.delay),
        closes_(settings.startsDisabled || settings.duration == 0 ? kNever : opens_ + settings.duration) {}

  // The program's request overrides the window until the delay or the duration next ends.
  void set(bool open, Nanoseconds now) { request_ = now << 2 | kRequested | (open ? kOpen : 0); }

  bool isOpen(Nanoseconds now) const {
    const Word request = request_;
    const Nanoseconds lastEdge = now >= closes_ ? closes_ : now >= opens_ ? opens_ : 0;
    return (request & kRequested) != 0 && request >> 2 >= lastEdge ? (request & kOpen) != 0
                                                                   : now >= opens_ && now < closes_;
  }

 private:
  static constexpr Nanoseconds kNever = ~Nanoseconds{0};
  static constexpr Word kOpen = 1;
  static constexpr Word kRequested = 2;

  const Nanoseconds opens_;
  const Nanoseconds closes_;
  std::atomic<Word> request_{0};  // The time of the program's last request, above kRequested and kOpen.
};

}  // namespace hsareplay::agents
